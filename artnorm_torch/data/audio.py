"""Audio files and sample rates."""

from pathlib import Path

import soundfile
import torch
import torchaudio
from torch import Tensor

from artnorm_torch.data.files import reading

AUDIO_SUFFIXES = (".wav", ".flac", ".ogg", ".opus", ".mp3", ".aif", ".aiff", ".sph")


def read_audio(path: str | Path, start: int = 0, stop: int | None = None) -> tuple[Tensor, int]:
    """A file's waveform (samples,) from sample `start` to `stop`, with its channels averaged, and its rate in Hz."""
    with reading(path) as path:
        samples, sample_rate = soundfile.read(path, start=start, stop=stop, dtype="float32", always_2d=True)
    return torch.from_numpy(samples).mean(1), sample_rate


def resample_audio(waveform: Tensor, sample_rate: int, new_rate: int) -> Tensor:
    """`waveform` (..., samples) at `new_rate` Hz."""
    return torchaudio.functional.resample(waveform, sample_rate, new_rate)


def audio_length(path: str | Path) -> tuple[int, int]:
    """A file's number of samples and its sample rate, from its header."""
    with reading(path) as path:
        header = soundfile.info(path)
    return header.frames, header.samplerate


def find_audio(folder: str | Path) -> list[Path]:
    """The audio files in and below `folder`, sorted, without hidden ones."""
    folder = Path(folder)
    if not folder.is_dir():
        raise FileNotFoundError(f"{folder}: no such folder")
    paths = [
        path
        for path in sorted(folder.rglob("*"))
        if path.suffix.lower() in AUDIO_SUFFIXES
        and path.is_file()
        and not any(part.startswith(".") for part in path.relative_to(folder).parts)
    ]
    if not paths:
        raise ValueError(f"{folder}: holds no audio file ({', '.join(AUDIO_SUFFIXES)})")
    return paths
