"""Items that two speakers share by name, but not by what they said, as when a prompt list is off by one."""

from collections import Counter
from collections.abc import Iterator, Sequence

import numpy as np
import torch
from dtaidistance import dtw_ndim
from torch import Tensor

from artnorm_torch.checks.speech import Problem, Speech
from artnorm_torch.features.takes import FRAME_RATE, Take

SKETCH_FRAMES = 48  # the most that an utterance is reduced to
FRAMES_IN_ONE = 5  # the fewest that are averaged into one of those
MOST_MARKERS = 8
SENTENCES = (4, 10)  # the fewest items of a second or more that are judged, and the most
SHORTER_ITEMS = 20
CHANCE_RANK = 0.28  # the share of wrong partners that align better than the named one; chance gives 0.5
CHANCE_FIT = 0.9  # the named partner's misfit, over that of the same partner played backward


def mismatched_items(speakers: Sequence[Speech]) -> Iterator[Problem]:
    """Each speaker is compared with the next. One who disagrees with both neighbours is named alone."""
    mouths = [speech for speech in speakers if speech.is_mouth]
    neighbours = list(zip(mouths, mouths[1:] + mouths[:1], strict=True))[: len(mouths) - (len(mouths) < 3)]
    failed = [pair for pair in neighbours if _align_by_chance(*pair)]
    counts = Counter(speech for pair in failed for speech in pair)
    blamed = {max(pair, key=counts.__getitem__): min(pair[::-1], key=counts.__getitem__) for pair in failed}
    for speech, other in blamed.items():
        detail = (
            f"the items align no better than chance with those of {other.speaker} that have the same names; "
            "see whether a prompt list is off by one, and give different words different item names"
        )
        yield Problem(speech.speaker, "items do not match", detail)


def _align_by_chance(first: Speech, second: Speech) -> bool:
    pairs = _judged_pairs(first, second)
    if not pairs:
        return False
    markers = first.shared_markers(second)
    markers = markers[:: len(markers) // (MOST_MARKERS + 1) + 1]
    with_sound = all(take.mfccs is not None for pair in pairs for take in pair)
    if len(markers) < 2 and not with_sound:
        return False
    ones, others = (_sketches(takes, markers, with_sound) for takes in zip(*pairs, strict=True))

    named = sum(map(_misfit, ones, others))
    backward = sum(_misfit(one, other[::-1].copy()) for one, other in zip(ones, others, strict=True))
    if named <= CHANCE_FIT * backward:  # then they share much, if only a carrier phrase
        return False
    misfits = np.array([[_misfit(one, other) for other in others] for one in ones])
    misfits = misfits - misfits.mean(0) - misfits.mean(1, keepdims=True)  # some utterances align well with anything
    groups = np.array([take.group for take, _ in pairs])
    is_wrong = groups[:, None] != groups
    is_better = np.stack([misfits, misfits.T]) < misfits.diagonal()[:, None]
    return bool(is_wrong.any() and is_better[:, is_wrong].mean() > CHANCE_RANK)


def _judged_pairs(first: Speech, second: Speech) -> list[tuple[Take, Take]]:
    """The two speakers' takes of some shared items, evenly spread over the groups. None if too few are shared."""
    own, theirs = ({take.item: take for take in each.takes if len(take.track) > 2} for each in (first, second))
    pairs = [(take, theirs[item]) for item, take in own.items() if item and item in theirs]
    pairs.sort(key=lambda pair: (pair[0].group, pair[0].item))
    sentences = [pair for pair in pairs if min(len(take.track) for take in pair) >= FRAME_RATE]
    if len(sentences) >= SENTENCES[0]:
        return _evenly(sentences, SENTENCES[1])
    return _evenly(pairs, SHORTER_ITEMS) if len(pairs) >= SHORTER_ITEMS else []


def _evenly(pairs: list[tuple[Take, Take]], most: int) -> list[tuple[Take, Take]]:
    count = min(most, len(pairs))
    return [pairs[number * len(pairs) // count] for number in range(count)]


def _sketches(takes: Sequence[Take], markers: Sequence[str], with_sound: bool) -> list[np.ndarray]:
    """Each take as a few unit vectors: of the distances between its markers, which need no axes, and of its sound."""
    first, second = torch.triu_indices(len(markers), len(markers), 1)
    positions = [take.track.matched(markers) for take in takes]
    parts = [_coarse([(each[:, first] - each[:, second]).norm(dim=-1) for each in positions])] * (len(markers) > 1)
    if with_sound:
        lengths = [len(each) for each in positions]
        sounds = [take.shared()[1] for take in takes]
        parts.append(_coarse([each if len(each) else torch.zeros(1, each.shape[1]) for each in sounds], lengths))
    return [torch.cat(each, 1).double().numpy() for each in zip(*parts, strict=True)]


def _coarse(utterances: list[Tensor], lengths: Sequence[int] | None = None) -> list[Tensor]:
    """Standardized, and averaged down to a number of frames that follows from each of `lengths`."""
    frames = torch.cat(utterances)[::FRAMES_IN_ONE]
    centre = frames.nanmedian(0).values
    scale = 1.5 * (frames - centre).abs().nanmedian(0).values + 1e-6
    sketches = []
    for each, length in zip(utterances, lengths or map(len, utterances), strict=True):
        each = ((each - centre) / scale).nan_to_num().clamp(-4, 4)
        if length >= FRAME_RATE:  # a sentence's mean shows its emotion or a sensor's slip, but a vowel's is the vowel
            each = each - each.mean(0)
        count = min(SKETCH_FRAMES, max(3, length // FRAMES_IN_ONE))
        sketches.append(torch.nn.functional.normalize(torch.nn.functional.adaptive_avg_pool1d(each.T, count).T))
    return sketches


def _misfit(one: np.ndarray, other: np.ndarray) -> float:
    return dtw_ndim.distance_fast(one, other) ** 2 / (len(one) + len(other))
