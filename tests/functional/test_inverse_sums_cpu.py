import multiprocessing
import threading

import pytest
import torch

from artnorm_torch.functional import inverse_sums_cpu, soft_knn
from artnorm_torch.functional.threads import in_threads


@pytest.fixture
def two_threads():
    before = torch.get_num_threads()
    torch.set_num_threads(2)
    yield
    torch.set_num_threads(before)


def definition(queries, units, values):
    weights = (queries[:, None] - units).square().sum(-1) ** -2
    return weights @ values / weights.sum(1, keepdim=True)


@pytest.mark.parametrize(
    ("frames", "units", "dims", "features"), [(1001, 333, 14, 13), (1, 1, 2, 1), (64, 32, 6, 3), (70, 900, 37, 130)]
)
def test_output_and_all_gradients_agree_with_the_definition(frames, units, dims, features, monkeypatch, two_threads):
    monkeypatch.setattr(soft_knn, "LEAST_CPU_PAIRS", 0)
    monkeypatch.setattr(inverse_sums_cpu, "PAIRS_A_TASK", 2**14)  # so that both threads take part
    monkeypatch.setattr(soft_knn, "inverse_sums", None)  # so the tiles cannot stand in
    inputs = [torch.randn(shape, requires_grad=True) for shape in ((frames, dims), (units, dims), (units, features))]
    exact = [tensor.detach().double().requires_grad_() for tensor in inputs]
    direction = torch.randn(frames, features)
    ours, theirs = soft_knn.soft_knn(*inputs), definition(*exact)
    pairs = zip(
        (ours, *torch.autograd.grad(ours, inputs, direction)),
        (theirs, *torch.autograd.grad(theirs, exact, direction.double())),
        strict=True,
    )
    for result, expected in pairs:
        assert (result - expected).norm() < 1e-4 * expected.norm() + 1e-5


def test_a_gradient_penalty_and_vmap_work_at_its_sizes():
    queries, units, values = torch.randn(300, 6, requires_grad=True), torch.randn(200, 6), torch.randn(200, 3)

    def penalty_gradient(function, dtype):
        (slope,) = torch.autograd.grad(
            function(queries.to(dtype), units.to(dtype), values.to(dtype)).sum(), queries, create_graph=True
        )
        return torch.autograd.grad(slope.square().sum(), queries)[0]

    expected = penalty_gradient(definition, torch.float64)
    assert (penalty_gradient(soft_knn.soft_knn, torch.float32) - expected).norm() < 1e-3 * expected.norm()
    batched = torch.vmap(lambda each: soft_knn.soft_knn(each, units, values))(queries[None])
    torch.testing.assert_close(batched[0], soft_knn.soft_knn(queries, units, values), atol=1e-4, rtol=1e-4)


def test_a_query_on_a_unit_beside_the_padding_is_finite():
    units = torch.zeros(1, 2)
    assert inverse_sums_cpu.inverse_sums_cpu(units, units, torch.ones(1, 1), power=3).isfinite().all()


@pytest.mark.parametrize("threads", [1, 2])
def test_it_takes_as_many_threads_as_torch(threads, two_threads):
    torch.set_num_threads(threads)
    meeting = threading.Barrier(threads, timeout=30)
    assert len(set(in_threads(lambda _: (meeting.wait(), threading.get_ident())[1], range(4)))) == threads


@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="this system does not fork")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_it_survives_a_forked_worker(two_threads):
    queries, units, values = torch.randn(12000, 4), torch.randn(500, 4), torch.randn(500, 2)
    expected = soft_knn.soft_knn(queries, units, values)
    loader = torch.utils.data.DataLoader(
        [queries],
        batch_size=None,
        collate_fn=lambda each: soft_knn.soft_knn(each, units, values),
        num_workers=1,
        multiprocessing_context="fork",
        timeout=60,
    )
    assert torch.equal(next(iter(loader)), expected)
