"""The smoothness loss, and the sums over frames from which both it and the closed-form fit are computed."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from artnorm_torch.errors import InputError
from artnorm_torch.functional.padding import checked_lengths, inside
from artnorm_torch.functional.smoothing import Band, Smoother

EQUAL_VARIANCE = 1e-4  # stands for the variances where they are equal: so small that the whole band passes


class Statistics(NamedTuple):
    """Sums over frames of values Z, with a last column of ones. They add over batches and processes.

    Attributes:
        moments: `Zᵀ W Z`, where W holds the frames' precisions.
        roughness: `Zᵀ W (I − G) Z`, where G is the smoother.
        log_terms: the part of −2 log likelihood, in one dimension, that depends on the variances alone.
        frames: how many frames were not missing.
    """

    moments: Tensor
    roughness: Tensor
    log_terms: Tensor
    frames: Tensor

    @classmethod
    def of_values(cls, values: Tensor, precisions: Tensor, band: Band) -> "Statistics":
        """Of finite `values` (B, T, U), with `precisions` (B, T) that are 0 where a frame is missing."""
        smoother = Smoother(precisions, band)
        values = nn.functional.pad(values.double(), (0, 1), value=1.0)
        moments = (values * smoother.precisions[..., None]).flatten(0, 1).T @ values.flatten(0, 1)
        return cls._of(moments, smoother.explained(values), smoother)

    @classmethod
    def of_labels(cls, labels: Tensor, count: int, precisions: Tensor, band: Band) -> "Statistics":
        """`of_values` for the one-hot code of `labels` (B, T), in time that does not grow with `count`."""
        smoother = Smoother(precisions, band)
        masses = smoother.precisions.new_zeros(count).index_add_(0, labels.flatten(), smoother.precisions.flatten())
        return cls._of(_with_sums(masses.diag()), _with_sums(smoother.explained_by_label(labels, count)), smoother)

    @classmethod
    def _of(cls, moments: Tensor, explained: Tensor, smoother: Smoother) -> "Statistics":
        seen = smoother.precisions > 0
        log_terms = smoother.log_determinant() - torch.where(seen, smoother.precisions, 1).log().sum()
        return cls(moments, moments - explained, log_terms, seen.sum().double())

    def plus(self, other: "Statistics") -> "Statistics":
        return Statistics(*(mine + theirs for mine, theirs in zip(self, other, strict=True)))

    @property
    def mass(self) -> Tensor:
        """The sum of the precisions."""
        return self.moments[-1, -1].clamp(min=1e-30)

    @property
    def mean(self) -> Tensor:
        """Of the values (U,), weighted by precision."""
        return self.moments[-1, :-1] / self.mass

    def centred(self) -> tuple[Tensor, Tensor]:
        """The covariance (U, U) of the values, and the part of it that no smooth path explains."""
        mean = self.mean

        def centre(sums: Tensor) -> Tensor:
            rows = sums[:-1] - mean[:, None] * sums[-1]
            return (rows[:, :-1] - rows[:, -1:] * mean) / self.mass

        return centre(self.moments), centre(self.roughness)

    def loss(self, likelihood: bool, penalty: Tensor | float = 0.0) -> Tensor:
        """`SmoothnessLoss` of the values, with `penalty` (U, U) added to their rough part."""
        covariance, rough = self.centred()
        # A dimension without variance counts as wholly rough, so collapse is the worst outcome and never a NaN.
        floor = torch.diag(1e-9 * covariance.diagonal() + 1e-13 * self.mean.square() + 1e-30)
        share = torch.linalg.solve_ex(covariance + floor, rough + penalty + floor)[0].diagonal().mean()
        return (share * self.mass + self.log_terms) / (2 * self.frames.clamp(min=1)) if likelihood else share


class SmoothnessLoss(nn.Module):
    """How far a sequence of means lies from its most probable smooth path (Hogden et al., MIMICRI).

    The means are first brought to zero mean and identity covariance over the batch. So no affine map of them changes
    the loss, and shrinking or repeating a dimension gains nothing.

    With equal variances the loss is the share of the means' variance that the path leaves unexplained, from 0 to 1.
    With `variances` it is the means' negative log likelihood, in nats a frame and dimension, up to a constant.

    Args:
        cutoff_hz: a smooth path holds no faster movement than this.
        frame_rate: frames a second.
        knee_hz: above this, the path's power is expected to fall by 6 dB an octave. None expects a flat spectrum.

    Example:
        >>> loss = an.SmoothnessLoss(cutoff_hz=8, frame_rate=100)
        >>> seconds = torch.arange(300)[None, :, None] / 100
        >>> round(float(loss(torch.sin(20 * seconds))), 2), round(float(loss(torch.sin(200 * seconds))), 1)
        (0.0, 1.0)
    """

    def __init__(self, cutoff_hz: float, frame_rate: float, knee_hz: float | None = None) -> None:
        super().__init__()
        self.band = Band(cutoff_hz, frame_rate, knee_hz)

    def forward(self, means: Tensor, lengths: Tensor | None = None, variances: Tensor | None = None) -> Tensor:
        """Score `means` (B, T, d), NaN where missing. Returns one number.

        Args:
            lengths: (B,), if the means are padded.
            variances: (B, T), in units of the whitened means.
        """
        if means.ndim != 3:
            raise InputError(f"means must have shape (batch, frames, dims), not {tuple(means.shape)}")
        seen = inside(means, checked_lengths(means, lengths)) & means.isfinite().all(-1)
        precisions = seen / (EQUAL_VARIANCE if variances is None else torch.where(seen, variances, 1))
        statistics = Statistics.of_values(torch.where(seen[..., None], means, 0), precisions, self.band)
        return statistics.loss(variances is not None).to(torch.promote_types(means.dtype, torch.float32))


def _with_sums(matrix: Tensor) -> Tensor:
    """Append the row and column of a constant term, which is the sum of a one-hot code."""
    matrix = torch.cat([matrix, matrix.sum(0, keepdim=True)])
    return torch.cat([matrix, matrix.sum(1, keepdim=True)], 1)
