import importlib
import sys
from unittest.mock import Mock

import pytest
import torch

import artnorm_torch as an
from artnorm_torch.functional.soft_knn import soft_knn

triton = pytest.importorskip("triton")
MODULE = "artnorm_torch.functional.inverse_sums_triton"


@pytest.fixture
def load_kernel(monkeypatch):
    """Imports the kernel afresh, since Triton chooses between compiler and interpreter when it is defined."""

    def load(interpret):
        monkeypatch.setenv("TRITON_INTERPRET", str(int(interpret)))
        sys.modules.pop(MODULE, None)
        module = importlib.import_module(MODULE)
        if interpret:
            module.SHORT = torch.float32  # the interpreter cannot multiply in bfloat16
        return module

    yield load
    sys.modules.pop(MODULE, None)


# First, because Triton 3.5 cannot compile in a process that has interpreted.
@pytest.mark.parametrize("architecture", [80, 90])
@pytest.mark.parametrize(("terms", "gates"), [(16, 0), (16, 16), (96, 224)])
def test_compiles_to_tensor_core_code(load_kernel, architecture, terms, gates, monkeypatch, tmp_path):
    monkeypatch.setenv("TRITON_CACHE_DIR", str(tmp_path))
    module = load_kernel(interpret=False)
    sizes = {"POWER": 3 if gates else 2, "D": 32 if gates > 16 else 16, "G": gates, "C": terms} | module.SIZES
    types = ["*fp32"] * 4 + ["*bf16", "*fp32", "i32"] + ["constexpr"] * len(sizes)
    source = triton.compiler.ASTSource(module.kernel, dict(zip(module.kernel.arg_names, types, strict=True)), sizes)
    compiled = triton.compile(
        source,
        target=triton.backends.compiler.GPUTarget("cuda", architecture, 32),
        options=module.LAUNCH,
    )
    assert compiled.metadata.shared <= 99 * 1024  # what consumer GPUs have
    assert f".target sm_{architecture}" in compiled.asm["ptx"]
    assert "mma" in compiled.asm["ptx"]
    assert compiled.asm["cubin"].startswith(b"\x7fELF")


@pytest.mark.parametrize(("frames", "units", "dims", "features"), [(150, 70, 10, 12), (1, 1, 2, 1), (64, 128, 17, 40)])
def test_output_and_gradients_agree_with_autograd(load_kernel, device, frames, units, dims, features):
    load_kernel(interpret=device.type == "cpu")
    shapes = (frames, dims), (units, dims), (units, features)
    inputs = [torch.randn(shape, device=device, requires_grad=True) for shape in shapes]
    weights = (inputs[0].double()[:, None] - inputs[1]).square().sum(-1) ** -2
    exact, output = weights @ inputs[2].double() / weights.sum(1, keepdim=True), soft_knn(*inputs, fused=True)
    direction = torch.randn_like(output)
    ours, theirs = ((o.float(), *torch.autograd.grad((o * direction).sum(), inputs)) for o in (output, exact))
    torch.testing.assert_close(ours, theirs, atol=1e-5, rtol=1e-3)


def test_a_query_on_a_unit(load_kernel, device):
    load_kernel(interpret=device.type == "cpu")
    units, values = torch.randn(20, 4, device=device), torch.randn(20, 3, device=device)
    queries = units.clone().requires_grad_()
    output = soft_knn(queries, units, values, fused=True)
    torch.testing.assert_close(output, values)
    assert torch.autograd.grad(output.sum(), queries)[0].abs().max() < 1e-3


def test_second_derivatives_agree_with_the_tiled_code(load_kernel, device):
    load_kernel(interpret=device.type == "cpu")
    queries, units, values = (torch.randn(shape, device=device) for shape in ((40, 6), (30, 6), (30, 5)))

    def curvature(dtype, fused):
        points = queries.to(dtype).requires_grad_()
        output = soft_knn(points, units.to(dtype), values.to(dtype), fused=fused)
        (slope,) = torch.autograd.grad(output.square().sum(), points, create_graph=True)
        return torch.autograd.grad(slope.square().sum(), points)[0].float()

    ours, exact = curvature(torch.float32, True), curvature(torch.float64, False)
    assert (ours - exact).norm() < 1e-3 * exact.norm()


@pytest.mark.skipif(not torch.cuda.is_available(), reason="no CUDA device")
def test_cuda_stays_exact_over_many_frames(load_kernel):
    load_kernel(interpret=False)
    inputs = [torch.randn(shape, device="cuda", requires_grad=True) for shape in ((200_000, 14), (500, 14), (500, 13))]
    exact = soft_knn(*(tensor.double() for tensor in inputs))
    output = soft_knn(*inputs, fused=True)
    ours, theirs = ((o, *torch.autograd.grad(o.square().sum(), inputs)) for o in (output, exact))
    assert all((own - other).norm() < 1e-4 * other.norm() for own, other in zip(ours, theirs, strict=True))


def test_what_the_kernel_cannot_do_is_refused(load_kernel):
    load_kernel(interpret=False)
    with pytest.raises(ValueError, match="needs a CUDA device"):
        soft_knn(*torch.randn(3, 4, 4), fused=True)
    with pytest.raises(ValueError, match="on all units"):
        soft_knn(*torch.randn(3, 4, 4), neighbours=2, fused=True)


def test_a_fit_can_take_the_kernel(load_kernel, device, monkeypatch):
    module = load_kernel(interpret=device.type == "cpu")
    monkeypatch.setattr(module, "inverse_sums_triton", Mock(wraps=module.inverse_sums_triton))
    corpus = an.load_corpus("simulated", speakers=2, sentences=1)
    fused, tiled = (
        an.fit_normalizer(corpus, "F1", "M1", "synthesis", device, steps=1, fused=choice) for choice in (True, False)
    )
    assert module.inverse_sums_triton.called
    torch.testing.assert_close(fused.outputs.mean, tiled.outputs.mean, atol=0.01, rtol=0)
