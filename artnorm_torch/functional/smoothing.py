"""The most probable band-limited path through a sequence of Gaussians.

The path is `x = C v`, where `C` holds sines and cosines up to the cutoff and `v` has a Gaussian prior. It is fitted by
weighted least squares in half-overlapping Hann windows, and the fits are cross-faded. So the smoother is local, linear
in length, and made of plain tensor operations. Padding, gaps and the future of a stream are all frames of weight zero.
"""

import math
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn.functional import pad

from artnorm_torch.errors import InputError

PERIODS = 16  # a window's length, in periods of the cutoff
FREQUENCIES = 20  # more than a window has harmonics, so that a fit need not be periodic
MAX_OVERSAMPLING = 1000  # frames in a period of the cutoff


@dataclass(frozen=True)
class Band:
    """The prior over paths: zero mean, unit variance, and no power above `cutoff_hz`.

    Below the cutoff the spectrum is flat or, given `knee_hz`, falls as `1 / (1 + (f / knee_hz)²)`.
    """

    cutoff_hz: float
    frame_rate: float
    knee_hz: float | None = None

    def __post_init__(self) -> None:
        if not 0 < self.frame_rate < math.inf:
            raise InputError(f"frame_rate must be a positive number of frames a second, not {self.frame_rate}")
        if self.cutoff_hz >= self.frame_rate / 2:
            raise InputError(
                f"cutoff_hz={self.cutoff_hz:g} must be below the Nyquist frequency, {self.frame_rate / 2:g} Hz "
                f"at {self.frame_rate:g} frames a second"
            )
        lowest = self.frame_rate / MAX_OVERSAMPLING
        if not self.cutoff_hz >= lowest:
            raise InputError(f"cutoff_hz={self.cutoff_hz:g} must be at least {lowest:g} Hz at this frame rate")
        if self.knee_hz is not None and not self.knee_hz > 0:
            raise InputError(f"knee_hz must be positive, not {self.knee_hz}")

    @property
    def hop(self) -> int:
        """Frames from one window to the next: half a window."""
        return round(PERIODS / 2 * self.frame_rate / self.cutoff_hz)

    @property
    def share(self) -> float:
        """The share of white noise's power that lies in the band."""
        return 2 * self.cutoff_hz / self.frame_rate

    def basis(self, device: torch.device) -> Tensor:
        """`C` over one window (2·hop, 2·FREQUENCIES), each column scaled by its prior's standard deviation."""
        steps = torch.arange(FREQUENCIES, dtype=torch.float64, device=device) + 0.5
        hertz = steps * (self.cutoff_hz / (FREQUENCIES - 0.5))
        power = 1 / (1 + (hertz / (self.knee_hz or math.inf)).square())
        seconds = torch.arange(-self.hop, self.hop, dtype=torch.float64, device=device) / self.frame_rate
        phase = 2 * math.pi * seconds[:, None] * hertz
        return torch.cat([phase.cos(), phase.sin()], 1) * (power / power.sum()).sqrt().repeat(2)


class Smoother:
    """The linear map `G` from means to their path, for frames of given `precisions` (B, T): 1/σ², or 0 if missing.

    With `W = diag(precisions)`, the minimum that the path attains is `mᵀ W (I − G) m`. All results are float64.
    """

    def __init__(self, precisions: Tensor, band: Band) -> None:
        self.hop = band.hop
        self.precisions = precisions.double()
        self.basis = band.basis(precisions.device)
        phase = torch.arange(2 * self.hop, dtype=torch.float64, device=precisions.device) * (math.pi / 2 / self.hop)
        self.taper = phase.sin().square()
        self.weights = self.windows(self.precisions) * self.taper
        size = self.basis.shape[1]
        products = (self.basis[:, :, None] * self.basis[:, None, :]).flatten(1)
        normal = (self.weights @ products).unflatten(-1, (size, size))
        self.factor = torch.linalg.cholesky_ex(normal + torch.eye(size, device=precisions.device))[0]

    def windows(self, frames: Tensor) -> Tensor:
        """`frames` (B, T, ...) as windows (B, N, 2·hop, ...) centred on frames 0, hop, 2·hop…, padded with zeros."""
        spare = int(torch.compiler.is_compiling())  # an empty window, so that a graph holds for short input too
        count = frames.shape[1] // self.hop + 2 + spare
        device = frames.device
        index = self.hop * torch.arange(count, device=device)[:, None] + torch.arange(2 * self.hop, device=device)
        return pad(frames, (0, 0) * (frames.ndim - 2) + (self.hop, (2 + spare) * self.hop))[:, index]

    def path(self, means: Tensor) -> Tensor:
        """`G m` (B, T, d), for finite `means` (B, T, d)."""
        coefficients = torch.linalg.solve_triangular(self.factor.mT, self._project(means), upper=True)
        return self._overlap((self.basis * self.taper[:, None]) @ coefficients)

    def held_in_range(self, path: Tensor, missing: Tensor) -> Tensor:
        """`path` (B, T, d), kept inside the range of 0 and the frames nearby wherever `missing` (B, T) has a long run.

        Interpolation may rightly overshoot the frames around a short gap. Extrapolation into a long one should not.
        """
        reach = self.hop // PERIODS  # a long run lasts a period of the cutoff
        long = _count_nearby(_count_nearby(missing, reach) > 2 * reach, reach)[..., None] > 0
        known = self.windows(path * (self.precisions > 0)[..., None])
        low = known.amin(2, keepdim=True).clamp(max=0)
        high = known.amax(2, keepdim=True).clamp(min=0)
        low, high = (self._overlap(bound * self.taper[:, None]) for bound in (low, high))
        return torch.where(long, path.clamp(low, high), path)

    def explained(self, values: Tensor) -> Tensor:
        """`Zᵀ W G Z` (U, U), summed over the batch, for `values` Z (B, T, U)."""
        projected = self._project(values).flatten(0, 2)
        return projected.T @ projected

    def explained_by_label(self, labels: Tensor, count: int) -> Tensor:
        """`explained` for the one-hot code of `labels` (B, T), without building that code."""
        labels, weights, factor = (part.flatten(0, 1) for part in (self.windows(labels), self.weights, self.factor))
        windows = pattern = torch.arange(len(weights), device=weights.device)
        if weights.is_cpu:  # most windows have the same weights, but elsewhere finding them would wait for the host
            weights, pattern = weights.unique(dim=0, return_inverse=True)
            factor = factor[windows.new_empty(len(weights)).scatter_(0, pattern, windows)]
        roots = torch.linalg.solve_triangular(factor, self.basis.T * weights[:, None], upper=False)
        gains = roots.mT @ roots
        total = roots.new_zeros(count * count)
        size = max(1, 2**16 // (2 * self.hop) ** 2)  # windows whose gains stay in the cache
        for label, which in zip(labels.split(size), pattern.split(size), strict=True):
            pairs = (label * count)[:, :, None] + label[:, None, :]
            total.scatter_add_(0, pairs.flatten(), gains.index_select(0, which).flatten())
        return total.view(count, count)

    def leverage(self) -> Tensor:
        """The diagonal of `G` (B, T): how far each frame's own mean decides the path there."""
        return self._overlap(self._solve(self.basis.T * self.taper).square().sum(-2)) * self.precisions

    def log_determinant(self) -> Tensor:
        """Log of the factor by which the frames shrink the prior's generalized variance. Windows cover each twice."""
        return self.factor.diagonal(dim1=-2, dim2=-1).log().sum()

    def _solve(self, right: Tensor) -> Tensor:
        return torch.linalg.solve_triangular(self.factor, right, upper=False)

    def _project(self, values: Tensor) -> Tensor:
        return self._solve((self.basis.T * self.taper) @ self.windows(values * self.precisions[..., None]))

    def _overlap(self, windows: Tensor) -> Tensor:
        """Add windows (B, N, 2·hop, ...) back into frames (B, T, ...)."""
        frame = torch.arange(self.precisions.shape[1], device=windows.device)
        halves = windows[:, :-1, self.hop :] + windows[:, 1:, : self.hop]
        return halves.flatten(1, 2).index_select(1, frame)  # a slice would fix the length of an exported graph


def _count_nearby(flags: Tensor, reach: int) -> Tensor:
    """How many of `flags` (B, T) are set within `reach` frames of each."""
    totals = pad(flags, (reach + 1, reach)).cumsum(1)
    return totals[:, 2 * reach + 1 :] - totals[:, : flags.shape[1]]


def smooth_path(means: Tensor, precisions: Tensor, band: Band, within: Tensor | None = None) -> Tensor:
    """The most probable path (B, T, d) through Gaussians with `means` (B, T, d) and `precisions` (B, T).

    A frame of precision 0 is filled in from context, whatever its mean. In a long gap the path stays within the range
    of the frames around it, and returns to 0. Where `within` (B, T) is false is padding, and the path is 0.

    >>> wave = torch.sin(torch.arange(100) / 5.0)[None, :, None]
    >>> precisions = torch.full((1, 100), 1e4).index_fill(1, torch.tensor([40, 41, 42]), 0)
    >>> torch.allclose(smooth_path(wave, precisions, Band(cutoff_hz=8, frame_rate=50)), wave, atol=0.01)
    True
    """
    within = torch.ones_like(precisions, dtype=torch.bool) if within is None else within
    seen = within & (precisions > 0)
    smoother = Smoother(precisions * seen, band)
    path = smoother.held_in_range(smoother.path(torch.where(seen[..., None], means, 0)), within & ~seen)
    return (path * within[..., None]).to(means.dtype)
