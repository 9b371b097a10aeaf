"""Invertible maps of marker positions (..., P, 2), in millimetres. A missing marker stays NaN and harms no other."""

import math
from collections.abc import Sequence
from typing import Any, Self

import torch
from torch import Tensor, nn

from artnorm_torch.errors import InputError
from artnorm_torch.functional.metrics import covariance
from artnorm_torch.functional.procrustes import procrustes, turn
from artnorm_torch.functional.ridge import fill_gaps


class _Procrustes(nn.Module):
    """Rotates and scales by a complex `gain`, then translates.

    It turns about the source's `centre`, which keeps the gain and the `shift` independent for an optimizer.
    """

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
        return self.gain.norm()

    @property
    def translation(self) -> Tensor:
        """What is added after rotating and scaling about the origin."""
        return self.shift - turn(self.centre, self.gain)

    @torch.no_grad()
    def fit(self, source: Tensor, target: Tensor) -> Self:
        """Take the least-squares solution for paired frames (..., P, 2), which may have gaps."""
        source, target = (completed(side.reshape(-1, *side.shape[-2:])) for side in (source, target))
        per_marker = self.shift.ndim == 2
        solution = procrustes(source, target, per_marker)
        for tensor, value in zip((self.gain, self.centre, self.shift), solution, strict=True):
            tensor.copy_(value)
        return self.eval()

    def forward(self, positions: Tensor) -> Tensor:
        return self._carry(positions, self.centre, self.gain, self.shift)

    def inverse(self, positions: Tensor) -> Tensor:
        gain = torch.stack([self.gain[0], -self.gain[1]]) / self.gain.square().sum()
        return self._carry(positions, self.shift, gain, self.centre)

    @staticmethod
    def _carry(positions: Tensor, start: Tensor, gain: Tensor, end: Tensor) -> Tensor:
        missing = _missing(positions, start.shape)
        return (turn(positions.masked_fill(missing, 0) - start, gain) + end).masked_fill(missing, torch.nan)


class ClassicalProcrustes(_Procrustes):
    """One rotation, scale and translation of the whole plane, so it maps any points (..., 2), such as a palate.

    >>> ClassicalProcrustes(angle=math.pi / 2, scale=2, translation=(5, 0))(torch.tensor([1.0, 0.0])).tolist()
    [5.0, 2.0]
    """

    def __init__(self, angle: float = 0.0, scale: float = 1.0, translation: Tensor | Sequence[float] = (0, 0)) -> None:
        super().__init__(angle, scale, torch.as_tensor(translation))

    def arguments(self) -> dict[str, Any]:
        return {}


class ExtendedProcrustes(_Procrustes):
    """One rotation and scale, and a `translation` (P, 2) for each of P `markers`."""

    def __init__(self, markers: int, angle: float = 0.0, scale: float = 1.0, translation: Tensor | None = None) -> None:
        super().__init__(angle, scale, torch.zeros(markers, 2) + (0 if translation is None else translation))

    def arguments(self) -> dict[str, Any]:
        return {"markers": len(self.shift)}


class AffineTransform(nn.Module):
    """`(x - centre) @ matrix + shift` over all 2P coordinates of P `markers` at once. It starts as the identity.

    A missing marker is predicted from the others, through the source's `covariance`, before it is mixed into them.
    So `inverse` is exact on whole frames, and an estimate on frames with a gap.
    """

    centre: Tensor
    covariance: Tensor

    def __init__(self, markers: int) -> None:
        super().__init__()
        self.matrix = nn.Parameter(torch.eye(2 * markers))
        self.shift = nn.Parameter(torch.zeros(markers, 2))
        self.register_buffer("centre", torch.zeros(markers, 2))
        self.register_buffer("covariance", torch.eye(2 * markers))

    @classmethod
    @torch.no_grad()
    def of(cls, source: Tensor, matrix: Tensor, shift: Tensor) -> "AffineTransform":
        """The map by `matrix` (2P, 2P) that takes the mean of `source` (N, P, 2) to `shift` (P, 2)."""
        state = {"centre": source.nanmean(0), "covariance": covariance(source.flatten(1))}
        transform = cls(len(shift)).to(source.device)
        transform.load_state_dict(state | {"matrix": matrix, "shift": shift})
        return transform.eval()

    def arguments(self) -> dict[str, Any]:
        return {"markers": len(self.shift)}

    def forward(self, positions: Tensor) -> Tensor:
        return self._carry(positions, self.centre, self.covariance, self.matrix, self.shift)

    def inverse(self, positions: Tensor) -> Tensor:
        mapped = self.matrix.T @ self.covariance @ self.matrix
        return self._carry(positions, self.shift, mapped, torch.linalg.inv_ex(self.matrix).inverse, self.centre)

    @staticmethod
    def _carry(positions: Tensor, start: Tensor, scatter: Tensor, matrix: Tensor, end: Tensor) -> Tensor:
        missing = _missing(positions, start.shape)
        centred = (positions - start).masked_fill(missing, torch.nan).reshape(-1, len(matrix))
        mixed = fill_gaps(centred, scatter.to(centred.dtype)) @ matrix.to(centred.dtype)
        return (mixed.view(positions.shape) + end).masked_fill(missing, torch.nan)


Transform = ClassicalProcrustes | ExtendedProcrustes | AffineTransform


def completed(positions: Tensor) -> Tensor:
    """`positions` (N, P, 2) with each missing marker predicted from the others."""
    if not positions.sum().isnan():
        return positions
    flat, mean = positions.flatten(1), positions.flatten(1).nanmean(0)
    return (fill_gaps(flat - mean, covariance(flat)) + mean).view_as(positions)


def _missing(positions: Tensor, shape: torch.Size) -> Tensor:
    """Which markers (..., P, 1) are missing from `positions`, whose last axes must be `shape`."""
    if positions.shape[-len(shape) :] != shape:
        raise InputError(f"expected positions (..., {', '.join(map(str, shape))}), got {tuple(positions.shape)}")
    return ~(positions[..., :1] + positions[..., 1:]).detach().isfinite()
