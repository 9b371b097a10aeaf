"""Audio files and sample rates."""

from pathlib import Path

import soundfile
import torch
import torchaudio
from torch import Tensor

from artnorm_torch.data.files import reading


def read_audio(path: str | Path) -> tuple[Tensor, int]:
    """A file's waveform (samples,), with its channels averaged, and its sample rate in Hz."""
    with reading(path) as path:
        samples, sample_rate = soundfile.read(path, dtype="float32", always_2d=True)
    return torch.from_numpy(samples).mean(1), sample_rate


def resample_audio(waveform: Tensor, sample_rate: int, new_rate: int) -> Tensor:
    """`waveform` (..., samples) at `new_rate` Hz."""
    return torchaudio.functional.resample(waveform, sample_rate, new_rate)
