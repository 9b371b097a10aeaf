import pytest
import torch

import artnorm_torch as an
from artnorm_torch.evaluation.inversion.simulations import random_paths
from artnorm_torch.functional.smoothing import Band
from artnorm_torch.inversion.loss import Statistics

LOSS = an.SmoothnessLoss(12, 50)


def test_is_the_rough_share(device):
    paths = random_paths(0, 40).to(device)
    assert LOSS(paths) < 1e-3
    assert LOSS(torch.randn_like(paths)) == pytest.approx(1 - 14 / 25, abs=0.04)  # the band's edge is about 2 Hz wide


def test_no_affine_map_changes_it_and_collapse_does_not_pay():
    means = random_paths(0, 10) + 0.1 * torch.randn(10, 100, 2)
    torch.testing.assert_close(
        LOSS(means @ torch.tensor([[1e-3, 2e-3], [0, 1e-3]]) + 0.1), LOSS(means), atol=1e-4, rtol=0
    )
    assert LOSS(means[..., [0, 0]]) > 0.5
    for constant in (0.0, 3.0):
        collapsed = torch.full_like(means, constant, requires_grad=True)
        assert (loss := LOSS(collapsed)).item() == pytest.approx(1, abs=0.1)
        assert torch.autograd.grad(loss, collapsed)[0].isfinite().all()


def test_padding_and_nan_are_missing():
    means = torch.randn(2, 80, 2)
    gapped = means.index_fill(1, torch.arange(50, 80), torch.nan).requires_grad_()
    torch.testing.assert_close(LOSS(means, torch.tensor([50, 50])), LOSS(means[:, :50]))
    torch.testing.assert_close(LOSS(gapped), LOSS(means[:, :50]))
    assert torch.autograd.grad(LOSS(gapped), gapped)[0].isfinite().all()


def test_the_true_variances_are_the_most_likely():
    paths = random_paths(0)
    variances = torch.where(torch.rand(100, 100) < 0.2, 0.1, 0.01)
    means = paths / paths.std() + variances.sqrt()[..., None] * torch.randn_like(paths)
    wrong = [variances * 3, variances / 3, torch.full_like(variances, 0.028), variances.where(variances > 0.05, 1e-5)]
    assert all(LOSS(means, variances=variances) < LOSS(means, variances=guess) for guess in wrong)


def test_gradients():
    means, variances = (
        torch.randn(2, 20, 2).double().requires_grad_(),
        (torch.rand(2, 20) + 0.1).double().requires_grad_(),
    )
    lengths = torch.tensor([20, 13])
    assert torch.autograd.gradcheck(lambda m, v: LOSS(m, lengths, v) + LOSS(m, lengths), (means, variances))


def test_statistics_add_over_batches_and_labels_match_their_code():
    labels, precisions, band = torch.randint(6, (4, 70)), torch.rand(4, 70), Band(12, 50)
    first, second = (Statistics.of_labels(labels[rows], 6, precisions[rows], band) for rows in ([0], [1, 2, 3]))
    torch.testing.assert_close(first.plus(second), Statistics.of_values(torch.eye(6)[labels], precisions, band))
