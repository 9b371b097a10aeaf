"""k-means on any device, in memory that does not grow with points × centres."""

import math

import torch
from torch import Tensor

SEEDING_ROUNDS = 24
SEEDING_POINTS = 20_000  # or 40 a centre: a start gains nothing from more


@torch.no_grad()
def nearest(points: Tensor, centres: Tensor) -> Tensor:
    """The index (N,) of the nearest of `centres` (K, D) to each of `points` (N, D)."""
    # argmin is not vectorized on CPUs and amin is, so lay the centres out as a grid, find the best column by amin,
    # and run argmin only along one row and one column.
    columns = math.ceil(math.sqrt(len(centres)))
    rows = math.ceil(len(centres) / columns)
    origin = centres.mean(0)
    centres = centres - origin
    weights = centres.new_zeros(rows * columns, centres.shape[1] + 1)
    weights[:, -1] = torch.finfo(centres.dtype).max
    weights[: len(centres)] = torch.cat([-2 * centres, centres.square().sum(1, keepdim=True)], 1)

    indices = []
    tile = max(256, (2**19 if points.is_cpu else 2**26) // len(weights))
    for block in points.split(tile):
        block = torch.nn.functional.pad(block - origin, (0, 1), value=1.0)
        scores = (weights @ block.T).view(rows, columns, len(block))
        column = scores.amin(0).min(0).indices
        row = scores.gather(1, column.expand(rows, 1, -1)).min(0).indices[0]
        indices.append(column + columns * row)
    return torch.cat(indices)


@torch.no_grad()
def kmeans(points: Tensor, count: int, iterations: int = 20, seed: int = 0) -> tuple[Tensor, Tensor]:
    """Cluster finite `points` (N, D) by Lloyd's algorithm, from a k-means++ start.

    Returns the centres (K, D), each the mean of its points, and every point's centre (N,). No cluster is empty, so
    K is below `count` where there are too few distinct points.
    """
    sample = points[:: math.ceil(len(points) / max(SEEDING_POINTS, 40 * count))]
    centres = _spread_centres(sample, count, torch.Generator(points.device).manual_seed(seed))
    previous = None
    for _ in range(iterations):
        labels = nearest(points, centres)
        if previous is not None and torch.equal(labels, previous):
            break
        sizes = torch.bincount(labels, minlength=len(centres))
        used = sizes > 0
        centres = (torch.zeros_like(centres).index_add_(0, labels, points) / sizes[:, None])[used]
        previous = labels = (used.cumsum(0) - 1)[labels]
    return centres, labels


def _spread_centres(points: Tensor, count: int, generator: torch.Generator) -> Tensor:
    """k-means++ in a few rounds: each draws several points by their squared distance from those drawn before."""
    chosen = []
    gaps = torch.ones_like(points[:, 0])
    drawn = 0
    while drawn < count and gaps.any():
        candidates = int(gaps.count_nonzero())
        size = min(max(drawn, 1), math.ceil(count / SEEDING_ROUNDS), count - drawn, candidates)
        new = points[(gaps / torch.empty_like(gaps).exponential_(generator=generator)).topk(size).indices].unique(dim=0)
        distances = (points - new[nearest(points, new)]).square_().sum(1)
        gaps = torch.minimum(gaps, distances) if drawn else distances
        chosen.append(new)
        drawn += len(new)
    return torch.cat(chosen)
