"""Frames of audio features, or of estimates, beside the positions that were measured at the same times."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor

from artnorm_torch.data.corpus import Utterance
from artnorm_torch.data.markers import articulators
from artnorm_torch.errors import InputError
from artnorm_torch.functional.devices import device_of, widened
from artnorm_torch.functional.gaps import fill_gaps
from artnorm_torch.functional.metrics import covariance

LEAST_FRAMES = 8


class Example(NamedTuple):
    """One utterance's frames: some `inputs` (T, D), and the `positions` (T, 2P) measured then, NaN where missing."""

    inputs: Tensor
    positions: Tensor

    def mapped(self, function: Callable[[Tensor], Tensor]) -> "Example":
        """With `function` applied to the inputs, as to a batch of one."""
        return Example(function(self.inputs[None])[0], self.positions)

    def measured(self, offset_weight: float = 1.0) -> "Example":
        """The frames that have both, with the utterance's mean scaled by `offset_weight` on both sides."""
        kept = self.inputs.isfinite().all(1) & self.positions.isfinite().any(1)
        return Example(*(side[kept] - (1 - offset_weight) * side[kept].nanmean(0) for side in self))


@torch.no_grad()
def examples_of(features: Any, utterances: Iterable[Utterance], markers: Sequence[str]) -> list[Example]:
    """Each utterance's `features` (a module such as `MFCC`) beside its `markers`."""
    device = device_of(features)
    examples = []
    for utterance in utterances:
        waveform = utterance.audio_at(features.sample_rate).to(device)
        frames = widened(features(waveform[None], torch.tensor([len(waveform)]))[0][0])
        positions = utterance.track.select(markers).at(torch.arange(len(frames)).double() / features.frame_rate)
        examples.append(Example(frames, positions.flatten(1).to(frames)))
    return examples


def measured_markers(utterances: Iterable[Utterance]) -> tuple[str, ...]:
    """The articulators that every utterance names and some have measured, in the first one's order."""
    names = []
    measured = set()
    for track in (utterance.track for utterance in utterances):
        names.append(track.markers)
        present = track.positions.isfinite().all(2).any(0).tolist()
        measured |= {name for name, there in zip(track.markers, present, strict=True) if there}
    markers = articulators(name for name in names[0] if name in measured.intersection(*names)) if names else ()
    if not markers:
        raise InputError("there are no utterances, or they share no measured marker")
    return markers


def joined(examples: Iterable[Example], offset_weight: float) -> Example:
    """All measured frames in one float64 example, centred. Missing markers take their expected positions."""
    inputs, positions = (side.double() for side in pooled(examples, offset_weight))
    if len(inputs) < LEAST_FRAMES:
        raise InputError(f"the tracks and the audio overlap in only {len(inputs)} frames")
    return Example(inputs - inputs.mean(0), fill_gaps(positions - positions.nanmean(0), covariance(positions)))


def pooled(examples: Iterable[Example], offset_weight: float = 0.0) -> Example:
    """All measured frames end to end. By default each utterance's mean is removed, as it is for every r."""
    return Example(*map(torch.cat, zip(*(example.measured(offset_weight) for example in examples), strict=True)))
