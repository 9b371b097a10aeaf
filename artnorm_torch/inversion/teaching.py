"""The teacher's one pass over the audio, which leaves its paths on disk beside the student's mel powers."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from artnorm_torch.data.corpora.audio_lists import Segment, list_segments
from artnorm_torch.errors import InputError
from artnorm_torch.features.encoder import MelPowers
from artnorm_torch.functional.devices import device_of
from artnorm_torch.functional.padding import batches
from artnorm_torch.inversion.audio_clips import Audio, AudioClips, list_recordings
from artnorm_torch.inversion.frontend import ArticulatoryFrontend

PART_SECONDS = 20  # longer files and segments are read in parts
BATCH_SECONDS = 40
Sources = Audio | Iterable[Segment]


class Pieces:
    """Some `audio` as checked waveforms (samples,) at `frontend`'s rate, each short enough to hold in memory.

    Args:
        channel: the one to read of a folder's, a file's or a manifest's recordings, counted from 1.
    """

    def __init__(self, audio: Sources, frontend: ArticulatoryFrontend, channel: int | None = None) -> None:
        self.frontend = frontend
        given: Any = audio
        self.source = (
            list_segments(Path(given), channel) if isinstance(given, str | PathLike) else list_recordings(given)
        )

    def __iter__(self) -> Iterator[Tensor]:
        for number, recording in enumerate(self.source, 1):
            parts: list[Any] = [recording]
            if isinstance(recording, Segment):
                parts = [partial(part.read, self.frontend.sample_rate) for part in _parts(recording)]
            for clip in AudioClips(parts, self.frontend, (), 0):
                waveform = clip.read(False).waveforms[0]
                if not waveform.isfinite().all():
                    name = recording if isinstance(recording, str | PathLike) else f"recording {number}"
                    raise InputError(f"{name}: its samples are not all finite numbers")
                yield waveform


@torch.no_grad()
def taught_frames(teacher: ArticulatoryFrontend, powers: MelPowers, waveforms: Iterable[Tensor]) -> Iterator[Tensor]:
    """For each of the `waveforms`, its mel powers and then the teacher's path, side by side (T, D)."""
    device = device_of(teacher)
    for batch in batches(waveforms, len, BATCH_SECONDS * teacher.sample_rate):
        lengths = torch.tensor([len(waveform) for waveform in batch])
        paths, counts = teacher(nn.utils.rnn.pad_sequence(batch, batch_first=True).to(device), lengths)
        for waveform, path, count in zip(batch, paths.cpu(), counts.tolist(), strict=True):
            frames = levelled_powers(powers, waveform)[:count]
            if not path.isfinite().all():
                raise InputError("the teacher's paths are not all finite numbers")
            yield torch.cat([frames, path[: len(frames)]], 1)


@torch.no_grad()
def levelled_powers(powers: MelPowers, waveform: Tensor) -> Tensor:
    """The mel powers (T, D) of a `waveform` (samples,) on the CPU, with a mean of 1, so that any two can be mixed."""
    waveform = waveform / waveform.abs().max().clamp(min=1e-20)
    frames = powers(waveform[None], torch.tensor([len(waveform)]))[0][0]
    return frames / frames.mean().clamp(min=1e-20)


def _parts(segment: Segment) -> list[Segment]:
    seconds = segment.seconds()
    count = math.ceil(seconds / PART_SECONDS)
    starts = [segment.start + seconds * part / count for part in range(count)]
    return [replace(segment, start=start, end=start + seconds / count) for start in starts]
