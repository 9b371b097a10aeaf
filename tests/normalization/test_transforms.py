import cmath

import pytest
import torch
from torch.func import functional_call

import artnorm_torch as an


@pytest.fixture(params=["classical", "extended", "affine", "anatomical"])
def transform(request, device):
    source = 40 + (torch.randn(200, 6) @ torch.randn(6, 6)).view(-1, 3, 2)
    anatomical = an.AnatomicalTransform(3, [0, 2], torch.tensor([[38.0, 39.0], [40.5, 41.0], [43.0, 40.0]]))
    anatomical.load_state_dict({"angles": torch.randn(3) / 100, "log_gains": torch.randn(3, 2) / 200}, strict=False)
    return {
        "anatomical": anatomical,
        "classical": an.ClassicalProcrustes(0.3, 1.2, (4, -2)),
        "extended": an.ExtendedProcrustes(3).fit(source, source.flip(1) + torch.randn(200, 3, 2)),
        "affine": an.AffineTransform(3).assign(source, torch.eye(6) + 0.2 * torch.randn(6, 6), torch.randn(3, 2)),
    }[request.param].to(device, torch.float64)


@pytest.fixture
def positions(device):
    return 40 + torch.randn(2, 4, 3, 2, dtype=torch.float64, device=device)


def test_inverse_undoes_forward(transform, positions):
    torch.testing.assert_close(transform.inverse(transform(positions)), positions)
    torch.testing.assert_close(transform(positions[1, 2]), transform(positions)[1, 2])


def test_nan_stays_where_it_was(transform, positions):
    positions[0, 1, 2] = positions[1, 3] = torch.nan
    for output in (transform(positions), transform.inverse(positions)):
        assert torch.equal(output.isnan(), positions.isnan())


def test_gradcheck_with_a_gap(transform, positions):
    gap = torch.zeros_like(positions)
    gap[0, 0, 1] = torch.nan
    names, values = zip(*transform.named_parameters(), strict=True)

    def mapped(positions, *values):
        return functional_call(transform, dict(zip(names, values, strict=True)), positions + gap).nan_to_num()

    assert torch.autograd.gradcheck(mapped, (positions.requires_grad_(), *values), check_forward_ad=True)
    assert torch.autograd.gradgradcheck(mapped, (positions, *values), fast_mode=True)


def test_the_inverses_gradient_reaches_the_matrix_through_a_gap():
    transform = an.AffineTransform(2).assign(
        torch.randn(9, 2, 2), torch.eye(4) + torch.randn(4, 4) / 5, torch.ones(2, 2)
    )
    transform.forward, positions = transform.double().inverse, torch.randn(3, 2, 2).double()
    positions[0, 1] = torch.nan
    matrix = transform.matrix.detach().requires_grad_()
    assert torch.autograd.gradcheck(lambda m: functional_call(transform, {"matrix": m}, positions).nan_to_num(), matrix)


def test_a_wrong_shape_is_refused(transform, positions):
    with pytest.raises(ValueError, match="expected positions"):
        transform(positions.mT)


def test_procrustes_is_a_complex_product():
    offsets, points = torch.randn(3, 2), torch.randn(50, 3, 2)
    output = an.ExtendedProcrustes(3, angle=0.4, scale=0.9, translation=offsets)(points)
    expected = cmath.rect(0.9, 0.4) * torch.view_as_complex(points) + torch.view_as_complex(offsets)
    torch.testing.assert_close(output, torch.view_as_real(expected))
    fitted = an.ExtendedProcrustes(3).fit(points, output)
    assert (fitted.angle.item(), fitted.scale.item()) == pytest.approx((0.4, 0.9), abs=1e-5)
    torch.testing.assert_close(fitted.translation, offsets)


def test_affine_predicts_a_missing_marker_from_the_others():
    source = 5 * torch.randn(500, 1, 2) + 0.1 * torch.randn(500, 3, 2)
    transform = an.AffineTransform(3).assign(source, torch.eye(6) + 0.3 * torch.randn(6, 6), torch.zeros(3, 2))
    gapped = source.clone()
    gapped[:, 0] = torch.nan
    assert (transform(gapped) - transform(source))[:, 1:].abs().mean() < 0.1


@pytest.mark.parametrize("acoustic", [False, True])
def test_the_losses_train_a_transform_in_a_plain_loop(acoustic, device):
    target = 3 * torch.randn(300, 2, 2, device=device)
    source = an.ExtendedProcrustes(2, 0.2, 1.1, torch.randn(2, 2)).to(device)(target).detach()
    source[::9, 0] = torch.nan
    synthesizer = an.SoftKNNSynthesizer(target[::3], (target[::3].flatten(1) / 4).tanh())
    loss = an.AcousticLoss(synthesizer) if acoustic else an.ArticulatoryLoss()
    transform = an.ExtendedProcrustes(2).to(device)
    optimizer = torch.optim.Adam(transform.parameters(), 0.05)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, 200)
    for _ in range(200):
        optimizer.zero_grad()
        loss(transform(source), target).backward()
        optimizer.step()
        schedule.step()
    assert (transform(source) - target).abs().nanmean() < 0.01
