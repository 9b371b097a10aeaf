"""Closed-form solutions for a pair of speakers: the whole of some methods, and where the others begin."""

from dataclasses import replace

import numpy as np
import torch

from artnorm_torch.functional.metrics import movement, spread, variance
from artnorm_torch.normalization.options import Options
from artnorm_torch.normalization.pairing import SpeakerPair
from artnorm_torch.normalization.regression import Regression, regress
from artnorm_torch.normalization.transforms import AffineTransform, ClassicalProcrustes, ExtendedProcrustes, completed

RANGE_ALLOWANCE = 0.15


def shift(pair: SpeakerPair, options: Options) -> ExtendedProcrustes:
    """Moves each marker's mean onto the target's."""
    translation = pair.target.positions.nanmean(0) - pair.source.positions.nanmean(0)
    return ExtendedProcrustes(len(translation), translation=translation)


def zscore(pair: SpeakerPair, options: Options) -> AffineTransform:
    """Gives each coordinate the target's mean and standard deviation. One that is still in either is only moved."""
    source, target = pair.source.positions, pair.target.positions
    moving = torch.minimum(variance(source), variance(target)) > 1e-6
    gains = torch.where(moving, spread(target) / spread(source), 1)
    return AffineTransform.of(source, torch.diag(gains.flatten()), target.nanmean(0))


def classical(pair: SpeakerPair, options: Options) -> ClassicalProcrustes:
    """The least-squares similarity of the whole plane."""
    return ClassicalProcrustes().fit(*pair.positions(pair.sample))


def extended(pair: SpeakerPair, options: Options) -> ExtendedProcrustes:
    """The least-squares similarity with a translation for each marker."""
    return ExtendedProcrustes(len(pair.source.markers)).fit(*pair.positions(pair.sample))


@torch.no_grad()
def extended_from_classical(pair: SpeakerPair, options: Options) -> ExtendedProcrustes:
    """The classical solution, as an extended transform."""
    transform, start = extended(pair, options), classical(pair, options)
    transform.gain.copy_(start.gain)
    transform.shift.copy_(start(transform.centre))
    return transform


@torch.no_grad()
def kinematic(pair: SpeakerPair, options: Options) -> ExtendedProcrustes:
    """The extended solution, rescaled to the target's range of movement or to `options.scale`."""
    transform = extended(pair, options)
    source, target = pair.positions(pair.sample)
    scale = options.scale or movement(target, source).nan_to_num(1, posinf=1).clamp(min=1e-3)
    transform.gain.copy_(scale * torch.stack([transform.angle.cos(), transform.angle.sin()]))
    return transform


def affine(pair: SpeakerPair, options: Options) -> AffineTransform:
    """The regression of all the target's coordinates on all the source's, with its range restored."""
    solution = regression(pair, options)
    return AffineTransform.of(completed(pair.positions(pair.sample)[0]), solution.matrix, solution.shift.view(-1, 2))


def regression(pair: SpeakerPair, options: Options) -> Regression:
    """The ridge regression. The pair keeps it, since the joint objective asks again."""
    if options not in pair.regressions:
        pair.regressions[options] = _regressed(pair, options)
    return pair.regressions[options]


def _regressed(pair: SpeakerPair, options: Options) -> Regression:
    source, target = (completed(side).flatten(1) for side in pair.positions(pair.sample))
    numbers = pair.source.span_numbers[pair.sample.source]
    groups = np.unique([span.group for span in pair.source.spans], return_inverse=True)[1]
    # A few utterances give the two ranges only roughly, so leave room for unseen speech to differ.
    utterances = len(numbers.unique())
    options = replace(options, movement=max(options.movement, min(1, options.movement + RANGE_ALLOWANCE / utterances)))
    return regress(source, target, torch.from_numpy(groups)[numbers], options)
