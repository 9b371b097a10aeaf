"""Similarity maps of the plane. With a point as a complex number, one is `gain · point + offset`."""

import torch
from torch import Tensor


def turn(points: Tensor, gain: Tensor) -> Tensor:
    """Rotate and scale `points` (..., 2) by `gain` (2, ...), the real and imaginary parts of a complex number."""
    x, y = points.unbind(-1)
    return torch.stack([gain[0] * x - gain[1] * y, gain[1] * x + gain[0] * y], -1)


def procrustes(source: Tensor, target: Tensor, per_marker: bool = False) -> tuple[Tensor, Tensor, Tensor]:
    """The least-squares similarity from `source` to `target`, both (N, P, 2) and without NaN.

    Returns the gain (2,) and the two centres, which are (2,), or (P, 2) if each marker has its own: the map is
    `turn(points - source centre, gain) + target centre`. It never reflects. There is no SVD, so the gradient is finite
    everywhere; a source that does not move gets the gain 1.
    """
    frames, markers = source.shape[:2]
    source = source.reshape(frames, -1)
    target = target.reshape(frames, -1)
    # Sums are taken about the first frame: cheaper than centring twice, and it cancels as little.
    source_origin = source[0].detach()
    target_origin = target[0].detach()
    source = source - source_origin
    target = target - target_origin
    ones = source.new_ones(frames)
    source_mean = ones @ source / frames
    target_mean = ones @ target / frames
    products = source.T @ target / frames - source_mean.outer(target_mean)
    cross = products.view(markers, 2, markers, 2).diagonal(dim1=0, dim2=2).sum(-1)
    energy = source.flatten() @ source.flatten() / frames - source_mean @ source_mean

    source_centre = (source_origin + source_mean).view(-1, 2)
    target_centre = (target_origin + target_mean).view(-1, 2)
    if not per_marker:
        source_shape = source_centre - source_centre.mean(0)
        target_shape = target_centre - target_centre.mean(0)
        cross = cross + source_shape.T @ target_shape
        energy = energy + source_shape.square().sum()
        source_centre = source_centre.mean(0)
        target_centre = target_centre.mean(0)
    still = torch.where(energy > 1e-12, 0, 1)
    gain = torch.stack([cross[0, 0] + cross[1, 1] + still, cross[0, 1] - cross[1, 0]]) / (energy + still)
    return gain, source_centre, target_centre
