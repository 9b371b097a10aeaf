"""Palate outlines: tables of points, or a sensor drawn along the palate."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from fnmatch import fnmatch
from pathlib import Path
from typing import Any, Required

import numpy as np
import torch
from torch import Tensor

from artnorm_torch.data.files.disk import naming
from artnorm_torch.data.formats import ReadOptions, read_raw, to_track, unstated
from artnorm_torch.data.formats.raw import evenly_spaced
from artnorm_torch.data.keys import key, section
from artnorm_torch.data.settings import checked, without_unset
from artnorm_torch.errors import InputError

# The corpora's own file names, which give the unit and the axes.
CORPORA = {"[fm][a-z][a-z][a-z][0-9]_pal.dat": ("mm", ("-x", "y")), "pal.dat": ("um", ("x", "y"))}  # MOCHA-TIMIT, XRMB


class PalateOptions(ReadOptions, total=False):
    """`read_palate`'s arguments, as the `palate` of a data config gives them."""

    file: Required[Sequence[str] | str]
    channel: int | str | None


def read_palate(
    path: str | Path, channel: str | int | None = None, defaults: Mapping[str, Any] | None = None, **options: Any
) -> Tensor:
    """Read the outline of a speaker's palate.

    Args:
        path: a table with a point a row or, with `channel`, a track in which a sensor was drawn along the palate.
        channel: that sensor's name or number.
        defaults: options that hold for all of the speaker's tracks, and so for a trace, unless it states its own.
        options: `read_track`'s. XRMB's PAL.DAT and MOCHA's *_pal.dat need none; another table needs its `unit`.

    Returns:
        The points (N, 2) in millimetres, x forward and y up. Those of a trace are the sensor's highest in each
        millimetre, from back to front.

    Example:
        >>> _ = open("palate.csv", "w").write("x,y\\n-2.0,1.5\\n-1.0,1.0\\n")
        >>> read_palate("palate.csv", unit="cm").tolist()
        [[-20.0, 15.0], [-10.0, 10.0]]
    """
    with section("palate"), naming(path) as path:
        options = without_unset(checked(options, ReadOptions))
        if channel is None:
            return _read_points(path, options)
        recording = read_raw(path)
        options = unstated(recording, defaults or {}) | options | {"markers": {"palate": channel}}
        if recording.rate is None and not recording.has_times:
            options.setdefault("rate", 1.0)  # an outline has no use for it
        return _highest(to_track(recording, **options).positions[:, 0].numpy())


def palate_beside(track: Path) -> Path | None:
    """The palate that XRMB or MOCHA-TIMIT keeps in a track's folder."""
    name = {".txy": "pal.dat", ".ema": f"{track.stem.split('_')[0].lower()}_pal.dat"}.get(track.suffix.lower())
    return next((path for path in track.parent.iterdir() if path.name.lower() == name), None) if name else None


def _read_points(path: Path, options: dict[str, Any]) -> Tensor:
    from artnorm_torch.data.formats.table import read_table

    is_binary = path.suffix.lower() in (".pos", ".ema", ".mat", ".npy", ".npz")
    recording = read_raw(path) if is_binary else read_table(path, of_points=True)
    if recording.is_bare and recording.values.shape[1] in (2, 3):
        recording = replace(recording, sensors=evenly_spaced(1, recording.values.shape[1]), is_bare=False)
    if len(recording.sensors) != 1:
        raise InputError(f"a palate has 2 or 3 columns of positions; for a traced one, give its {key('channel')}")
    for name, (unit, axes) in CORPORA.items():
        if fnmatch(path.name.lower(), name):
            recording = replace(recording, unit=unit, axes=axes)
    recording = replace(recording, times=None, frames=None, rate=None)
    options["rate"] = 1.0
    outline = to_track(recording, **options).positions[:, 0]
    return outline[outline.isfinite().all(1)]


def _highest(trace: np.ndarray) -> Tensor:
    """The highest of the points (T, 2) in each millimetre."""
    points = trace[np.isfinite(trace).all(1)]
    points = points[np.argsort(-points[:, 1], kind="stable")]
    return torch.from_numpy(points[np.unique(points[:, 0].round(), return_index=True)[1]])
