"""A front end as the input layer of a recognizer, which every adapter wraps."""

from copy import deepcopy
from os import PathLike
from pathlib import Path

import torch
from torch import Tensor, nn

from artnorm_torch.data.files.audio import resample_audio
from artnorm_torch.errors import InputError
from artnorm_torch.features.spectra import LogMels
from artnorm_torch.functional.devices import device_of, fitting, full_precision
from artnorm_torch.functional.padding import checked_waveforms, frames_at, inside
from artnorm_torch.inversion.frontend import ArticulatoryFrontend
from artnorm_torch.inversion.tracker import MarkerTracker
from artnorm_torch.storage import load

FrontendSource = ArticulatoryFrontend | MarkerTracker | str | Path
MAX_FILTERBANKS = 256
MIN_VARIANCE = 1e-5


class AsrFeatures(nn.Module):
    """A front end's paths, after log-mel filterbanks if those are wanted. Frame `i` is centred on `i / frame_rate`.

    It follows the convention of torchaudio's models. An utterance gives the same frames alone or in any padded batch.

    Args:
        frontend: a front end, a tracker whose front end is to be used, or the file of either.
        filterbanks: how many log-mel channels come before the paths.
        sample_rate: of the input, which is resampled for the front end. By default the front end's own.
        frame_rate: of the output, to which the paths are interpolated. By default the front end's own.
        normalize: give each channel of each utterance zero mean and unit variance.
        freeze: use a copy of the front end that takes no gradients, and moves to its input's device. By default it
            trains with the recognizer.

    Example:
        >>> features = AsrFeatures(an.fit_frontend([torch.randn(8000)], 16000, dims=4), filterbanks=40)
        >>> features(torch.randn(2, 16000))[0].shape
        torch.Size([2, 101, 44])
    """

    def __init__(
        self,
        frontend: FrontendSource,
        filterbanks: int = 0,
        sample_rate: int | None = None,
        frame_rate: float | None = None,
        normalize: bool = False,
        freeze: bool = False,
    ) -> None:
        super().__init__()
        if type(filterbanks) is not int or not 0 <= filterbanks <= MAX_FILTERBANKS:
            raise InputError(f"filterbanks is a number of channels from 0 to {MAX_FILTERBANKS}, not {filterbanks!r}")
        if frame_rate is not None and not (type(frame_rate) in (int, float) and 1 <= frame_rate <= 1000):
            raise InputError(f"frame_rate is a number of frames a second from 1 to 1000, not {frame_rate!r}")
        if not isinstance(normalize, bool):
            raise InputError(f"normalize is true or false, not {normalize!r}")
        frontend = open_frontend(frontend)
        self.frontend = deepcopy(frontend).requires_grad_(False) if freeze else frontend
        self.frozen = freeze
        fitted_rate = self.frontend.sample_rate
        self.sample_rate = sample_rate or fitted_rate
        self.frame_rate = fitted_rate / round(fitted_rate / frame_rate) if frame_rate else self.frontend.frame_rate
        self.dims = filterbanks + self.frontend.dims
        self.filterbanks = filterbanks
        self.normalize = normalize
        device = device_of(self.frontend)
        self.log_mels = LogMels(fitted_rate, self.frame_rate, filterbanks).to(device) if filterbanks else None

    def forward(self, waveforms: Tensor, lengths: Tensor | None = None) -> tuple[Tensor, Tensor]:
        """`waveforms` (B, samples) to features (B, T, dims), which are 0 in the padding, and their lengths."""
        lengths = checked_waveforms(waveforms, lengths)
        if self.frozen and waveforms.device != device_of(self):  # recipes move only what they train
            with fitting():
                self.to(waveforms.device)
        rate = self.frontend.sample_rate
        if self.sample_rate != rate:
            with full_precision(waveforms):
                waveforms = resample_audio(waveforms * inside(waveforms, lengths), self.sample_rate, rate)
            lengths = (-(-lengths.long() * rate // self.sample_rate)).clamp(max=waveforms.shape[1])
        features, frames = self.frontend(waveforms, lengths)
        if self.log_mels or self.frame_rate != self.frontend.frame_rate:
            hop = round(rate / self.frame_rate)
            step = self.frontend.frame_rate / self.frame_rate
            features = _interpolated(features, frames, step, waveforms.shape[1] // hop + 1)
            frames = lengths // hop + 1
        if self.log_mels:
            features = torch.cat([self.log_mels(waveforms, lengths)[0], features], -1)
        within = inside(features, frames)[..., None]
        return _normalized(features, within) if self.normalize else features * within, frames

    @torch.no_grad()
    def extract(self, waveforms: list[Tensor]) -> list[Tensor]:
        """Each of the `waveforms` (samples,) as features (T, dims) on the CPU. They run as one batch."""
        batch = nn.utils.rnn.pad_sequence(waveforms, batch_first=True).to(device_of(self.frontend))
        features, lengths = self(batch, torch.tensor([len(waveform) for waveform in waveforms]))
        return [row[:length] for row, length in zip(features.float().cpu(), lengths.tolist(), strict=True)]


def open_model(source: FrontendSource) -> ArticulatoryFrontend | MarkerTracker:
    """`source`, or what its file holds, which must be a front end or a tracker."""
    model = load(source) if isinstance(source, str | PathLike) else source
    if not isinstance(model, ArticulatoryFrontend | MarkerTracker):
        holder = "this is" if model is source else f"{source}: it holds"
        raise InputError(f"{holder} a {type(model).__name__}, not a front end or a tracker")
    return model


def open_frontend(source: FrontendSource) -> ArticulatoryFrontend:
    """The front end that `source` is or holds."""
    model = open_model(source)
    return model.frontend if isinstance(model, MarkerTracker) else model


def _interpolated(paths: Tensor, lengths: Tensor, step: float, count: int) -> Tensor:
    """`paths` (B, T, d) at `count` places that are `step` frames apart. Each is held at its end."""
    places = step * torch.arange(count, dtype=torch.float64, device=paths.device)
    before, after = (frames_at(paths, lengths, places.long() + ahead) for ahead in (0, 1))
    return before.lerp(after, places.frac().to(paths.dtype)[:, None])


def _normalized(features: Tensor, within: Tensor) -> Tensor:
    count = within.sum(1, keepdim=True)
    centred = (features - (features * within).sum(1, keepdim=True) / count) * within
    return centred * (centred.square().sum(1, keepdim=True) / count + MIN_VARIANCE).rsqrt()
