"""Audio files and sample rates."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from fractions import Fraction
from functools import lru_cache
from pathlib import Path

import numpy as np
import soundfile
import torch
import torchaudio
from torch import Tensor

from artnorm_torch.data.files.audio_channels import channel_weights, chosen_channel
from artnorm_torch.data.files.disk import expanded, naming, why_unreadable
from artnorm_torch.data.files.walking import walk
from artnorm_torch.errors import InputError

AUDIO_SUFFIXES = (".wav", ".flac", ".ogg", ".opus", ".mp3", ".aif", ".aiff", ".sph")
FULL_SCALES = {torch.int16: 2**15, torch.int32: 2**31}
RATE_TOLERANCE = 1e-5  # less than a recorder's own clock errs
SPARE_BYTES = 1024  # some programs count the header in with the samples
UNKNOWN_BYTES = 2**30  # a program that writes to a pipe cannot know the length, and claims a huge one
JUDGED_SECONDS = 30  # of a long file, a second at a time from all through it, to see whether its channels agree


def read_audio(
    path: str | Path, start: int = 0, stop: int | None = None, channel: int | None = None
) -> tuple[Tensor, int]:
    """A file's waveform (samples,) from sample `start` to `stop`, and its rate in Hz.

    Args:
        channel: the one to read, counted from 1. Without it, the channels must hold the same sound or be silent.
    """
    with _opened(path) as file:
        file.seek(start)
        samples = file.read(-1 if stop is None else stop - start, "float32", always_2d=True)
        if channel is not None or file.channels == 1:
            waveform = chosen_channel(samples, 1 if channel is None else channel)
        else:
            status = expanded(path).stat()
            waveform = samples @ _file_weights(expanded(path).absolute(), status.st_mtime_ns, status.st_size)
        return torch.from_numpy(waveform), file.samplerate


def one_channel(samples: Tensor, sample_rate: int, channel: int | None = None) -> Tensor:
    """The waveform (samples,) that `read_audio` would give for `samples` (samples, channels)."""
    values = samples.numpy()
    if channel is not None or values.shape[1] == 1:
        return torch.from_numpy(chosen_channel(values, 1 if channel is None else channel))
    return torch.from_numpy(values @ channel_weights(values, sample_rate))


def audio_length(path: str | Path) -> tuple[int, int]:
    """A file's number of samples and its sample rate, from its header."""
    with _opened(path) as file:
        return file.frames, file.samplerate


def list_audio(folder: str | Path) -> list[Path]:
    """The audio files in and below `folder`, sorted, with any broken link or closed folder, which fails when read."""
    paths = walk(expanded(folder)).with_suffix(AUDIO_SUFFIXES)
    if not paths:
        raise InputError(f"{folder}: holds no audio file ({', '.join(AUDIO_SUFFIXES)})")
    return paths


def find_audio(folder: str | Path) -> list[Path]:
    """The audio files in and below `folder`, for a job that needs them all: one that is out of reach is refused."""
    paths = list_audio(folder)
    for path in paths:
        if not path.is_file():
            raise InputError(why_unreadable(path))
    return paths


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


@lru_cache(maxsize=1024)
def _file_weights(path: Path, _modified: int, _size: int) -> np.ndarray:
    """The channels are judged once for a file, so that all of its segments are mixed alike."""
    with soundfile.SoundFile(path) as file:
        pieces = []
        for start in range(0, file.frames, max(file.samplerate, file.frames // JUDGED_SECONDS)):
            file.seek(start)
            pieces.append(file.read(file.samplerate, "float32"))
        return channel_weights(np.concatenate(pieces or [np.zeros((0, file.channels))]), file.samplerate)


@contextmanager
def _opened(path: str | Path) -> Iterator[soundfile.SoundFile]:
    with naming(path) as path:
        try:
            with soundfile.SoundFile(path) as file:
                _check_length(file)
                yield file
        except soundfile.SoundFileError as error:
            raise InputError(str(error)) from error


def _check_length(file: soundfile.SoundFile) -> None:
    """libsndfile reads what there is of a file that was cut short, and says so only in its log."""
    sizes = re.search(r"(?:data|SSND) : (\d+) \(should be (\d+)\)", file.extra_info)
    if sizes:
        claimed, held = map(int, sizes.groups())
        if held + SPARE_BYTES < claimed < UNKNOWN_BYTES:
            raise InputError(f"it is cut short: its header claims {claimed} bytes of audio, but it holds {held}")
