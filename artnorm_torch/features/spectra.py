"""Acoustic features of padded batches. Frame `i` is centred on time `i / frame_rate`."""

from typing import Any, ClassVar

import torch
import torchaudio
from torch import Tensor, nn

from artnorm_torch.errors import InputError
from artnorm_torch.functional.devices import full_precision, widened
from artnorm_torch.functional.padding import in_pieces, inside

WINDOW_SECONDS = 0.025
POWER_FLOOR = 1e-6
SHARE_FLOOR = 1e-5  # of a frame's power, where bands are measured against that
LEAST_POWER = 1e-20
FRAMES_AT_ONCE = 1000


def power_spectra(waveforms: Tensor, window: Tensor, hop: int) -> Tensor:
    """The power spectra (B, T, bins) of `waveforms` (B, samples), under a `window` that moves by `hop` samples."""
    frames = waveforms.unfold(1, len(window), hop) * window
    if frames.shape[0] == 0:  # the FFT refuses an empty batch
        return frames[..., : len(window) // 2 + 1]
    squares = torch.view_as_real(torch.fft.rfft(frames)).square()
    return squares[..., 0] + squares[..., 1]


class LogMels(nn.Module):
    """Log-mel energies. An utterance gives the same frames alone or in any padded batch.

    The mel filters reach `top_hz`, or the Nyquist frequency if that is lower or `top_hz` is None.
    """

    window_seconds = WINDOW_SECONDS  # a frame hears no more than this, so these features can stream
    filters: Tensor

    def __init__(self, sample_rate: int, frame_rate: float, mels: int, top_hz: float | None = None) -> None:
        super().__init__()
        if not 0 < frame_rate <= sample_rate:
            raise InputError(f"cannot take {frame_rate} frames a second from audio with sample_rate={sample_rate}")
        self.sample_rate = sample_rate
        self.mels = mels
        self.top_hz = top_hz
        self.hop = round(sample_rate / frame_rate)
        self.frame_rate = sample_rate / self.hop
        self.window_length = round(WINDOW_SECONDS * sample_rate)
        self.span = 2 ** (self.window_length - 1).bit_length()
        top = min(top_hz or sample_rate, sample_rate // 2)
        # The parts of torchaudio's MelSpectrogram, whose own forward torch.compile cannot trace whole.
        filters = torchaudio.functional.melscale_fbanks(self.span // 2 + 1, 0, top, mels, sample_rate)
        self.register_buffer("filters", filters, persistent=False)

    def forward(self, waveforms: Tensor, lengths: Tensor) -> tuple[Tensor, Tensor]:
        """`waveforms` (B, samples) and their lengths to features (B, T, D) and their lengths."""
        waveforms = torch.where(inside(waveforms, lengths), waveforms, 0).to(widened(self.filters).dtype)
        waveforms = nn.functional.pad(waveforms, (self.span // 2, self.span // 2))
        with full_precision(waveforms):
            features = in_pieces(self._frames, waveforms, FRAMES_AT_ONCE * self.hop, self.span - 1)
        return features.to(self.filters.dtype), lengths // self.hop + 1

    def _frames(self, waveforms: Tensor) -> Tensor:
        window = torch.hann_window(self.window_length, device=waveforms.device)
        before = (self.span - self.window_length) // 2
        window = nn.functional.pad(window, (before, self.span - self.window_length - before))
        return self._compressed(power_spectra(waveforms, window, self.hop) @ widened(self.filters))

    def _compressed(self, power: Tensor) -> Tensor:
        return (power + POWER_FLOOR).log()


class MFCC(LogMels):
    """Mel-frequency cepstra, c0 first. With the defaults they are those of torchaudio's `MFCC(log_mels=True)`.

    Args:
        sample_rate: of the waveforms, in Hz.
        frame_rate: frames a second.
        coefficients: how many cepstra a frame has.
        mels: how many mel bands they summarize.
        top_hz: where the bands end, if below the Nyquist frequency.
        relative: measure each band against its own frame's power, so that the recording's level does not matter.
            By default a front end that is fitted on them does so, and the module on its own does not.

    Example:
        >>> MFCC(relative=True)(torch.randn(1, 16000), torch.tensor([16000]))[0].shape
        torch.Size([1, 101, 13])
    """

    # What `fit_frontend` takes by default. Chosen on validation sentences; see docs/inversion-results.md.
    fit_defaults: ClassVar[dict[str, Any]] = {
        "kind": "soft",
        "softness": 1.0,
        "scaling": "shared",
        "ridge": 0.03,
        "invariance": {"pitch": 1.5, "loudness": 1.0},
    }

    cosines: Tensor

    def __init__(
        self,
        sample_rate: int = 16000,
        frame_rate: float = 100.0,
        coefficients: int = 13,
        mels: int = 40,
        top_hz: float | None = None,
        relative: bool | None = None,
    ) -> None:
        super().__init__(sample_rate, frame_rate, mels, top_hz)
        self.coefficients = coefficients
        self.relative = relative
        self.register_buffer("cosines", torchaudio.functional.create_dct(coefficients, mels, "ortho"), persistent=False)

    def arguments(self) -> dict[str, Any]:
        saved = {name: getattr(self, name) for name in ("sample_rate", "frame_rate", "coefficients", "mels", "top_hz")}
        return saved | {"relative": True} if self.relative else saved

    def _compressed(self, power: Tensor) -> Tensor:
        if not self.relative:
            return super()._compressed(power)
        power = power + LEAST_POWER  # so digital silence has a flat spectrum, as faint noise does
        return (power / power.sum(-1, keepdim=True) + SHARE_FLOOR).log()

    def _frames(self, waveforms: Tensor) -> Tensor:
        return super()._frames(waveforms) @ widened(self.cosines)
