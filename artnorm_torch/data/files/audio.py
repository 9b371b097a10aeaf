"""Audio files and sample rates."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from fractions import Fraction
from pathlib import Path

import soundfile
import torch
import torchaudio
from torch import Tensor

from artnorm_torch.data.files.disk import expanded, files_under, reading
from artnorm_torch.errors import InputError

AUDIO_SUFFIXES = (".wav", ".flac", ".ogg", ".opus", ".mp3", ".aif", ".aiff", ".sph")
FULL_SCALES = {torch.int16: 2**15, torch.int32: 2**31}
RATE_TOLERANCE = 1e-5  # less than a recorder's own clock errs
SPARE_BYTES = 1024  # some programs count the header in with the samples
UNKNOWN_BYTES = 2**30  # a program that writes to a pipe cannot know the length, and claims a huge one


def read_audio(path: str | Path, start: int = 0, stop: int | None = None) -> tuple[Tensor, int]:
    """A file's waveform (samples,) from sample `start` to `stop`, with its channels averaged, and its rate in Hz."""
    with _opened(path) as file:
        file.seek(start)
        samples = file.read(-1 if stop is None else stop - start, "float32", always_2d=True)
        return torch.from_numpy(samples).mean(1), file.samplerate


def audio_length(path: str | Path) -> tuple[int, int]:
    """A file's number of samples and its sample rate, from its header."""
    with _opened(path) as file:
        return file.frames, file.samplerate


def find_audio(folder: str | Path) -> list[Path]:
    """The audio files in and below `folder`, sorted, without hidden ones."""
    paths = [path for path in files_under(expanded(folder)) if path.suffix.lower() in AUDIO_SUFFIXES and path.is_file()]
    if not paths:
        raise InputError(f"{folder}: holds no audio file ({', '.join(AUDIO_SUFFIXES)})")
    return sorted(paths)


def as_floats(samples: Tensor) -> Tensor:
    """`samples` in float32. Integers of 16 or 32 bits are scaled to ±1, as they are when read from a file."""
    return samples / FULL_SCALES[samples.dtype] if samples.dtype in FULL_SCALES else samples.float()


def resample_audio(waveform: Tensor, sample_rate: int, new_rate: int) -> Tensor:
    """`waveform` (..., samples) at `new_rate` Hz."""
    if sample_rate == new_rate:
        return waveform
    # torchaudio's filter has as many taps as the product of the ratio's two terms: gigabytes for XRMB's 21,739 Hz.
    exact = Fraction(new_rate) / Fraction(sample_rate)
    ratios = (exact.limit_denominator(2**bits) for bits in range(10, 32))
    ratio = next(ratio for ratio in ratios if abs(ratio / exact - 1) < RATE_TOLERANCE)
    resampled = torchaudio.functional.resample(waveform, ratio.denominator, ratio.numerator)
    length = -(-waveform.shape[-1] * exact.numerator // exact.denominator)
    return torch.nn.functional.pad(resampled, (0, length - resampled.shape[-1]))


@contextmanager
def _opened(path: str | Path) -> Iterator[soundfile.SoundFile]:
    """libsndfile reads what there is of a file that was cut short, and says so only in its log."""
    with reading(path) as path, soundfile.SoundFile(path) as file:
        if sizes := re.search(r"(?:data|SSND) : (\d+) \(should be (\d+)\)", file.extra_info):
            claimed, held = map(int, sizes.groups())
            if held + SPARE_BYTES < claimed < UNKNOWN_BYTES:
                raise InputError(f"it is cut short: its header claims {claimed} bytes of audio, but it holds {held}")
        yield file
