"""Invertible maps of marker positions (..., P, 2), in millimetres. A missing marker stays NaN and harms no other."""

import math
from collections.abc import Sequence
from typing import Any, Self

import torch
from torch import Tensor, nn

from artnorm_torch.errors import InputError
from artnorm_torch.functional.devices import fitting, full_precision, widened
from artnorm_torch.functional.gaps import across_gaps, completed
from artnorm_torch.functional.metrics import covariance
from artnorm_torch.functional.procrustes import procrustes, turn
from artnorm_torch.functional.ridge import ridge

AFFINE_RIDGE = 1e-4  # of the mean variance: only enough to keep still or twinned markers solvable


class _Procrustes(nn.Module):
    """Rotates and scales by a complex `gain`, then translates.

    It turns about the source's `centre`, which keeps the gain and the `shift` independent for an optimizer.
    """

    mixes_markers = False
    centre: Tensor

    def __init__(self, angle: float, scale: float, translation: Tensor) -> None:
        super().__init__()
        self.gain = nn.Parameter(scale * torch.tensor([math.cos(angle), math.sin(angle)]))
        self.shift = nn.Parameter(translation.detach().to(self.gain, copy=True))
        self.register_buffer("centre", torch.zeros_like(self.shift))

    @property
    def angle(self) -> Tensor:
        """Anticlockwise, in radians."""
        return torch.atan2(self.gain[1], self.gain[0])

    @property
    def scale(self) -> Tensor:
        """The factor by which every distance grows."""
        return self.gain.norm()

    @property
    def translation(self) -> Tensor:
        """What is added after rotating and scaling about the origin."""
        return self.shift - turn(self.centre, self.gain)

    @fitting()
    @torch.no_grad()
    def fit(self, source: Tensor, target: Tensor) -> Self:
        """Take the least-squares solution for paired frames (..., P, 2), which may have gaps. Returns itself."""
        gain, centre, shift = procrustes(_whole_frames(source), _whole_frames(target), per_marker=self.shift.ndim == 2)
        self.gain.copy_(gain)
        self.centre.copy_(centre)
        self.shift.copy_(shift)
        return self.eval()

    def forward(self, positions: Tensor) -> Tensor:
        """Map `positions` (..., P, 2). Returns the same shape."""
        return _similarity(positions, self.centre, self.gain, self.shift)

    def inverse(self, positions: Tensor) -> Tensor:
        """Undo `forward`. Returns the same shape."""
        reciprocal = torch.stack([self.gain[0], -self.gain[1]]) / self.gain.square().sum()
        return _similarity(positions, self.shift, reciprocal, self.centre)


class ClassicalProcrustes(_Procrustes):
    """One rotation, scale and translation of the whole plane, so it maps any points (..., 2), such as a palate.

    Args:
        angle: anticlockwise, in radians.
        scale: the factor on every distance.
        translation: (2,), in millimetres, added last.

    Example:
        >>> an.ClassicalProcrustes(angle=torch.pi / 2, scale=2, translation=(5, 0))(torch.tensor([1.0, 0.0])).tolist()
        [5.0, 2.0]
    """

    def __init__(self, angle: float = 0.0, scale: float = 1.0, translation: Tensor | Sequence[float] = (0, 0)) -> None:
        super().__init__(angle, scale, torch.as_tensor(translation))

    def arguments(self) -> dict[str, Any]:
        return {}

    def map_palate(self, outline: Tensor) -> Tensor:
        """Map the points (..., 2) of a palate, as any others. Returns the same shape."""
        return self(outline)


class ExtendedProcrustes(_Procrustes):
    """One rotation and scale for all markers, and a translation for each (Felps, Aryal and Gutierrez-Osuna).

    Args:
        markers: how many, P.
        angle: anticlockwise, in radians.
        scale: the factor on every movement.
        translation: (P, 2), in millimetres, added last.

    Example:
        >>> source = torch.randn(50, 3, 2)
        >>> transform = an.ExtendedProcrustes(3).fit(source, 2 * source + torch.randn(3, 2))
        >>> round(transform.scale.item(), 3)
        2.0
    """

    def __init__(self, markers: int, angle: float = 0.0, scale: float = 1.0, translation: Tensor | None = None) -> None:
        super().__init__(angle, scale, torch.zeros(markers, 2) + (0 if translation is None else translation))

    def arguments(self) -> dict[str, Any]:
        return {"markers": len(self.shift)}


class AffineTransform(nn.Module):
    """`(x - centre) @ matrix + shift` over all 2P coordinates at once. It starts as the identity.

    A missing marker is predicted from the others, through the source's `covariance`, before it is mixed into them.
    So `inverse` is exact on whole frames, and an estimate on frames with a gap.

    Args:
        markers: how many, P.

    Example:
        >>> source = torch.randn(200, 2, 2)
        >>> swap = an.AffineTransform(2).fit(source, source.flip(1))
        >>> torch.allclose(swap(source), source.flip(1), atol=0.01)
        True
    """

    centre: Tensor
    covariance: Tensor

    def __init__(self, markers: int) -> None:
        super().__init__()
        self.matrix = nn.Parameter(torch.eye(2 * markers))
        self.shift = nn.Parameter(torch.zeros(markers, 2))
        self.register_buffer("centre", torch.zeros(markers, 2))
        self.register_buffer("covariance", torch.eye(2 * markers))

    def arguments(self) -> dict[str, Any]:
        return {"markers": len(self.shift)}

    @torch.no_grad()
    def assign(self, source: Tensor, matrix: Tensor, shift: Tensor) -> Self:
        """Become the map by `matrix` (2P, 2P) that takes the mean of `source` (N, P, 2) to `shift`. Returns itself."""
        self.centre.copy_(source.nanmean(0))
        self.covariance.copy_(covariance(source.flatten(1)))
        self.matrix.copy_(matrix)
        self.shift.copy_(shift)
        return self.eval()

    @fitting()
    @torch.no_grad()
    def fit(self, source: Tensor, target: Tensor) -> Self:
        """Take the least-squares solution for paired frames (..., P, 2), which may have gaps. Returns itself."""
        source = _whole_frames(source).double()
        target = _whole_frames(target).double()
        centred = (source - source.mean(0)).flatten(1)
        scatter = covariance(centred)
        penalty = (AFFINE_RIDGE * scatter.diagonal().mean() + 1e-9).expand(len(scatter))
        identity = torch.eye(len(scatter)).to(scatter)
        matrix = ridge(scatter, centred.T @ target.flatten(1) / len(centred), penalty, identity)
        return self.assign(source, matrix, target.mean(0))

    def forward(self, positions: Tensor) -> Tensor:
        """Map `positions` (..., P, 2). Returns the same shape."""
        return _affine(positions, self.centre, self.covariance, self.matrix, self.shift)

    def inverse(self, positions: Tensor) -> Tensor:
        """Undo `forward`. Returns the same shape."""
        matrix = widened(self.matrix)
        with full_precision(matrix):
            mapped_covariance = matrix.T @ widened(self.covariance) @ matrix
        return _affine(positions, self.shift, mapped_covariance, torch.linalg.inv_ex(matrix).inverse, self.centre)


def check_shape(positions: Tensor, shape: torch.Size) -> None:
    """Refuse `positions` whose last axes are not `shape`."""
    if positions.shape[-len(shape) :] != shape:
        raise InputError(f"expected positions (..., {', '.join(map(str, shape))}), got {tuple(positions.shape)}")


def _similarity(positions: Tensor, start: Tensor, gain: Tensor, end: Tensor) -> Tensor:
    """Turn `positions` about `start`, and move that point to `end`."""
    check_shape(positions, start.shape)
    return across_gaps(lambda whole: turn(whole - start, gain) + end, positions, start)


def _affine(positions: Tensor, start: Tensor, scatter: Tensor, matrix: Tensor, end: Tensor) -> Tensor:
    """Multiply `positions` about `start` by `matrix`, and move that point to `end`."""

    def mix(whole: Tensor) -> Tensor:
        centred = widened(whole - start).flatten(-2)
        with full_precision(centred):
            return ((centred @ matrix.to(centred.dtype)).view(whole.shape) + end).to(whole.dtype)

    check_shape(positions, start.shape)
    return across_gaps(mix, positions, start, scatter)


def _whole_frames(positions: Tensor) -> Tensor:
    return completed(widened(positions).reshape(-1, *positions.shape[-2:]))
