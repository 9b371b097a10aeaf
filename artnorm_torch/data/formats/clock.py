"""From time stamps that jitter and skip to a uniform clock."""

import statistics

import numpy as np

from artnorm_torch.errors import InputError

GAP_STEPS = 1.75  # a step this many times the usual one has lost frames
JITTER_STEPS = 0.25  # stamps this close to the clock's ticks are taken to be on them
MOST_LOST_FRAMES = 1_000_000


def uniform_clock(times: np.ndarray, positions: np.ndarray) -> tuple[np.ndarray, float]:
    """`positions` (T, P, 2) on a clock that starts at the first of `times` (T,), with NaN in gaps, and its rate."""
    if not (known := np.isfinite(times)).all():
        raise InputError(f"frame {known.argmin() + 1} has no time")
    times = times.astype(np.float64) - float(times[0])
    steps = np.diff(times)
    if not (forward := steps > 0).all():
        raise InputError(f"the time does not increase at frame {forward.argmin() + 2}")
    usual = statistics.median_low(steps[:: len(steps) // 200 + 1].tolist())
    step = steps[steps < GAP_STEPS * usual].mean()
    if times[-1] / step > len(times) + MOST_LOST_FRAMES:
        raise InputError(f"the time jumps by {steps.max():g} s at frame {steps.argmax() + 2}, too long for a gap")

    ticks = np.concatenate([[0], np.rint(steps / step).clip(min=1).cumsum()])
    jitter = np.abs(times - ticks * (times[-1] / ticks[-1])).max()
    if jitter > JITTER_STEPS * step:
        return _interpolated(times, positions, step), float(1 / step)

    rate = float(f"{ticks[-1] / times[-1]:.12g}")
    if round(rate) and abs(ticks[-1] / round(rate) - times[-1]) <= 2 * jitter:  # the stamps are only rounded
        rate = float(round(rate))
    if ticks[-1] + 1 == len(times):
        return positions, rate
    spread = np.full((int(ticks[-1]) + 1, *positions.shape[1:]), np.nan, positions.dtype)
    spread[ticks.astype(int)] = positions
    return spread, rate


def _interpolated(times: np.ndarray, positions: np.ndarray, step: float) -> np.ndarray:
    ticks = np.arange(int(times[-1] / step + 1e-6) + 1) * step
    after = np.searchsorted(times, ticks).clip(1, len(times) - 1)
    span = times[after] - times[after - 1]
    weight = np.where(span < GAP_STEPS * step, (ticks - times[after - 1]) / span, np.nan)[:, None, None]
    return (positions[after - 1] + weight * (positions[after] - positions[after - 1])).astype(positions.dtype)
