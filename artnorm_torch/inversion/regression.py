"""Ridge regression of markers on anything, with its penalty and its gain chosen on held-out utterances."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from artnorm_torch.functional.metrics import correlation, spread, variance
from artnorm_torch.inversion.examples import Example, joined, pooled

FOLDS = 4
# For inputs whose variances sum to about 1. Folds of few speakers would choose more, which suits the whole data badly.
PENALTIES = tuple(10 ** (power / 2) for power in range(-6, 3))
SAFE_PENALTY = 0.1
OFFSET_WEIGHT = 0.3  # of an utterance's mean: sensors shift between utterances, and audio cannot explain that
MOST_GAIN = 4.0  # an estimate with less of the range than this restores is mostly noise


class Fold(NamedTuple):
    """Which examples are used for `training`, and which are `held_out`."""

    training: list[int]
    held_out: list[int]


class Regression(NamedTuple):
    """Positions are `inputs @ weight + bias`.

    Attributes:
        held_out: by an example's index, its estimates beside its positions. Its own fold had no part in them.
        penalty: the one that was chosen.
        correlations: the held-out mean r under each of `PENALTIES`.
    """

    weight: Tensor
    bias: Tensor
    held_out: dict[int, Example]
    penalty: float
    correlations: Tensor


def deal_folds(speakers: Sequence[str], groups: Sequence[str]) -> list[Fold]:
    """Folds whose training examples share no group with the held-out ones and, if there are several, no speaker.

    Where the groups do not allow two such folds, each example counts as a group of its own.
    """
    speaker_hands = _dealt(speakers)
    several = max(speaker_hands) > 0
    for hands in (_dealt(groups), [index % FOLDS for index in range(len(groups))]):
        folds = []
        for number in range(FOLDS):
            held_speakers = number % (max(speaker_hands) + 1)
            same_speaker = [hand == held_speakers for hand in speaker_hands]
            training = [i for i, hand in enumerate(hands) if hand != number and not (several and same_speaker[i])]
            held_out = [i for i, hand in enumerate(hands) if hand == number and same_speaker[i]]
            if training and held_out:
                folds.append(Fold(training, held_out))
        if len(folds) >= 2:
            return folds
    return deal_folds([""] * len(groups), groups)


def regress(examples: list[Example], folds: list[Fold], prior: Tensor, keep_range: bool) -> Regression:
    """Regress the positions on the inputs, with weights that are drawn towards `prior` (D, 2P).

    Least squares gives estimates that move less than the markers did. `keep_range` scales them back up.
    """
    penalties = prior.new_tensor(PENALTIES, dtype=torch.float64)
    estimates: list[dict[int, Example]] = []  # by fold; each is (T, penalties·2P), about the training mean
    postures = []
    for training, held_out in folds:
        weights = _ridge([examples[index] for index in training], penalties, prior).transpose(0, 1).flatten(1)
        centre, posture = _means([examples[index] for index in training])
        estimates.append({i: Example((examples[i].inputs - centre) @ weights, examples[i].positions) for i in held_out})
        postures.append(posture)

    honest = {}
    for own, posture in zip(estimates, postures, strict=True):
        others = [example for other in estimates if other is not own for example in other.values()]
        best, gain, _ = _choose(others, keep_range)
        for index, (inputs, positions) in own.items():
            honest[index] = Example(inputs.unflatten(1, (len(PENALTIES), -1))[:, best] * gain + posture, positions)

    best, gain, correlations = _choose([example for own in estimates for example in own.values()], keep_range)
    weight = _ridge(examples, penalties[best, None], prior)[0] * gain
    centre, posture = _means(examples)
    return Regression(weight, posture - centre @ weight, honest, PENALTIES[best], correlations)


def _dealt(names: Sequence[str]) -> list[int]:
    """Each name's hand, when the distinct names are dealt in turn to `FOLDS` hands."""
    hands = {name: place % FOLDS for place, name in enumerate(sorted(set(names)))}
    return [hands[name] for name in names]


def _ridge(examples: list[Example], penalties: Tensor, prior: Tensor) -> Tensor:
    """The weights (penalties, D, 2P). A marker that was never measured keeps the prior's."""
    inputs, positions = joined(examples, OFFSET_WEIGHT)
    values, vectors = torch.linalg.eigh(inputs.T @ inputs)
    cross = vectors.T @ (inputs.T @ (positions - inputs @ prior.double()))
    return prior + (vectors @ (cross / (values[:, None] + penalties[:, None, None]))).to(prior)


def _means(examples: list[Example]) -> tuple[Tensor, Tensor]:
    inputs, positions = pooled(examples, offset_weight=1)
    return inputs.mean(0), positions.nanmean(0)


def _choose(held_out: list[Example], keep_range: bool) -> tuple[int, Tensor, Tensor]:
    """The best penalty's index, the gain (2P,) that restores the range under it, and the mean r under each penalty."""
    inputs, positions = pooled(held_out)
    estimates = inputs.unflatten(1, (len(PENALTIES), -1))
    correlations = correlation(estimates, positions[:, None]).nanmean(1)
    if not keep_range:
        errors = ((estimates - positions[:, None]) / spread(positions)).square().nanmean((0, 2))
        return int(errors.argmin()), torch.ones_like(positions[0]), correlations
    # With few frames, chance can favour a tiny penalty. Each decade below `SAFE_PENALTY` must gain a standard error.
    decades = (SAFE_PENALTY / correlations.new_tensor(PENALTIES)).log10().relu()
    errors = (1 - correlations.square()) / len(positions) ** 0.5
    best = int((correlations - decades * errors).nan_to_num(-1).argmax())
    gain = (variance(positions) / variance(estimates[:, best])).sqrt()
    return best, gain.nan_to_num(1).clamp(max=MOST_GAIN), correlations
