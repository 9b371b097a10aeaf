import numpy as np
import pytest
import torch
from scipy.stats import pearsonr
from sklearn.linear_model import Ridge

from artnorm_torch.functional import metrics
from artnorm_torch.functional.gaps import fill_gaps
from artnorm_torch.functional.ridge import ridge

NAN = torch.nan


def test_mean_distance_scales_up_partial_frames_and_skips_empty_ones():
    output = torch.tensor([[3.0, 4], [NAN, 2], [NAN, NAN]], requires_grad=True)
    distance = metrics.mean_distance(output, torch.zeros(3, 2))
    assert distance.item() == pytest.approx((5 + 2 * 2**0.5) / 2)
    distance.backward()
    torch.testing.assert_close(output.grad, torch.tensor([[0.3, 0.4], [0, 2**-0.5], [0, 0]]))


def test_moments_agree_with_numpy_and_scipy():
    first, second = torch.randn(2, 50, 3, dtype=torch.float64)
    np.testing.assert_allclose(metrics.covariance(first), np.cov(first.T, bias=True))
    assert metrics.movement(0.5 * first + 9, first).item() == pytest.approx(0.5)
    first[:5] = NAN
    np.testing.assert_allclose(metrics.variance(first), np.nanvar(first.numpy(), 0))
    expected = [pearsonr(*columns).statistic for columns in zip(first[5:].T, second[5:].T, strict=True)]
    np.testing.assert_allclose(metrics.correlation(first, second), expected)


def test_rounding_noise_in_a_still_coordinate_is_not_a_spread():
    assert metrics.spread(torch.full((1001, 1), 123.456)).item() == 1


def test_ridge_agrees_with_scikit_learn():
    x, y = (part - part.mean(0) for part in torch.randn(2, 60, 4, dtype=torch.float64))
    weights = ridge(x.T @ x / 60, x.T @ y / 60, torch.full((4,), 0.3, dtype=torch.float64))
    np.testing.assert_allclose(weights.T, Ridge(0.3 * 60).fit(x, y).coef_)


def test_gaps_get_the_conditional_mean(device):
    covariance = torch.tensor([[4.0, 3], [3, 9]], device=device)
    rows = torch.tensor([[2, NAN], [NAN, 3], [NAN, NAN], [1, 7]], device=device)
    expected = torch.tensor([[2, 1.5], [1, 3], [0, 0], [1, 7]], device=device)
    torch.testing.assert_close(fill_gaps(rows, covariance), expected, atol=5e-3, rtol=0)
