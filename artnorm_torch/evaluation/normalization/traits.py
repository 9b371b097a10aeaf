"""Does a speaker's own trait survive normalization? One is planted in each speaker in turn, and the space refitted."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

import pandas as pd
import torch
from torch import Tensor

from artnorm_torch.data.corpus import Corpus, Utterance
from artnorm_torch.data.markers import find_marker, tongue_markers
from artnorm_torch.normalization.frames import Frames
from artnorm_torch.normalization.space import fit_speaker_space

MERGED = ("IH", "EH")
CUT_RANGE = 0.6
Plant = Callable[[Utterance], Tensor]


@torch.no_grad()
def planted_traits(corpus: Corpus, **options: Any) -> pd.DataFrame:
    """A row for each speaker of the XRMB vowels, with what is left of each trait on unseen tasks.

    The first three should be 0 mm: the widest contrast between two vowels in a frozen jaw; the widest forward contrast
    in lips that move only up and down; and the tongue's contrast in two merged vowels. The last is the range of
    movement after a cut to 60%, as a share of what it is without the cut.
    """
    train, test = corpus.folds(2)[0]
    return pd.DataFrame(_rows(train, test, options))


def _rows(train: Corpus, test: Corpus, options: dict[str, Any]) -> Iterator[dict[str, Any]]:
    usual_space = fit_speaker_space(train, **options)
    for speaker in train.speakers:
        yield {"speaker": speaker} | _scores(train, test.select(speaker=speaker), usual_space[speaker], options)


def _scores(train: Corpus, unseen: Corpus, usual_map: Any, options: dict[str, Any]) -> dict[str, float]:
    speaker = unseen[0].speaker
    markers = unseen[0].track.markers
    posture = Frames.read(train, speaker).positions.nanmean(0)
    lips = [find_marker(markers, "UL"), find_marker(markers, "LL")]
    jaw = find_marker(markers, "JAW")
    tongue = tongue_markers(markers)

    def normalized(plant: Plant) -> dict[str, Tensor]:
        planted = Corpus(_planted(u, plant) if u.speaker == speaker else u for u in train)
        return _vowel_frames(Corpus(_planted(u, plant) for u in unseen), fit_speaker_space(planted, **options)[speaker])

    def frozen(*place: Any) -> Plant:
        still = torch.zeros_like(posture, dtype=torch.bool)
        still[place] = True
        return lambda utterance: torch.where(still, posture, utterance.track.positions)

    jaws = torch.stack([frames[:, jaw].nanmean(0) for frames in normalized(frozen(jaw)).values()])
    protrusions = torch.stack([frames[:, lips, 0].nanmean(0) for frames in normalized(frozen(lips, 0)).values()])
    merged = normalized(_merger(unseen, tongue))
    cut = normalized(lambda utterance: posture + CUT_RANGE * (utterance.track.positions - posture))
    return {
        "frozen_jaw_mm": float(torch.cdist(jaws, jaws, compute_mode="donot_use_mm_for_euclid_dist").max()),
        "no_rounding_mm": float((protrusions.amax(0) - protrusions.amin(0)).max()),
        "merger_mm": float(_contrast(merged, *MERGED)[tongue].norm(dim=-1).max()),
        "cut_range": float(_range(cut) / _range(_vowel_frames(unseen, usual_map))),
    }


def _merger(unseen: Corpus, tongue: list[int]) -> Plant:
    """Moves the `tongue` in the two merged vowels until their means in the unseen tasks meet halfway."""
    contrast = _contrast(_vowel_frames(unseen, lambda positions: positions), *MERGED)
    half = torch.zeros_like(contrast)
    half[tongue] = contrast[tongue] / 2
    signs = {MERGED[0]: -1, MERGED[1]: 1}
    return lambda utterance: utterance.track.positions + signs.get(_vowel(utterance), 0) * half


def _vowel_frames(corpus: Corpus, normalizer: Callable[[Tensor], Tensor]) -> dict[str, Tensor]:
    """By vowel, its frames (N, P, 2) through `normalizer`, without mistracks."""
    frames = Frames.read(corpus, corpus[0].speaker)
    output = normalizer(frames.positions)
    vowels = [_vowel(utterance) for utterance in corpus]
    spans = list(zip(frames.spans, vowels, strict=True))
    return {
        name: torch.cat([output[s.start : s.stop] for s, own in spans if own == name]) for name in sorted(set(vowels))
    }


def _contrast(frames: dict[str, Tensor], first: str, second: str) -> Tensor:
    return frames[first].nanmean(0) - frames[second].nanmean(0)


def _range(frames: dict[str, Tensor]) -> Tensor:
    positions = torch.cat(list(frames.values()))
    return (positions - positions.nanmean(0)).square().nanmean(0).sum().sqrt()


def _planted(utterance: Utterance, plant: Plant) -> Utterance:
    return replace(utterance, track=replace(utterance.track, positions=plant(utterance)))


def _vowel(utterance: Utterance) -> str:
    return (utterance.tags or {})["vowel"]
