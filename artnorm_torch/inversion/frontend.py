"""Waveforms to articulatory paths, as a front end for speech recognition."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import count
from os import PathLike
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from artnorm_torch.data.files.audio import audio_length, find_audio, read_audio, resample_audio
from artnorm_torch.data.files.disk import expanded
from artnorm_torch.errors import InputError, check_known
from artnorm_torch.features.names import named_features
from artnorm_torch.features.perturbation import PERTURBATIONS, perturb
from artnorm_torch.functional.devices import device_of
from artnorm_torch.functional.padding import checked_lengths
from artnorm_torch.inversion.clips import CLIP_FRAMES, Clip, spans
from artnorm_torch.inversion.fitting import MimicriFit
from artnorm_torch.inversion.mimicri import Mimicri

Features = Any
Recording = Tensor | str | Path | Callable[[], Tensor]

# Chosen on validation sentences; see docs/inversion-results.md.
SPEECH_OPTIONS = {"cutoff_hz": 8.0, "knee_hz": 1.5, "outlier_distance": None}


class ArticulatoryFrontend(nn.Module):
    """Acoustic `features` followed by a `mimicri`. Gradients reach the codebook and the waveform.

    An utterance gives the same path alone or in any padded batch. Freeze it with `requires_grad_(False)`.
    """

    def __init__(self, features: Features, mimicri: Mimicri) -> None:
        super().__init__()
        if abs(features.frame_rate - mimicri.frame_rate) > 1e-6:
            raise InputError(f"the features have {features.frame_rate:g} frames a second, not {mimicri.frame_rate:g}")
        self.features, self.mimicri = features, mimicri

    def arguments(self) -> dict[str, Any]:
        return {"features": self.features, "mimicri": self.mimicri}

    @property
    def sample_rate(self) -> int:
        return self.features.sample_rate

    @property
    def frame_rate(self) -> float:
        return self.features.frame_rate

    @property
    def dims(self) -> int:
        return self.mimicri.dims

    def forward(self, waveforms: Tensor, lengths: Tensor | None = None) -> tuple[Tensor, Tensor]:
        """`waveforms` (B, samples) at `sample_rate` to paths (B, T, dims), which are 0 in the padding, and lengths."""
        if waveforms.ndim != 2 or not waveforms.is_floating_point():
            raise InputError(
                f"waveforms must be floats of shape (batch, samples), not {waveforms.dtype} {tuple(waveforms.shape)}"
            )
        return self.mimicri(*self.features(waveforms, checked_lengths(waveforms, lengths)))


def fit_frontend(
    audio: Iterable[Recording] | str | Path,
    sample_rate: int,
    dims: int = 12,
    features: str | Path | Features = "mfcc",
    **options: Any,
) -> ArticulatoryFrontend:
    """Learn a front end from audio alone. Memory does not grow with the amount of audio.

    Args:
        audio: a folder, or any re-iterable of mono (samples,) tensors or of paths. Files are mixed down and resampled.
        sample_rate: of the tensors, and of the front end's input.
        features: "mfcc", a Hugging Face speech model's name or folder, or an `MFCC` or `PretrainedFeatures`.
        options: those of `prepare_frontend`.
    """
    frontend, fit = prepare_frontend(audio, sample_rate, dims, features, **options)
    fit.run()
    return frontend.eval()


def prepare_frontend(
    audio: Iterable[Recording] | str | Path,
    sample_rate: int,
    dims: int = 12,
    features: Features = "mfcc",
    layer: int | Sequence[int] | None = None,
    device: str | torch.device | None = None,
    **options: Any,
) -> tuple[ArticulatoryFrontend, MimicriFit]:
    """A front end, and the fit that will finish it. The arguments are those of `fit_frontend`.

    Args:
        layer: of a pretrained model; see `PretrainedFeatures`.
        device: where to fit. By default, where the features are: the CPU, unless they were given as a module.
        options: any of `Mimicri`'s, to replace the defaults for speech.
    """
    if isinstance(features, str | Path):
        features = named_features(features, layer, sample_rate)
    if features.sample_rate != sample_rate:
        raise InputError(f"the features take audio at {features.sample_rate} Hz, not {sample_rate}")
    options = {**SPEECH_OPTIONS, **getattr(features, "fit_defaults", {}), **options}
    frontend = ArticulatoryFrontend(features, Mimicri(dims, frame_rate=features.frame_rate, **options)).to(device)
    chosen = frontend.mimicri.options
    return frontend, MimicriFit(frontend.mimicri, AudioClips(audio, features, list(chosen.invariance), chosen.seed))


class AudioClips:
    """The clips of some recordings. A file's clip is read from disk, alone, each time that it is loaded."""

    def __init__(
        self, audio: Iterable[Recording] | str | Path, features: Features, perturbations: Sequence[str], seed: int
    ) -> None:
        if isinstance(audio, str | Path):
            audio = [audio] if expanded(audio).is_file() else find_audio(audio)
        if isinstance(audio, Iterator):
            raise InputError("audio is read more than once, so give a list or another re-iterable, not a generator")
        check_known("perturbation", perturbations, PERTURBATIONS)
        self.audio, self.features, self.perturbations, self.seed = audio, features, perturbations, seed

    def __iter__(self) -> Iterator[Clip]:
        seeds = count(self.seed << 20)
        for recording in self.audio:
            if isinstance(recording, str | PathLike):
                length, rate = audio_length(recording)
            else:
                length, rate = len(_mono(recording)), self.features.sample_rate
            hop = rate / self.features.frame_rate
            for start, stop in spans(length, round(CLIP_FRAMES * hop)):
                load = partial(self._load, recording, start, stop)
                if isinstance(recording, Tensor) and not isinstance(self.audio, Sequence):
                    load = partial(self._load, recording[start:stop].clone(), 0, None)  # so that the rest can be freed
                yield Clip(int((stop - start) / hop) + 1, partial(load, next(seeds)))

    @torch.no_grad()
    def _load(self, recording: Recording, start: int, stop: int | None, seed: int, perturbed: bool) -> Tensor:
        rate = self.features.sample_rate
        if isinstance(recording, str | PathLike):
            waveform = resample_audio(*read_audio(recording, start, stop), rate)
        else:
            waveform = _mono(recording)[start:stop].float()
        waveform = waveform.to(device_of(self.features))
        hop, generator = round(rate / self.features.frame_rate), torch.Generator().manual_seed(seed)
        waveform = nn.functional.pad(waveform, (0, -len(waveform) % hop))
        copies = [perturb(waveform, rate, hop, name, generator) for name in self.perturbations if perturbed]
        waveforms = torch.stack([waveform, *(copy for copy, _ in copies)])
        views = self.features(waveforms, torch.full((len(waveforms),), len(waveform)))[0]
        for view, (_, places) in zip(views[1:], copies, strict=True):
            view[: len(places)] = view[places.clamp(max=len(view) - 1)][: len(view)]
        return views


def _mono(recording: Any) -> Tensor:
    waveform = torch.as_tensor(recording() if callable(recording) else recording)
    if waveform.ndim != 1 or not waveform.is_floating_point():
        raise InputError(
            f"a recording must be floats of shape (samples,), not {waveform.dtype} {tuple(waveform.shape)}"
        )
    return waveform
