"""Waveforms to articulatory paths, as a front end for speech recognition."""

from collections.abc import Sequence
from copy import deepcopy
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from artnorm_torch.errors import InputError
from artnorm_torch.features.names import named_features
from artnorm_torch.features.spectra import MFCC
from artnorm_torch.functional.devices import device_of, fitting
from artnorm_torch.functional.padding import checked_waveforms
from artnorm_torch.inversion.audio_clips import Audio, AudioClips
from artnorm_torch.inversion.fitting import MimicriFit
from artnorm_torch.inversion.mimicri import Mimicri
from artnorm_torch.inversion.options import SPEECH_OPTIONS
from artnorm_torch.inversion.readout import Readout


class ArticulatoryFrontend(nn.Module):
    """Turns audio into paths: a few smooth dimensions that follow the articulators.

    `fit_frontend` makes one, and `distill` a small copy of one, called its student. An utterance gives the same path
    alone or in any padded batch. Gradients reach the weights and the waveform; `requires_grad_(False)` freezes it.

    Args:
        features: a feature module, which has `sample_rate`, `frame_rate` and `forward(waveforms, lengths)`.
        mimicri: maps those features to paths. In a student it is a `Readout`, which does not smooth.

    Example:
        >>> frontend = an.fit_frontend([torch.randn(8000)], sample_rate=16000, dims=4)
        >>> paths, lengths = frontend(torch.randn(2, 16000), torch.tensor([16000, 8000]))
        >>> paths.shape, lengths.tolist()
        (torch.Size([2, 101, 4]), [101, 51])
    """

    def __init__(self, features: nn.Module, mimicri: Mimicri | Readout) -> None:
        super().__init__()
        self.features: Any = features
        self.mimicri: Any = mimicri
        if abs(self.frame_rate - mimicri.frame_rate) > 1e-6:
            raise InputError(f"the features have {self.frame_rate:g} frames a second, not {mimicri.frame_rate:g}")

    def arguments(self) -> dict[str, Any]:
        return {"features": self.features, "mimicri": self.mimicri}

    @property
    def sample_rate(self) -> int:
        """Of the audio that it takes, in Hz."""
        return self.features.sample_rate

    @property
    def frame_rate(self) -> float:
        """Frames a second. Frame `i` is centred on time `i / frame_rate`."""
        return self.features.frame_rate

    @property
    def dims(self) -> int:
        """How many numbers a frame has."""
        return self.mimicri.dims

    @property
    def look_ahead(self) -> float | None:
        """How many seconds of audio after a frame a student hears. None for a front end that smooths its paths."""
        return self.features.look_ahead if isinstance(self.mimicri, Readout) else None

    def forward(self, waveforms: Tensor, lengths: Tensor | None = None) -> tuple[Tensor, Tensor]:
        """Find the paths of a padded batch.

        Args:
            waveforms: (B, samples) at `sample_rate`.
            lengths: (B,) in samples, if they are padded.

        Returns:
            The paths (B, T, dims), which are 0 in the padding, and their lengths (B,).
        """
        return self.mimicri(*self.features(waveforms, checked_waveforms(waveforms, lengths)))


@fitting()
def fit_frontend(
    audio: Audio, sample_rate: int, dims: int = 12, features: str | Path | nn.Module = "mfcc", **options: Any
) -> ArticulatoryFrontend:
    """Learn a front end from audio alone. Memory does not grow with the amount of audio.

    Args:
        audio: a folder, or any re-iterable of mono (samples,) tensors or of paths. Files are resampled.
        sample_rate: of the tensors, and of the front end's input, in Hz.
        dims: how many dimensions the paths have.
        features: "mfcc", a Hugging Face speech model's name or folder, or any feature module. Such a module has
            `sample_rate`, `frame_rate`, and `forward(waveforms, lengths)` that returns features (B, T, D) and their
            lengths. It may have `fit_defaults`, a dictionary of the options that suit it.
        options: `layer`, of a pretrained model; `device`, where to fit; and any of `Mimicri`'s.

    Returns:
        The front end, in eval mode.

    Example:
        >>> audio = [utterance.waveform for utterance in an.load_corpus("simulated", speakers=1, sentences=2)]
        >>> frontend = an.fit_frontend(audio, sample_rate=16000)
        >>> frontend.dims, frontend.frame_rate
        (12, 100.0)
    """
    frontend, fit = prepare_frontend(audio, sample_rate, dims, features, **options)
    fit.run()
    return frontend.eval()


@fitting()
def prepare_frontend(
    audio: Audio,
    sample_rate: int,
    dims: int = 12,
    features: str | Path | nn.Module = "mfcc",
    layer: int | Sequence[int] | None = None,
    device: str | torch.device | None = None,
    held_out: Audio = (),
    **options: Any,
) -> tuple[ArticulatoryFrontend, MimicriFit]:
    """A front end, and the fit that will finish it. The arguments are those of `fit_frontend`.

    Args:
        device: by default, where the features are: the CPU, unless they were given as a module.
        held_out: audio on which gradient steps are validated.
    """
    module: Any = named_features(features, layer, sample_rate) if isinstance(features, str | Path) else features
    if not (isinstance(module, nn.Module) and hasattr(module, "sample_rate") and hasattr(module, "frame_rate")):
        raise InputError(f"features must be a name, or a module with sample_rate and frame_rate, not {features!r}")
    if isinstance(module, MFCC) and module.relative is None:
        module = deepcopy(module)  # the caller's own stays as it is
        module.relative = True
    module = module.eval()
    if module.sample_rate != sample_rate:
        raise InputError(f"the features take audio at {module.sample_rate} Hz, not {sample_rate}")

    options = SPEECH_OPTIONS | getattr(module, "fit_defaults", {}) | options
    mimicri = Mimicri(dims, frame_rate=module.frame_rate, **options)
    frontend = ArticulatoryFrontend(module, mimicri).to(device or device_of(module))
    training, validation = (
        AudioClips(part, module, list(mimicri.options.invariance), mimicri.options.seed) for part in (audio, held_out)
    )
    return frontend, MimicriFit(mimicri, training, training.encode, validation)
