"""Acoustic features of padded batches. Frame `i` is centred on time `i / frame_rate`."""

from typing import Any

import torch
import torchaudio
from torch import Tensor, nn

WINDOW_SECONDS = 0.025


class MFCC(nn.Module):
    """Mel-frequency cepstra, c0 first. An utterance gives the same frames alone or in any padded batch."""

    def __init__(
        self, sample_rate: int = 16000, frame_rate: float = 100.0, coefficients: int = 13, mels: int = 40
    ) -> None:
        super().__init__()
        self.sample_rate, self.coefficients, self.mels = sample_rate, coefficients, mels
        self.hop = round(sample_rate / frame_rate)
        self.frame_rate = sample_rate / self.hop
        window = round(WINDOW_SECONDS * sample_rate)
        spectrogram = {
            "n_fft": 2 ** (window - 1).bit_length(),
            "win_length": window,
            "hop_length": self.hop,
            "n_mels": mels,
            "pad_mode": "constant",
        }
        self.transform = torchaudio.transforms.MFCC(sample_rate, coefficients, log_mels=True, melkwargs=spectrogram)

    def arguments(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in ("sample_rate", "frame_rate", "coefficients", "mels")}

    def forward(self, waveforms: Tensor, lengths: Tensor) -> tuple[Tensor, Tensor]:
        """`waveforms` (B, samples) and their lengths to features (B, T, coefficients) and their lengths."""
        inside = torch.arange(waveforms.shape[1], device=waveforms.device) < lengths.to(waveforms.device)[:, None]
        return self.transform(torch.where(inside, waveforms, 0)).mT, lengths // self.hop + 1
