"""From several channels of audio to one, without mixing an EGG signal or sync pulses into the speech."""

from collections.abc import Sequence

import numpy as np

from artnorm_torch.data.keys import key
from artnorm_torch.errors import InputError

SILENCE = 1e-4  # of full scale: the last few bits
FAINT = 0.03  # of the loudest channel's amplitude
STEADY_DB = 3.0  # the level of an unused input, or of sync pulses, varies less than this; that of speech far more
COPY_CORRELATION = 0.9  # of waveforms
SPEECH_CORRELATION = 0.5  # of changes in the spectrum's shape
FRAME_SECONDS = 0.064
BAND_CENTRES = np.arange(700, 3800, 250)  # Hz; the formants move here
BAND_WIDTH = 400  # Hz to either side, which blurs the pitch's harmonics
TRENDS = np.linalg.qr(np.vander(BAND_CENTRES / 1000, 2))[0]  # a spectrum's level, tilt and bend, which voicing moves
FEWEST_FRAMES = 8


def channel_weights(samples: np.ndarray, sample_rate: int) -> np.ndarray:
    """The weight (channels,) with which each channel of `samples` (samples, channels) goes into the speech.

    Silent channels are left out. Copies of one signal are averaged, with any inverted one turned over. Of microphones
    that stood apart the first is taken, since their sum would cancel some frequencies. Anything else is refused.
    """
    weights = np.zeros(samples.shape[1], np.float32)
    if len(samples) < 2 or not np.isfinite(samples).all():  # the caller refuses these
        return weights + 1 / len(weights)
    channels = (samples - samples.mean(0, dtype=np.float64)).T
    heard = _heard(channels, sample_rate)
    if not heard:
        return weights + 1 / len(weights)

    first = channels[heard[0]]
    likeness = np.array([_correlation(first, channels[index]) for index in heard])
    if (np.abs(likeness) >= COPY_CORRELATION).all():
        weights[heard] = np.sign(likeness) / len(heard)
        return weights
    for index in heard[1:]:
        if speech_likeness(first, channels[index], sample_rate) < SPEECH_CORRELATION:
            raise InputError(
                f"its channels {heard[0] + 1} and {index + 1} do not hold the same sound, so one may be an EGG signal, "
                f"sync pulses or another talker; choose the speech with {key('channel')}, counted from 1"
            )
    weights[heard[0]] = 1
    return weights


def chosen_channel(samples: np.ndarray, channel: int) -> np.ndarray:
    """One channel, counted from 1, of `samples` (samples, channels)."""
    count = samples.shape[1]
    if isinstance(channel, bool) or not isinstance(channel, int | np.integer) or not 1 <= channel <= count:
        raise InputError(f"it has no audio channel {channel!r}: it has {count}, and they are counted from 1")
    return np.ascontiguousarray(samples[:, channel - 1])


def speech_likeness(first: np.ndarray, second: np.ndarray, sample_rate: int) -> float:
    """How alike two signals' spectra change in shape, from -1 to 1.

    Two microphones hear the formants move together, whatever their delay and colouring. An EGG signal shares the
    speech's pitch and its pauses, but has no formants.
    """
    powers = [_band_powers(signal, sample_rate) for signal in (first, second)]
    if len(powers[0]) < FEWEST_FRAMES:
        return 0.0
    loudness = np.minimum(*(power.sum(1) / power.mean() for power in powers))
    loud = loudness >= np.median(loudness)
    shapes = []
    for power in powers:
        levels = np.log(power[loud])
        levels -= levels @ TRENDS @ TRENDS.T
        shapes.append(levels - levels.mean(0))
    return _correlation(shapes[0].ravel(), shapes[1].ravel())


def _heard(channels: np.ndarray, sample_rate: int) -> Sequence[int]:
    """The channels that hold more than silence, or than a faint steady hiss beside a louder sound that varies."""
    amplitudes = channels.std(1)
    heard = amplitudes > SILENCE * min(1.0, amplitudes.max() / FAINT)
    faint = heard & (amplitudes < FAINT * amplitudes.max())
    if faint.any() and not _is_steady(channels[amplitudes.argmax()], sample_rate):
        heard[faint] = [not _is_steady(channel, sample_rate) for channel in channels[faint]]
    return np.flatnonzero(heard).tolist()


def _is_steady(signal: np.ndarray, sample_rate: int) -> bool:
    levels = 10 * np.log10(_band_powers(signal, sample_rate).sum(1))
    return len(levels) < FEWEST_FRAMES or bool(levels.std() < STEADY_DB)


def _band_powers(signal: np.ndarray, sample_rate: int) -> np.ndarray:
    """The power (frames, bands) of frames that overlap by half."""
    length = max(2, round(FRAME_SECONDS * sample_rate))
    if len(signal) < length:
        return np.ones((0, len(BAND_CENTRES)))
    frames = np.lib.stride_tricks.sliding_window_view(signal, length)[:: length // 2]
    spectra = np.abs(np.fft.rfft(frames * np.hanning(length))) ** 2
    distances = np.abs(np.fft.rfftfreq(length, 1 / sample_rate)[:, None] - BAND_CENTRES)
    powers = spectra @ (1 - distances / BAND_WIDTH).clip(min=0)
    return powers + 1e-6 * powers.mean() + 1e-30


def _correlation(first: np.ndarray, second: np.ndarray) -> float:
    """Of two signals whose means are zero."""
    return float(first @ second / max(np.linalg.norm(first) * np.linalg.norm(second), 1e-30))
