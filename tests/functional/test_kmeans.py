import pytest
import torch
from sklearn.cluster import KMeans

from artnorm_torch.functional.kmeans import kmeans, nearest


@pytest.mark.parametrize("count", [1, 2, 7, 64, 300])
def test_nearest_agrees_with_brute_force_far_from_the_origin(count, device):
    points, centres = (1000 + torch.randn(n, 5, device=device) for n in (3000, count))
    indices = nearest(points, centres)
    exact = (points[:, None].double() - centres.double()).square().sum(-1)
    torch.testing.assert_close(exact.gather(1, indices[:, None])[:, 0], exact.amin(1), rtol=1e-3, atol=1e-3)
    assert (indices == exact.argmin(1)).float().mean() > 0.999


def test_inertia_is_close_to_scikit_learns(device):
    points = torch.randn(4000, 6) @ torch.randn(6, 6)
    centres, labels = (result.cpu() for result in kmeans(points.to(device), 50))
    assert (points - centres[labels]).square().sum() < 1.03 * KMeans(50, random_state=0).fit(points).inertia_
    torch.testing.assert_close(centres[7], points[labels == 7].mean(0))


def test_few_distinct_points_give_no_empty_cluster():
    distinct = torch.randn(3, 4)
    centres, labels = kmeans(distinct.repeat(20, 1), 10)
    torch.testing.assert_close(centres[labels], distinct.repeat(20, 1))
    assert len(centres) == 3


def test_the_seed_alone_decides():
    points = torch.randn(500, 3)
    state = torch.get_rng_state()
    assert torch.equal(kmeans(points, 9, seed=1)[0], kmeans(points, 9, seed=1)[0])
    assert not torch.equal(kmeans(points, 9, seed=1)[0], kmeans(points, 9, seed=2)[0])
    assert torch.equal(state, torch.get_rng_state())
