"""Regression of one speaker's coordinates on another's, kept invertible and at full range."""

from typing import NamedTuple

import torch
from torch import Tensor

from artnorm_torch.functional.metrics import covariance, spread, variance
from artnorm_torch.functional.ridge import ridge
from artnorm_torch.normalization.options import Options

STRENGTHS = (1e-4, 1e-3, 0.003, 0.01, 0.03, 0.1, 0.3, 1.0)
UNVALIDATED_STRENGTH = 0.3  # for a single group, which leaves nothing to validate on
FOLDS = 6
PRIOR_SHARE = 0.3  # of the z-score map, toward which the matrix is drawn
LEAST_GAIN = 0.1  # no direction shrinks below this share of the ratio of the two ranges
REWEIGHTINGS = 4


class Regression(NamedTuple):
    """The map `(x - centre) @ matrix + shift`, and what held it in.

    Attributes:
        penalty: the ridge's weight (D,) on each row of the matrix, which draws it toward `prior` (D, D).
        least_gain: no direction is shrunk by a smaller factor than this.
        least_range: the output's total standard deviation is at least this, in millimetres.
    """

    centre: Tensor
    matrix: Tensor
    shift: Tensor
    penalty: Tensor
    prior: Tensor
    least_gain: Tensor
    least_range: Tensor

    def __call__(self, positions: Tensor) -> Tensor:
        """Map `positions` (N, P, 2)."""
        return ((positions.flatten(1) - self.centre) @ self.matrix + self.shift).view_as(positions)


def regress(source: Tensor, target: Tensor, groups: Tensor, options: Options) -> Regression:
    """Fit paired `source` and `target` (N, D) under the unsquared error, which resists displaced sensors.

    There must be no gaps. Unless the options give the ridge, it is chosen by holding out `groups` (N,) of frames.
    """
    centre = source.mean(0)
    source = (source - centre).double()
    target = target.double()
    # Halfway between a ridge in millimetres and one in z-scores: lips move less than tongues, but also tell less.
    deviations = variance(source).sqrt() + 1e-3
    unit_penalty = deviations * deviations.square().sum() / deviations.sum()
    prior = PRIOR_SHARE * torch.diag(variance(target).sqrt() / spread(source))
    strength = options.ridge or options.ridge_factor * _validated_strength(
        source, target, groups, unit_penalty, prior, options.movement
    )
    penalty = strength * unit_penalty
    scatter = covariance(source)
    wanted = options.movement**2 * variance(target).sum()
    floor = LEAST_GAIN * ((variance(target).sum() + 1e-6) / (scatter.trace() + 1e-6)).sqrt()

    weights = torch.ones_like(source[:, 0])
    for _ in range(REWEIGHTINGS):
        weights = weights / weights.sum()
        source_mean = weights @ source
        target_mean = weights @ target
        weighted = (source - source_mean).T * weights
        matrix = _restored(ridge(weighted @ source, weighted @ target, penalty, prior), scatter, wanted)
        shift = target_mean - source_mean @ matrix
        errors = (source @ matrix + shift - target).norm(dim=1)
        weights = 1 / (errors + 0.1 * errors.mean() + 1e-9)
    left, gains, right = torch.linalg.svd(matrix)
    matrix = left * gains.clamp(min=floor) @ right
    return Regression(*(part.float() for part in (centre, matrix, shift, penalty, prior, floor, wanted.sqrt())))


def _restored(matrix: Tensor, scatter: Tensor, wanted: Tensor) -> Tensor:
    """`matrix` (..., D, D), enlarged until its output has the `wanted` total variance."""
    reached = (matrix * (scatter @ matrix)).sum((-2, -1), keepdim=True)
    return matrix * torch.where(reached > 1e-12, wanted / reached, 1).clamp(min=1).sqrt()


def _validated_strength(
    source: Tensor, target: Tensor, groups: Tensor, unit_penalty: Tensor, prior: Tensor, movement: float
) -> float:
    folds = groups.unique(return_inverse=True)[1] % FOLDS
    if not folds.any():
        return UNVALIDATED_STRENGTH
    penalties = source.new_tensor(STRENGTHS)[:, None] * unit_penalty
    errors = source.new_zeros(len(STRENGTHS))
    for fold in folds.unique():
        held = folds == fold
        x = source - source[~held].mean(0)
        y = target - target[~held].mean(0)
        scatter = covariance(x[~held])
        cross = x[~held].T @ y[~held] / (~held).sum()
        matrices = _restored(ridge(scatter, cross, penalties, prior), scatter, movement**2 * variance(y[~held]).sum())
        errors += (x[held] @ matrices - y[held]).norm(dim=-1).sum(1)
    return STRENGTHS[int(errors.argmin())]
