"""Sound from a chain of lossy tubes, driven by glottal pulses and by noise at the narrowest place."""

import numpy as np
import torch
from torch import Tensor

from artnorm_torch.data.simulator.anatomy import Anatomy
from artnorm_torch.data.simulator.gestures import RATE, Posture

SAMPLE_RATE = 16000
HOP = round(SAMPLE_RATE / RATE)
FFT_SIZE = 512
FREQUENCIES = np.fft.rfftfreq(FFT_SIZE, 1 / SAMPLE_RATE).astype(np.float32)
PLACES = (np.arange(20) + 0.5) / 20  # the tubes' centres; the last is the lips
SPEED_OF_SOUND = 350e3  # mm/s


def render(anatomy: Anatomy, posture: Posture, random: np.random.Generator) -> Tensor:
    """The waveform (samples,) of T frames of `posture`, whose frame i falls at time i / RATE."""
    widths = anatomy.widths(posture, PLACES)
    widths[:, -1] = anatomy.lip_opening(posture)
    length = 170 * anatomy.size
    narrowest = widths.min(1)
    openness = (1 - np.exp(-((narrowest / 2.5) ** 2)))[:, None]

    murmur = 0.04 + posture.nasal[:, None] * 0.6
    murmur = murmur * (_resonance(250, 150) + 0.2 * posture.nasal[:, None] * _resonance(1200 / anatomy.size, 300))
    voiced = posture.voice[:, None] * (openness * _tubes(widths**1.5, length) + 4 * murmur)
    voiced /= np.hypot(1, FREQUENCIES / 400)

    # Turbulence needs a narrow passage that is not shut, and rings in the cavity in front of it.
    cavity = length * (1 - (PLACES * widths**-4).sum(1) / (widths**-4).sum(1)) * 0.7
    peak = np.minimum(SPEED_OF_SOUND / (4 * cavity), 7500)[:, None]
    hiss = (posture.breath + 0.15 * posture.voice) * narrowest * np.exp(-narrowest / 1.2)
    noisy = 0.2 * hiss[:, None] * (_resonance(peak, 0.4 * peak) + 0.1)

    samples = (len(widths) - 1) * HOP
    contour = np.linspace(1.1, 0.9, samples) * random.lognormal(0, 0.05)
    pulses = np.diff(np.floor(np.cumsum(anatomy.pitch * contour / SAMPLE_RATE)), prepend=0)
    sources = torch.from_numpy(np.stack([pulses, random.normal(size=samples)])).float()
    window = torch.hann_window(FFT_SIZE)
    spectra = torch.stft(sources, FFT_SIZE, HOP, window=window, return_complex=True)
    spectrum = (spectra * torch.from_numpy(np.stack([voiced, noisy])).mT.to(spectra.dtype)).sum(0)
    room = torch.from_numpy(random.normal(0, 3e-4, samples)).float()
    return 0.5 * torch.istft(spectrum, FFT_SIZE, HOP, window=window, length=samples) + room


def _tubes(areas: np.ndarray, length: float) -> np.ndarray:
    """Flow at the lips over flow at the glottis (T, F), for tubes of relative `areas` (T, N)."""
    bandwidth = 70 + 0.04 * FREQUENCIES
    step = np.pi * (bandwidth + 2j * FREQUENCIES) * length / areas.shape[1] / SPEED_OF_SOUND
    cosh = np.cosh(step).astype(np.complex64)
    sinh = np.sinh(step).astype(np.complex64)
    pressure = np.zeros_like(step, np.complex64)
    flow = np.ones_like(step, np.complex64)
    for area in areas.T[::-1, :, None].astype(np.float32):
        next_pressure = cosh * pressure + sinh * (1 / area) * flow
        flow = sinh * area * pressure + cosh * flow
        pressure = next_pressure
    return 1 / flow


def _resonance(peak: float | np.ndarray, bandwidth: float | np.ndarray) -> np.ndarray:
    return 1 / (1 + 2j * (FREQUENCIES - peak) / bandwidth)
