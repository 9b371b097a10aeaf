"""Distances and moments of frames in which NaN marks what is missing. Nothing here waits for the host."""

import torch
from torch import Tensor


def mean_distance(output: Tensor, target: Tensor, dims: int = 1, softness: float = 0.0) -> Tensor:
    """Mean over frames of the Euclidean norm of `output - target`, whose last `dims` axes make one frame.

    A frame's norm is taken over the coordinates that both have, and scaled up to their full number. Frames that
    have none are left out, and the result is 0 if all are. With `softness` s, a norm n counts as √(n² + s²) - s,
    which has no kink at zero.
    """
    difference = (output - target).flatten(-dims)
    present = ~difference.isnan()
    count = present.sum(-1).to(difference.dtype)
    norms = torch.linalg.vector_norm(torch.where(present, difference, 0), dim=-1)
    if softness:
        norms = norms.square() / ((norms.square() + softness**2).sqrt() + softness)
    return (norms * (difference.shape[-1] / count.clamp(min=1)).sqrt()).sum() / count.count_nonzero().clamp(min=1)


def variance(frames: Tensor) -> Tensor:
    """Each coordinate's variance over `frames` (N, ...)."""
    return (frames - frames.nanmean(0)).square().nanmean(0)


def spread(frames: Tensor) -> Tensor:
    """Each coordinate's standard deviation over `frames` (N, ...), to divide by: 1 where it is still."""
    deviation = variance(frames).sqrt()
    rounding = 16 * torch.finfo(torch.float32).eps * frames.nanmean(0).abs()
    return torch.where(deviation > rounding.clamp(min=1e-6), deviation, 1)


def covariance(frames: Tensor) -> Tensor:
    """Covariance (D, D) of `frames` (N, D), positive semi-definite whatever is missing."""
    centred = (frames - frames.nanmean(0)).nan_to_num() / (~frames.isnan()).sum(0).clamp(min=1).to(frames.dtype).sqrt()
    return centred.T @ centred


def movement(output: Tensor, target: Tensor) -> Tensor:
    """The range of `output` over that of `target`, both (N, ...): √(Σ var output / Σ var target)."""
    return (variance(output).nansum() / variance(target).nansum()).sqrt()


def correlation(first: Tensor, second: Tensor) -> Tensor:
    """Pearson's r over the first axis, from the frames that both have."""
    missing = first.isnan() | second.isnan()
    first = torch.where(missing, torch.nan, first)
    second = torch.where(missing, torch.nan, second)
    product = ((first - first.nanmean(0)) * (second - second.nanmean(0))).nanmean(0)
    return product / (variance(first) * variance(second)).sqrt()
