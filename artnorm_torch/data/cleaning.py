"""Filling short gaps, low-pass filtering and resampling. Long gaps stay missing, and no edge is pulled towards zero."""

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import torch

from artnorm_torch.data.track import CLOCK_TOLERANCE, Track
from artnorm_torch.errors import InputError

FILTER_ORDER = 5
PADDING_CYCLES = 8  # of the cutoff: the filter settles within them
ALIAS_MARGIN = 0.4  # the cutoff before downsampling, as a share of the new rate
HIGHEST_RATE = 50_000


def clean(
    track: Track, /, max_gap: float | None = None, lowpass: float | None = None, rate: float | None = None
) -> Track:
    """Run `fill_gaps`, `low_pass` and `resample`, in that order, as a data config's `clean` does.

    Args:
        track: what to clean.
        max_gap: the longest gap to fill, in seconds. None skips this step, as it does the others.
        lowpass: the filter's cutoff, in Hz.
        rate: the new rate, in Hz.

    Returns:
        The cleaned track.

    Example:
        >>> clean(an.Track(torch.zeros(251, 1, 2), ["TT"], rate=250), max_gap=0.05, lowpass=20, rate=100).rate
        100
    """
    track = fill_gaps(track, max_gap) if max_gap else track
    track = track if lowpass is None else low_pass(track, lowpass)
    return track if rate is None else resample(track, rate)


def fill_gaps(track: Track, max_gap: float = 0.05) -> Track:
    """Interpolate short gaps with a cubic that does not overshoot.

    Args:
        track: what to fill.
        max_gap: the longest gap to fill, in seconds.

    Returns:
        The track, in which longer gaps, and those at either end, stay missing.

    Example:
        >>> positions = torch.tensor([[[0.0, 0.0]], [[torch.nan, torch.nan]], [[2.0, 4.0]]])
        >>> fill_gaps(an.Track(positions, ["TT"], rate=100)).positions[1].tolist()
        [[1.0, 2.0]]
    """
    if not max_gap >= 0:
        raise InputError(f"max_gap must be zero or more seconds, not {max_gap}")
    if not track.positions.isnan().any():
        return track
    import scipy.interpolate

    values = _values(track)
    for series in values.T:
        present = np.flatnonzero(~np.isnan(series))
        gaps = [np.arange(start, stop) for start, stop in _runs(np.isnan(series)) if start > 0 and stop < len(series)]
        short = [gap for gap in gaps if len(gap) <= max_gap * track.rate + CLOCK_TOLERANCE]
        if short:
            frames = np.concatenate(short)
            series[frames] = scipy.interpolate.PchipInterpolator(present, series[present])(frames)
    return _with(track, values, track.rate)


def low_pass(track: Track, cutoff: float) -> Track:
    """Smooth each stretch between gaps with a Butterworth filter, run both ways so that nothing is delayed.

    Args:
        track: what to smooth.
        cutoff: in Hz, under half the track's rate.

    Returns:
        The smoothed track, with the same gaps.

    Example:
        >>> noise = an.Track(torch.randn(1000, 1, 2), ["TT"], rate=250)
        >>> bool(low_pass(noise, 10).positions.std() < 0.5)
        True
    """
    import scipy.signal

    if not 0 < cutoff < track.rate / 2:
        raise InputError(
            f"the low-pass cutoff must lie between 0 and {track.rate / 2:g} Hz (half the rate), not {cutoff}"
        )
    sections = scipy.signal.butter(FILTER_ORDER, cutoff, fs=track.rate, output="sos")
    padding = math.ceil(PADDING_CYCLES * track.rate / cutoff)
    values = _values(track)
    for series in values.T:
        for start, stop in _runs(~np.isnan(series)):
            # Mirrored through its end points, a stretch keeps its value and its slope there, however short it is.
            padded = np.pad(series[start:stop], padding, "reflect", reflect_type="odd")
            series[start:stop] = scipy.signal.sosfiltfilt(sections, padded, padlen=0)[padding:-padding]
    return _with(track, values, track.rate)


def resample(track: Track, rate: float) -> Track:
    """Change the rate by cubic splines, after a filter against aliasing if it falls.

    Args:
        track: what to resample.
        rate: the new rate, in Hz.

    Returns:
        The track at that rate from the same start, missing where it was.

    Example:
        >>> len(resample(an.Track(torch.zeros(251, 1, 2), ["TT"], rate=250), 100))
        101
    """
    import scipy.interpolate

    if not 0 < rate <= HIGHEST_RATE:
        raise InputError(f"the new rate must lie between 0 and {HIGHEST_RATE} Hz, not {rate}")
    if rate == track.rate:
        return track
    values = _values(low_pass(track, ALIAS_MARGIN * rate) if rate < track.rate else track)
    frames = np.arange(int((len(track) - 1) * rate / track.rate + CLOCK_TOLERANCE) + 1) * (track.rate / rate)
    resampled = np.full((len(frames), values.shape[1]), np.nan)
    for series, new in zip(values.T, resampled.T, strict=True):
        for start, stop in _runs(~np.isnan(series)):
            inside = slice(*np.searchsorted(frames, [start - CLOCK_TOLERANCE, stop - 1 + CLOCK_TOLERANCE]))
            if stop - start == 1:
                new[inside] = series[start]
            else:
                new[inside] = scipy.interpolate.CubicSpline(np.arange(start, stop), series[start:stop])(frames[inside])
    return _with(track, resampled, rate)


def _runs(mask: np.ndarray) -> Iterator[tuple[int, int]]:
    """The start and stop of each run of True."""
    edges = np.flatnonzero(np.diff(mask, prepend=False, append=False)).tolist()
    return zip(edges[::2], edges[1::2], strict=True)


def _values(track: Track) -> np.ndarray:
    return track.positions.flatten(1).numpy(force=True).astype(np.float64)


def _with(track: Track, values: np.ndarray, rate: float) -> Track:
    return replace(track, positions=torch.from_numpy(values).unflatten(1, (-1, 2)).to(track.positions), rate=rate)
