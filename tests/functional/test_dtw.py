import numpy as np
import pytest

from artnorm_torch.functional import dtw


def least_cost(first, second):
    costs = np.full((len(first) + 1, len(second) + 1), np.inf)
    costs[0, 0] = 0
    for i, j in np.ndindex(len(first), len(second)):
        costs[i + 1, j + 1] = ((first[i] - second[j]) ** 2).sum() + min(costs[i, j], costs[i + 1, j], costs[i, j + 1])
    return costs[-1, -1]


def check_steps(path, first, second):
    assert path[0].tolist() == [0, 0]
    assert path[-1].tolist() == [len(first) - 1, len(second) - 1]
    assert set(map(tuple, np.diff(path, axis=0))) <= {(0, 1), (1, 0), (1, 1)}


@pytest.mark.parametrize("lengths", [(1, 1), (1, 6), (4, 4), (30, 17), (12, 40)])
def test_path_is_optimal(lengths):
    first, second = (np.random.default_rng(side).normal(size=(n, 3)) for side, n in enumerate(lengths))
    path = dtw.warping_path(first, second)
    check_steps(path, first, second)
    assert ((first[path[:, 0]] - second[path[:, 1]]) ** 2).sum() == pytest.approx(least_cost(first, second))


def test_long_sequences_follow_a_warp_far_from_the_diagonal(monkeypatch):
    monkeypatch.setattr(dtw, "EXACT_FRAMES", 200)
    first = np.random.default_rng(0).normal(size=(5000, 6)).cumsum(0)
    warp = np.round(4999 * np.linspace(0, 1, 4000) ** 1.5).astype(int)
    path = dtw.warping_path(first, first[warp])
    check_steps(path, first, warp)
    assert np.abs(path[:, 0] - warp[path[:, 1]]).mean() < 1
