"""Which rows of a table belong to one recording, and how a long table's rows, one a sensor, make frames."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from artnorm_torch.data.formats.clock import GAP_STEPS
from artnorm_torch.errors import InputError

RESTART_STEPS = 5  # a clock that falls back by fewer frames, and not to its start, has rows out of order


def split_recordings(
    count: int, keys: Sequence[pd.Categorical], clock: np.ndarray | None, sensors: pd.Categorical | None
) -> list[np.ndarray]:
    """The rows of each recording, in the table's order.

    A recording's rows have the same `keys`, and a clock that runs on. The same keys begin a repeat where the clock
    starts again, or where they come back after other rows and the clock does not follow on.

    Args:
        count: the number of rows.
        keys: columns such as the speaker and the trial. With a clock, an empty cell repeats the one above.
        clock: each row's time or frame number.
        sensors: in a long table, each row's sensor.
    """
    if not keys and sensors is None and (clock is None or (clock[1:] >= clock[:-1]).all()):
        return [np.arange(count)]
    group = np.zeros(count, np.int64)
    for column in keys:
        codes = column.codes if clock is None else _filled_down(column)
        group = pd.factorize(group * len(column.categories) + codes)[0]
    sensor = np.zeros(count, np.int8) if sensors is None else sensors.codes

    # From here on each sensor of each group is one stretch of rows.
    order = np.lexsort((sensor, group))
    is_first = np.concatenate([[True], (np.diff(group[order]) != 0) | (np.diff(sensor[order]) != 0)])
    place = pd.Series(sensor).groupby(sensor).cumcount().to_numpy()[order]  # among that sensor's rows
    is_repeat = np.diff(place, prepend=0) != 1
    if clock is not None:
        is_repeat = _restarts(clock[order], is_first, is_repeat)
    repeats = np.cumsum(is_repeat & ~is_first)
    repeats -= np.maximum.accumulate(np.where(is_first, repeats, 0))

    is_last = np.roll(is_first, -1)
    if pd.Series(repeats[is_last]).groupby(group[order][is_last]).nunique().max() > 1:
        raise InputError("its sensors' clocks do not start again together; add a column trial to tell recordings apart")
    recording = np.empty(count, np.int64)
    recording[order] = group[order] * (repeats.max() + 1) + repeats
    recording = pd.factorize(recording)[0]
    return np.split(np.argsort(recording, kind="stable"), np.cumsum(np.bincount(recording))[:-1])


def frame_of_rows(clock: np.ndarray | None, sensors: np.ndarray) -> np.ndarray:
    """The frame that each row of one recording of a long table belongs to, given its sensor's number."""
    if clock is None:
        if len(set(np.bincount(sensors))) > 1:
            raise InputError("its sensors have different numbers of rows, and it has no time or frame column")
        return pd.Series(sensors).groupby(sensors).cumcount().to_numpy()
    ticks, frames = np.unique(clock, return_inverse=True)
    repeated = pd.Series(frames * (sensors.max() + 1) + sensors).duplicated()
    if repeated.any():
        raise InputError(f"a sensor has two rows at {clock[repeated.argmax()]:g}")
    if len(ticks) > 1.5 * np.bincount(sensors).max():
        raise InputError("its sensors do not share their time stamps, so their rows make no frames")
    return frames


def usual_step(clock: np.ndarray) -> float:
    """The median of the clock's steps forward, or NaN if it takes none."""
    steps = np.diff(clock[:100_000])
    forward = np.sort(steps[steps > 0])
    return float(forward[(len(forward) - 1) // 2]) if len(forward) else np.nan


def _filled_down(column: pd.Categorical) -> np.ndarray:
    """The codes, with each empty cell taking the one above it, as in a spreadsheet's merged cells."""
    filled = np.where(column != "", np.arange(len(column)), 0)
    return column.codes[np.maximum.accumulate(filled)]


def _restarts(clock: np.ndarray, is_first: np.ndarray, comes_back: np.ndarray) -> np.ndarray:
    """Whether each row begins a repeat."""
    step = usual_step(clock)
    steps = np.diff(clock, prepend=clock[0])
    beginning = clock[np.maximum.accumulate(np.where(is_first, np.arange(len(clock)), 0))]
    falls_back = (steps < 0) & ~is_first
    # A row that is out of place leaves a stretch of one row, or a small step back.
    is_alone = np.roll(falls_back | is_first, -1) | np.roll(falls_back | is_first, 1)
    is_slip = (clock > beginning) & (steps > -RESTART_STEPS * step)
    misplaced = falls_back & (is_alone | is_slip)
    if misplaced.any():
        row = misplaced.argmax()
        raise InputError(f"its clock goes back from {clock[row - 1]:g} to {clock[row]:g}; sort each recording's rows")
    # Where the rows of several recordings are interleaved, every row comes back, and a jump is only a gap.
    is_interleaved = comes_back[~is_first].sum() > (~is_first).sum() / 2
    return falls_back | (comes_back & (steps > GAP_STEPS * step) & ~is_interleaved)
