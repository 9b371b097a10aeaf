"""From time stamps that jitter, skip or were rounded, to a uniform clock."""

import statistics

import numpy as np

from artnorm_torch.data.keys import key
from artnorm_torch.errors import InputError

GAP_STEPS = 1.75  # a step this many times the usual one has lost frames
JITTER_STEPS = 0.25  # stamps this close to the clock's ticks are taken to be on them
MOST_LOST_FRAMES = 1_000_000
FEWEST_ROUNDED = 4  # fewer long steps than this, however evenly they fall, are lost frames


def uniform_clock(times: np.ndarray, positions: np.ndarray, rate: float | None = None) -> tuple[np.ndarray, float]:
    """`positions` (T, P, 2) on a clock that starts at the first of `times` (T,), with NaN in gaps, and its rate.

    Args:
        rate: what the user says it is, which settles what coarsely rounded times leave open.
    """
    known = np.isfinite(times)
    if not known.all():
        raise InputError(f"frame {known.argmin() + 1} has no time")
    stamps = times.astype(np.float64)
    times = stamps - stamps[0]
    steps = np.diff(times)
    shortest = steps.min()
    is_uneven = steps.max() > 1.2 * shortest >= 0
    precision = _precision(stamps) if is_uneven else 0.0
    if precision:
        rounded = _rounded_clock(times, precision, rate)
        if rounded:
            return _on_ticks(rounded[0], positions), rounded[1]
    if shortest <= 0:
        advice = f"; if the times are only rounded, give {key('rate')}" if precision and not rate else ""
        raise InputError(f"the time does not increase at frame {(steps > 0).argmin() + 2}{advice}")

    usual = statistics.median_low(steps[:: len(steps) // 200 + 1].tolist())
    step = steps[steps < GAP_STEPS * usual].mean()
    if times[-1] / step > len(times) + MOST_LOST_FRAMES:
        raise InputError(f"the time jumps by {steps.max():g} s at frame {steps.argmax() + 2}, too long for a gap")
    ticks = np.concatenate([[0], np.rint(steps / step).clip(min=1).cumsum()])
    if not rate and step < 1.5 * precision and _skips_regularly(ticks):
        raise InputError(f"its times are rounded to {precision:g} s, too coarse to show its rate; give {key('rate')}")
    jitter = np.abs(times - ticks * (times[-1] / ticks[-1])).max()
    if jitter > JITTER_STEPS * step:
        return _interpolated(times, positions, step), float(1 / step)

    own_rate = float(f"{ticks[-1] / times[-1]:.12g}")
    if round(own_rate) and abs(ticks[-1] / round(own_rate) - times[-1]) <= 2 * jitter:  # the stamps are only rounded
        own_rate = float(round(own_rate))
    return _on_ticks(ticks, positions), own_rate


def _precision(stamps: np.ndarray) -> float:
    """The decimal place to which the stamps are rounded, or 0 if that is finer than a millisecond."""
    for precision in (0.1, 0.01, 0.001):
        multiples = stamps[:1000] / precision
        if np.abs(multiples - np.rint(multiples)).max() < 1e-3:
            return precision
    return 0.0


def _rounded_clock(times: np.ndarray, precision: float, rate: float | None) -> tuple[np.ndarray, float] | None:
    """Each frame's tick and the rate, if rounding alone makes the steps uneven, as 80 Hz to 0.01 s."""
    counts = np.arange(len(times))
    steps = np.rint(np.diff(times) / precision)

    def fits(ticks: np.ndarray, rate: float, slack: float = 1.01) -> bool:
        return bool(np.ptp(times - ticks / rate) <= slack * precision)

    if rate and abs(1 / rate - precision * round(1 / rate / precision)) < 1e-9:  # nothing needed rounding
        return None
    if rate and fits(counts, rate):
        return counts, rate
    if steps.min() == 0:  # rows that share a time may as well be several sensors', or doubled
        return None
    if np.ptp(steps) == 1 and min((steps == steps.min()).sum(), (steps == steps.max()).sum()) >= FEWEST_ROUNDED:
        fitted = float(1 / np.polyfit(counts, times, 1)[0])
        if round(fitted) and fits(counts, round(fitted)):
            return counts, float(round(fitted))
        if fits(counts, fitted, slack=1.2):
            return counts, fitted
    if rate and times[-1] * rate < len(times) + MOST_LOST_FRAMES:
        # The first stamp is rounded too, so the ticks' phase comes from them all.
        phase = np.angle(np.exp(2j * np.pi * times * rate).mean()) / (2 * np.pi)
        ticks = np.rint(times * rate - phase)
        if np.diff(ticks).min() == 1 and fits(ticks, rate):
            return ticks - ticks[0], rate
    return None


def _skips_regularly(ticks: np.ndarray) -> bool:
    """Whether single frames seem lost at even intervals, as rounding makes them seem and a machine does not."""
    intervals = np.diff(np.flatnonzero(np.diff(ticks) == 2))
    return len(intervals) >= 2 * FEWEST_ROUNDED and bool((np.abs(intervals - np.median(intervals)) <= 1).mean() > 0.7)


def _on_ticks(ticks: np.ndarray, positions: np.ndarray) -> np.ndarray:
    if ticks[-1] + 1 == len(positions):
        return positions
    spread = np.full((int(ticks[-1]) + 1, *positions.shape[1:]), np.nan, positions.dtype)
    spread[ticks.astype(int)] = positions
    return spread


def _interpolated(times: np.ndarray, positions: np.ndarray, step: float) -> np.ndarray:
    ticks = np.arange(int(times[-1] / step + 1e-6) + 1) * step
    after = np.searchsorted(times, ticks).clip(1, len(times) - 1)
    span = times[after] - times[after - 1]
    weight = np.where(span < GAP_STEPS * step, (ticks - times[after - 1]) / span, np.nan)[:, None, None]
    return (positions[after - 1] + weight * (positions[after] - positions[after - 1])).astype(positions.dtype)
