"""Random changes to speech that leave the articulators' position in each frame as it was."""

import torch
from torch import Tensor, nn

from artnorm_torch.features.spectra import LEAST_POWER

GAIN_HZ = 4.0  # how fast the loudness wanders
GAIN_NEPERS = 0.8  # and how far
PITCH_HZ = 3.0
PITCH_SPREAD = 0.15
MEAN_PITCH_HZ = 170.0
BREATH = 0.5  # noise in the new voice, as a share of its amplitude
ENVELOPE_SECONDS = 0.0016  # the cepstrum up to here is the vocal tract's, and beyond it the voice's
BLUR_HZ = 280.0
POWER_FLOOR = 1e-9  # of the mean power
PERTURBATIONS = ("loudness", "pitch", "context", "direction")


def perturb(
    waveform: Tensor, sample_rate: int, hop: int, name: str, generator: torch.Generator
) -> tuple[Tensor, Tensor]:
    """A copy of `waveform`, which is a whole number of frames of `hop` samples, and each frame's index in the copy.

    Every copy varies in loudness. "pitch" also has a new voice, "context" is rotated in time so that it starts
    elsewhere, and "direction" runs backwards.
    """
    count = len(waveform) // hop
    places = torch.arange(count + 1, device=waveform.device)
    if name == "pitch":
        waveform = vary_pitch(waveform, sample_rate, generator)
    waveform = vary_loudness(waveform, sample_rate, generator)
    if name == "context":
        shift = int(torch.randint(count, (), generator=generator))
        return waveform.roll(shift * hop), (places + shift) % count
    if name == "direction":
        return waveform.flip(0), count - places
    return waveform, places


def vary_loudness(waveform: Tensor, sample_rate: int, generator: torch.Generator) -> Tensor:
    """`waveform` (samples,) under a gain that wanders by about 7 dB from syllable to syllable."""
    return waveform * (GAIN_NEPERS * _wander(waveform, GAIN_HZ / sample_rate, generator)).exp()


def vary_pitch(waveform: Tensor, sample_rate: int, generator: torch.Generator) -> Tensor:
    """`waveform`'s (samples,) spectral envelope, sounded by a pulse train with a random melody."""
    pitch = MEAN_PITCH_HZ * (PITCH_SPREAD * _wander(waveform, PITCH_HZ / sample_rate, generator)).exp()
    cycles = (pitch.double().cumsum(0) / sample_rate).floor()
    pulses = cycles.diff(prepend=cycles[:1]).to(waveform.dtype) * (sample_rate / MEAN_PITCH_HZ) ** 0.5
    voice = pulses - pulses.mean() + BREATH * torch.randn(len(waveform), generator=generator).to(waveform)

    window = torch.hann_window(round(0.025 * sample_rate)).to(waveform)
    size = 2 ** (len(window) - 1).bit_length()
    hop = len(window) // 4
    spectra = torch.stft(
        torch.stack([waveform, voice]), size, hop, len(window), window, pad_mode="constant", return_complex=True
    ).mT
    reach = round(BLUR_HZ / 2 * size / sample_rate - 0.5)
    power = nn.functional.avg_pool1d(
        spectra.real.square() + spectra.imag.square(), 2 * reach + 1, 1, reach, count_include_pad=False
    )
    levels = (power + POWER_FLOOR * power.mean((1, 2), keepdim=True) + LEAST_POWER).log() / 2
    cepstrum = torch.fft.irfft(levels[0] - levels[1])
    kept = round(ENVELOPE_SECONDS * sample_rate)
    cepstrum[:, kept : size - kept + 1] = 0
    shaped = spectra[1] * torch.fft.rfft(cepstrum).real.exp()
    return torch.istft(shaped.T, size, hop, len(window), window, length=len(waveform))


def _wander(like: Tensor, knots_per_sample: float, generator: torch.Generator) -> Tensor:
    """Straight lines between standard normal values, as long as `like`."""
    knots = torch.randn(1, 1, int(len(like) * knots_per_sample) + 2, generator=generator).to(like)
    return nn.functional.interpolate(knots, len(like), mode="linear", align_corners=True)[0, 0]
