import pytest
import torch
from torch import nn
from torch.func import functional_call
from torch.utils._python_dispatch import TorchDispatchMode

import artnorm_torch as an
from artnorm_torch.functional import inverse_sums


def definition(queries, units, features, neighbours=None):
    queries, units, features = (tensor.double() for tensor in (queries, units, features))
    distances = ((queries[:, None] - units) / units.std(0, correction=0)).square().sum((-2, -1))
    weights = distances**-2
    if neighbours:
        weights = weights * (distances <= distances.kthvalue(neighbours, keepdim=True).values)
    return weights @ features / weights.sum(1, keepdim=True)


def relative_error(result, exact):
    return ((result - exact).flatten(1).norm(dim=1) / exact.flatten(1).norm(dim=1)).max()


@pytest.mark.parametrize("neighbours", [None, 1, 5])
def test_agrees_with_the_definition_on_raw_millimetres(neighbours, device):
    queries, units = (100 + 3 * torch.randn(n, 5, 2, device=device) for n in (1500, 400))
    features = torch.randn(400, 12, device=device)
    output = an.SoftKNNSynthesizer(units, features, neighbours)(queries.view(3, 500, 5, 2))
    assert output.shape == (3, 500, 12)
    assert relative_error(output.flatten(0, 1), definition(queries, units, features, neighbours)) < 2e-3


def test_agrees_with_the_definition_on_real_movement(stem_e2va):
    positions = torch.cat([u.track.positions for u in stem_e2va.select(speaker="CXY", emotion="NE")])
    units, queries = positions[::10], positions[3::10].clone().requires_grad_()
    features, direction = torch.randn(len(units), 13), torch.randn(13)
    output, exact = an.SoftKNNSynthesizer(units, features)(queries), definition(queries, units, features)
    assert relative_error(output, exact) < 2e-3
    ours, theirs = (torch.autograd.grad((o * direction).sum(), queries)[0] for o in (output, exact))
    assert (ours - theirs).norm() < 2e-3 * theirs.norm()


@pytest.mark.parametrize("neighbours", [None, 3])
def test_gradcheck_across_tiles(neighbours, device, monkeypatch):
    monkeypatch.setattr(inverse_sums, "CPU_TILE", 1)
    shapes = (40, 2, 2), (6, 2, 2), (6, 3)
    queries, units, features = (torch.randn(s, dtype=torch.float64, device=device, requires_grad=True) for s in shapes)
    synthesizer = an.SoftKNNSynthesizer(units.detach(), features.detach(), neighbours)

    def synthesize(queries, units, features):
        return functional_call(synthesizer, {"units": units, "features": features}, queries)

    assert torch.autograd.gradcheck(synthesize, (queries, units, features))
    assert torch.autograd.gradgradcheck(synthesize, (queries, units, features), fast_mode=True)


def test_a_gradient_penalty_has_the_gradient_of_the_definition():
    units, features = torch.randn(30, 3, 2).double(), torch.randn(30, 4).double()
    queries = torch.randn(10, 3, 2).double().requires_grad_()

    def penalty_gradient(output):
        (slope,) = torch.autograd.grad(output.sum(), queries, create_graph=True)
        return torch.autograd.grad(slope.square().sum(), queries)[0]

    expected = penalty_gradient(definition(queries, units, features))
    torch.testing.assert_close(penalty_gradient(an.SoftKNNSynthesizer(units, features)(queries)), expected)


def test_a_query_on_a_unit_gives_its_features_and_a_flat_gradient(device):
    units, features = 50 + torch.randn(30, 4, 2, device=device), torch.randn(30, 3, device=device)
    units[:, 0] = 7.3  # a still marker
    queries = units.clone().requires_grad_()
    output = an.SoftKNNSynthesizer(units, features)(queries)
    torch.testing.assert_close(output, features)
    assert torch.autograd.grad(output.sum(), queries)[0].abs().max() < 1e-3


def test_a_missing_marker_spoils_only_its_frame():
    units, features = nn.Parameter(torch.randn(9, 2, 2)), nn.Parameter(torch.randn(9, 3))
    synthesizer, queries = an.SoftKNNSynthesizer(units, features), torch.randn(4, 2, 2)
    expected = torch.autograd.grad(synthesizer(queries[1:]).sum(), (units, features))
    queries[0, 1] = torch.nan
    output = synthesizer(queries)
    assert output.isnan().all(1).tolist() == [True, False, False, False]
    torch.testing.assert_close(torch.autograd.grad(output.nansum(), (units, features)), expected)


def test_only_parameters_are_learned():
    synthesizer = an.SoftKNNSynthesizer(torch.randn(5, 1, 2), nn.Parameter(torch.randn(5, 2)))
    assert [name for name, _ in synthesizer.named_parameters()] == ["features"]


def test_no_frames_by_units_matrix_is_made():
    sizes = []

    class Watch(TorchDispatchMode):
        def __torch_dispatch__(self, func, types, args=(), kwargs=None):
            result = func(*args, **kwargs or {})
            sizes.append(result.numel() if isinstance(result, torch.Tensor) else 0)
            return result

    synthesizer = an.SoftKNNSynthesizer(nn.Parameter(torch.randn(2000, 2, 2)), nn.Parameter(torch.randn(2000, 2)))
    with Watch():
        synthesizer(torch.randn(5000, 2, 2, requires_grad=True)).sum().backward()
    assert max(sizes) < 5000 * 2000 / 4


class ShortMantissas(TorchDispatchMode):
    """Rounds the operands of float32 products, as a processor may under that setting, though not every one does."""

    def __torch_dispatch__(self, func, types, args=(), kwargs=None):
        if func.overloadpacket is torch.ops.aten.mm and args[0].dtype == torch.float32:
            args = [operand.bfloat16().float() for operand in args]
        return func(*args, **kwargs or {})


def test_autocast_and_short_mantissas_change_nothing(device):
    synthesizer = an.SoftKNNSynthesizer(torch.randn(200, 3, 2), torch.randn(200, 4)).to(device)
    queries = torch.randn(100, 3, 2, device=device)
    expected = synthesizer(queries)
    with torch.autocast(device.type, torch.bfloat16):
        torch.testing.assert_close(synthesizer(queries), expected)
    torch.set_float32_matmul_precision("medium")
    try:
        with ShortMantissas():
            torch.testing.assert_close(synthesizer(queries), expected, atol=1e-4, rtol=0)
    finally:
        torch.set_float32_matmul_precision("highest")


def test_reduction_keeps_a_tenth_and_the_mapping():
    positions = 10 * torch.rand(3000, 1, 2)
    features = (positions[:, 0] / 3).sin()
    positions[::100] = torch.nan
    synthesizer = an.SoftKNNSynthesizer.from_frames(positions, features)
    assert len(synthesizer.units) == 297
    assert (synthesizer(positions) - features).abs().nanmean() < 0.03
    assert len(an.SoftKNNSynthesizer.from_frames(positions, features, max_units=50).units) == 50


@pytest.mark.parametrize(
    ("units", "features", "cause"),
    [((3, 2, 2), (4, 1), "need features"), ((3, 4), (3, 1), "need features"), ((0, 2, 2), (0, 1), "M > 0")],
)
def test_bad_shapes_are_refused(units, features, cause):
    with pytest.raises(ValueError, match=cause):
        an.SoftKNNSynthesizer(torch.zeros(units), torch.zeros(features))
