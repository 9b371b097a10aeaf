"""Noises for waveforms: the kind that recognizers train in, and simulated ones of other kinds to test them in.

Each kind takes a length in samples, a sample rate and a generator, and returns a waveform (length,) at any level.
"""

import math
from collections.abc import Callable

import torch
from torch import Tensor

from artnorm_torch.features.chance import Chance
from artnorm_torch.features.encoder import MELS

Noise = Callable[[int, int, torch.Generator], Tensor]


def mixed(speech: Tensor, noise: Tensor, decibels: float) -> Tensor:
    """`speech` (samples,) with `noise` added, whose mean power is so many `decibels` below the speech's."""
    return speech + noise * speech.norm() / noise.norm().clamp(min=1e-10) * 10 ** (-decibels / 20)


def looped(recording: Tensor, length: int, sample_rate: int, generator: torch.Generator) -> Tensor:
    """`length` samples of `recording`, from a random place in it, going round at its end."""
    start = int(torch.randint(len(recording), (), generator=generator))
    return recording[(start + torch.arange(length)) % len(recording)]


def shaped(length: int, sample_rate: int, generator: torch.Generator) -> Tensor:
    """Gaussian noise in one of the random shapes that a student trains in."""
    window = torch.hann_window(round(0.032 * sample_rate))
    hop = len(window) // 2
    hiss = torch.randn(length + len(window), generator=generator)
    spectra = torch.stft(hiss, len(window), hop, window=window, return_complex=True)
    powers = Chance(1, generator).noise_shapes(spectra.shape[1], MELS, sample_rate / hop)[0].T
    heights = torch.linspace(0, sample_rate / 2 / 700, len(spectra)).log1p()  # on the mel scale
    bands = (heights / heights[-1] * (MELS - 1)).round().long()
    gains = powers[bands].sqrt() / (heights[:, None] / 2).exp()  # since the higher bands are wider
    return torch.istft(spectra * gains, len(window), hop, window=window, length=length)


def engine(length: int, sample_rate: int, generator: torch.Generator) -> Tensor:
    """A buzz of 50 to 120 Hz with 40 harmonics, whose speed drifts."""
    drift = Chance(1, generator).curves(length, 2 + length // sample_rate).flatten()
    pitch = _uniform(50, 120, generator) * (0.05 * drift).exp()
    strengths = torch.randn(40, generator=generator).mul(0.7).exp() / torch.arange(1, 41).sqrt()
    return _tone(pitch, strengths, sample_rate, generator)


def siren(length: int, sample_rate: int, generator: torch.Generator) -> Tensor:
    """A tone with five harmonics that sweeps up and down by an octave, across the formants."""
    cycles = _uniform(0.5, 3, generator) * torch.arange(length) / sample_rate + _uniform(0, 1, generator)
    pitch = _uniform(700, 1100, generator) * 2 ** (torch.sin(2 * math.pi * cycles) / 2)
    return _tone(pitch, 1 / torch.arange(1, 6), sample_rate, generator)


def clatter(length: int, sample_rate: int, generator: torch.Generator) -> Tensor:
    """About six knocks a second, each of which rings at a few frequencies, as dishes do."""
    seconds = torch.arange(sample_rate // 4) / sample_rate
    noise = torch.zeros(length + len(seconds))
    for start in torch.randint(length, (1 + 6 * length // sample_rate,), generator=generator).tolist():
        hertz = 300 * (0.45 * sample_rate / 300) ** torch.rand(6, 1, generator=generator)
        ring = torch.sin(2 * math.pi * hertz * seconds).sum(0) * (-seconds / _uniform(0.005, 0.05, generator)).exp()
        noise[start : start + len(seconds)] += _uniform(0.3, 1, generator) * ring
    return noise[:length]


SIMULATED: dict[str, Noise] = {"engine": engine, "siren": siren, "clatter": clatter}


def _tone(pitch: Tensor, strengths: Tensor, sample_rate: int, generator: torch.Generator) -> Tensor:
    """Harmonics of these `strengths` (N,) on a `pitch` (samples,) in Hz, as far as the sample rate holds them."""
    harmonics = torch.arange(1, len(strengths) + 1)[:, None]
    cycles = (pitch.double().cumsum(0) / sample_rate).frac().float()
    waves = torch.sin(2 * math.pi * (harmonics * cycles + torch.rand(len(strengths), 1, generator=generator)))
    return strengths @ (waves * (harmonics * pitch < sample_rate / 2))


def _uniform(low: float, high: float, generator: torch.Generator) -> float:
    return low + (high - low) * float(torch.rand((), generator=generator))
