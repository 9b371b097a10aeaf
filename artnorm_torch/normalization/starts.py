"""Closed-form solutions for a pair of speakers: the whole of some methods, and where the others begin.

Each sets the parameters of the `transform` that it is given.
"""

from dataclasses import replace

import numpy as np
import torch

from artnorm_torch.functional.gaps import completed
from artnorm_torch.functional.metrics import movement, spread, variance
from artnorm_torch.normalization.options import Options
from artnorm_torch.normalization.pairing import SpeakerPair
from artnorm_torch.normalization.regression import Regression, regress
from artnorm_torch.normalization.transforms import AffineTransform, ClassicalProcrustes, ExtendedProcrustes

RANGE_ALLOWANCE = 0.15


def match_means(transform: ExtendedProcrustes, pair: SpeakerPair, options: Options) -> None:
    """Move each marker's mean onto the target's."""
    transform.shift.copy_(pair.target.positions.nanmean(0) - pair.source.positions.nanmean(0))


def match_zscores(transform: AffineTransform, pair: SpeakerPair, options: Options) -> None:
    """Give each coordinate the target's mean and standard deviation. One that is still in either is only moved."""
    source = pair.source.positions
    target = pair.target.positions
    moving = torch.minimum(variance(source), variance(target)) > 1e-6
    gains = torch.where(moving, spread(target) / spread(source), 1)
    transform.assign(source, torch.diag(gains.flatten()), target.nanmean(0))


def match_range(transform: ExtendedProcrustes, pair: SpeakerPair, options: Options) -> None:
    """Take the least-squares solution, rescaled to the target's range of movement or to `options.scale`."""
    source, target = pair.positions(pair.sample)
    transform.fit(source, target)
    scale = options.scale or movement(target, source).nan_to_num(1, posinf=1).clamp(min=1e-3)
    transform.gain.copy_(scale * torch.stack([transform.angle.cos(), transform.angle.sin()]))


def classical_solution(transform: ExtendedProcrustes, pair: SpeakerPair, options: Options) -> None:
    """Take the one similarity of the whole plane that fits best."""
    source, target = pair.positions(pair.sample)
    classical = ClassicalProcrustes().fit(source, target)
    transform.fit(source, target)  # for its centre
    transform.gain.copy_(classical.gain)
    transform.shift.copy_(classical(transform.centre))


def robust_regression(transform: AffineTransform, pair: SpeakerPair, options: Options) -> None:
    """Regress all the target's coordinates on all the source's, and restore the range that regression loses."""
    solution = regression(pair, options)
    source = completed(pair.positions(pair.sample)[0])
    transform.assign(source, solution.matrix, solution.shift.view(-1, 2))


def regression(pair: SpeakerPair, options: Options) -> Regression:
    """The ridge regression. The pair keeps it, since the joint objective asks again."""
    if options not in pair.regressions:
        pair.regressions[options] = _regressed(pair, options)
    return pair.regressions[options]


def _regressed(pair: SpeakerPair, options: Options) -> Regression:
    source, target = (completed(side).flatten(1) for side in pair.positions(pair.sample))
    utterance_of_pair = pair.source.span_numbers[pair.sample.source]
    group_of_utterance = np.unique([span.group for span in pair.source.spans], return_inverse=True)[1]
    # A few utterances give the two ranges only roughly, so leave room for unseen speech to differ.
    allowed = min(1, options.movement + RANGE_ALLOWANCE / len(utterance_of_pair.unique()))
    options = replace(options, movement=max(options.movement, allowed))
    return regress(source, target, torch.from_numpy(group_of_utterance)[utterance_of_pair], options)
