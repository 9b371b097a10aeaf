"""Audio as clips to fit on: cut, read, perturbed, and passed through any feature module."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import count
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from artnorm_torch.data.files.audio import audio_length, find_audio, read_audio, resample_audio
from artnorm_torch.data.files.disk import expanded
from artnorm_torch.errors import InputError, check_known
from artnorm_torch.features.perturbation import PERTURBATIONS, perturb
from artnorm_torch.functional.devices import device_of, widened
from artnorm_torch.inversion.clips import CLIP_FRAMES, Clip, spans

Recording = Tensor | str | Path | Callable[[], Tensor]  # samples, a file, or a call that returns samples
Audio = Iterable[Recording] | str | Path  # or a folder of files


class Sound(NamedTuple):
    """A clip's `waveforms` (V, samples): its own, then perturbed copies. `places` give each frame's index in a copy."""

    waveforms: Tensor
    places: list[Tensor]


@dataclass(frozen=True)
class SoundReader:
    """Reads clips at `sample_rate`, in whole frames of `hop` samples. It holds no model, so a worker can have it."""

    sample_rate: int
    hop: int
    perturbations: Sequence[str]

    def __call__(self, recording: Recording, start: int, stop: int | None, seed: int, perturbed: bool) -> Sound:
        if isinstance(recording, str | PathLike):
            waveform = resample_audio(*read_audio(recording, start, stop), self.sample_rate)
        else:
            waveform = _samples(recording)[start:stop].detach().float()
        waveform = nn.functional.pad(waveform, (0, -len(waveform) % self.hop))
        generator = torch.Generator().manual_seed(seed)
        names = self.perturbations if perturbed else ()
        copies = [perturb(waveform, self.sample_rate, self.hop, name, generator) for name in names]
        return Sound(torch.stack([waveform, *(copy for copy, _ in copies)]), [places for _, places in copies])


class AudioClips:
    """The clips of some recordings, for `features`. A file's clip is read from disk, alone, each time it is needed."""

    def __init__(self, audio: Audio, features: Any, perturbations: Sequence[str], seed: int) -> None:
        check_known("perturbation", perturbations, PERTURBATIONS)
        self.recordings = list_recordings(audio)
        self.features = features
        hop = round(features.sample_rate / features.frame_rate)
        self.reader = SoundReader(features.sample_rate, hop, perturbations)
        self.seed = seed

    def __iter__(self) -> Iterator[Clip]:
        seeds = count(self.seed << 20)
        for recording in self.recordings:
            if isinstance(recording, str | PathLike):
                length, rate = audio_length(recording)
            else:
                length = len(_samples(recording))
                rate = self.features.sample_rate
            hop = rate / self.features.frame_rate
            for start, stop in spans(length, round(CLIP_FRAMES * hop)):
                read = partial(self.reader, recording, start, stop)
                if isinstance(recording, Tensor) and not isinstance(self.recordings, Sequence):
                    read = partial(self.reader, recording[start:stop].clone(), 0, None)  # so that the rest can be freed
                yield Clip(
                    int((stop - start) / hop) + 1, partial(read, next(seeds)), isinstance(recording, str | PathLike)
                )

    @torch.no_grad()
    def encode(self, sounds: Sequence[Sound]) -> list[Tensor]:
        """Each sound's features (V, T, D), with the copies' frames put back in the original's order."""
        device = device_of(self.features)
        rows = [waveform.to(device) for sound in sounds for waveform in sound.waveforms]
        lengths = torch.tensor([len(row) for row in rows])
        output = self.features(nn.utils.rnn.pad_sequence(rows, batch_first=True), lengths.to(device))
        if not isinstance(output, tuple | list) or len(output) != 2 or output[0].ndim != 3:
            raise InputError("a feature module must return features (batch, frames, dims) and their lengths")
        features, frame_counts = output
        frames = iter(row[:length] for row, length in zip(widened(features), frame_counts.tolist(), strict=True))

        encoded = []
        for sound in sounds:
            original = next(frames)
            steps = torch.arange(len(original))
            places = [own.cpu()[steps.clamp(max=len(own) - 1)].clamp(max=len(original) - 1) for own in sound.places]
            encoded.append(torch.stack([original, *(next(frames)[own] for own in places)]))
        return encoded


def list_recordings(audio: Audio) -> Iterable[Recording]:
    """The recordings of a folder or a file; anything else that can be read more than once, as it is."""
    if isinstance(audio, str | Path):
        return [audio] if expanded(audio).is_file() else find_audio(audio)
    if isinstance(audio, Iterator):
        raise InputError("audio is read more than once, so give a list or another re-iterable, not a generator")
    if getattr(audio, "ndim", 2) == 1 or getattr(audio, "shape", (0, 0))[-1] in (1, 2):
        shape = tuple(audio.shape)  # type: ignore[attr-defined]
        raise InputError(f"audio of shape {shape} is one recording; give a list of mono recordings, each (samples,)")
    return audio


def _samples(recording: Any) -> Tensor:
    waveform = torch.as_tensor(recording() if callable(recording) else recording)
    if waveform.ndim != 1 or not waveform.is_floating_point():
        raise InputError(
            f"a recording must be floats of shape (samples,), not {waveform.dtype} {tuple(waveform.shape)}"
        )
    return waveform
