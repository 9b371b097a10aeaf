"""The numbers of a table's rows: a track's positions, speeds and tract variables, by frame or by interval."""

import re
from collections.abc import Sequence
from functools import lru_cache

import numpy as np
import torch
from torch import Tensor

from artnorm_torch.data.corpus import Label
from artnorm_torch.data.measures import TractVariables
from artnorm_torch.data.track import CLOCK_TOLERANCE, Track

Columns = dict[str, np.ndarray]
ENDING = re.compile(r"(_raw)?_mm(_s)?$")


def measure(positions: Tensor, rows: slice, rate: float, variables: TractVariables, suffix: str = "") -> Columns:
    """Columns such as `TT_x_mm`, `TT_speed_mm_s` and `LA_mm` for some `rows` of `positions` (T, P, 2).

    `suffix` goes before each unit.
    """
    speeds = _speeds(positions, rows, rate).numpy()
    places = positions[rows].numpy()
    columns = {}
    for index, marker in enumerate(variables.markers):
        columns[f"{marker}_x{suffix}_mm"] = places[:, index, 0]
        columns[f"{marker}_y{suffix}_mm"] = places[:, index, 1]
        columns[f"{marker}_speed{suffix}_mm_s"] = speeds[:, index]
    values = variables(positions[rows]).numpy()
    return columns | {f"{name}{suffix}_mm": values[:, index] for index, name in enumerate(variables.names)}


def by_interval(pieces: Sequence[Columns], track: Track, labels: Sequence[Label]) -> Columns:
    """A row for each of `labels`, from the `pieces` of `track`'s columns by frame. No labels make one row of it all.

    Each column is interpolated at the midpoint, and its mean over the frames that are there stands beside it.
    """
    frames = {name: np.concatenate([piece[name] for piece in pieces]) for name in pieces[0]}
    times = frames.pop("time_s")
    mistracks = np.r_[0, frames.pop("mistracks").cumsum()]
    whole = Label(track.start, track.start + (len(track) - 1) / track.rate, "")
    starts, ends, texts = map(np.array, zip(*(labels or [whole]), strict=True))
    tolerance = CLOCK_TOLERANCE / track.rate
    first = np.searchsorted(times, starts - tolerance)
    stop = np.searchsorted(times, ends - tolerance) if labels else np.array([len(times)])

    values = np.stack(list(frames.values()), 1)
    middles = (starts + ends) / 2
    at_middle = _at(values, track, middles)
    with np.errstate(invalid="ignore", divide="ignore"):
        means = _sums(np.nan_to_num(values), first, stop) / _sums(~np.isnan(values), first, stop)
    means = np.where((stop > first)[:, None], means, at_middle).astype(np.float32)  # it may lie between two frames

    columns = {"label": _texts(texts), "start_s": starts.astype(float), "end_s": ends.astype(float), "time_s": middles}
    for index, name in enumerate(frames):
        columns[name] = at_middle[:, index]
        columns[_mean_name(name)] = means[:, index]
    return columns | {"mistracks": mistracks[stop] - mistracks[first]}


@lru_cache(maxsize=4096)
def _mean_name(name: str) -> str:
    return ENDING.sub(r"_mean\g<0>", name)


def _speeds(positions: Tensor, rows: slice, rate: float) -> Tensor:
    """Speeds (N, P) from the frames on either side, or from one of them at an end or beside a gap."""
    start, stop, _ = rows.indices(len(positions))
    margins = (0, 0, 0, 0, int(start == 0), int(stop == len(positions)))
    around = torch.nn.functional.pad(positions[max(start - 1, 0) : stop + 1], margins, value=torch.nan)
    steps = around.diff(dim=0)
    return torch.stack([steps[:-1], steps[1:]]).nanmean(0).norm(dim=-1) * rate


def _at(values: np.ndarray, track: Track, times: np.ndarray) -> np.ndarray:
    """`values` (T, C), which are on `track`'s clock, interpolated at `times` as a track's positions are."""
    as_markers = torch.from_numpy(values)[..., None].expand(-1, -1, 2)
    series = Track(as_markers, tuple(map(str, range(values.shape[1]))), track.rate, track.start)
    return series.at(torch.from_numpy(times))[..., 0].numpy()


def _sums(values: np.ndarray, first: np.ndarray, stop: np.ndarray) -> np.ndarray:
    return np.stack([values[a:b].sum(0, dtype=np.float64) for a, b in zip(first, stop, strict=True)])


def _texts(texts: np.ndarray) -> np.ndarray:
    return np.array([str(text) or None for text in texts], object)
