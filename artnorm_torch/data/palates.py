"""Palate outlines: tables of points, or a sensor drawn along the palate."""

from fnmatch import fnmatch
from pathlib import Path
from typing import Any

import pandas as pd
import torch
from torch import Tensor

from artnorm_torch.data.files.delimited import Sheet
from artnorm_torch.data.files.disk import reading
from artnorm_torch.data.formats import read_track, to_track
from artnorm_torch.data.formats.raw import RawTrack, evenly_spaced
from artnorm_torch.errors import InputError

# The corpora's own file names, which give the unit and the axes.
CORPORA = {"[fm][a-z][a-z][a-z][0-9]_pal.dat": ("mm", ("-x", "y")), "pal.dat": ("um", ("x", "y"))}  # MOCHA-TIMIT, XRMB


def read_palate(path: str | Path, channel: str | int | None = None, **options: Any) -> Tensor:
    """A palate's outline (N, 2) in millimetres, x forward and y up.

    Args:
        path: a table with a point a row or, with `channel`, a track in which that sensor traced the palate.
        options: `read_track`'s. XRMB's PAL.DAT and MOCHA's *_pal.dat need none; another table needs its `unit`.
    """
    if channel is not None:
        options["markers"] = {"palate": channel}
        trace = read_track(path, **options).positions[:, 0]
        points = pd.DataFrame(trace.numpy(), columns=["x", "y"]).dropna()
        highest = points.groupby(points["x"].round())["y"].idxmax()  # in each millimetre from back to front
        return torch.tensor(points.loc[highest].to_numpy())

    with reading(path) as path:
        sheet = Sheet.read(path)
        if sheet.width not in (2, 3):
            raise InputError(f"a palate has 2 or 3 columns, not {sheet.width}; for a traced one, give its channel")
        unit, axes = next((facts for name, facts in CORPORA.items() if fnmatch(path.name.lower(), name)), (None, None))
        values = sheet.numbers(range(sheet.width), timed=True)
        recording = RawTrack(values, evenly_spaced(1, sheet.width), rate=1, unit=unit, axes=axes)
        outline = to_track(recording, **options).positions[:, 0]
        return outline[outline.isfinite().all(1)]


def palate_beside(track: Path) -> Path | None:
    """The palate that XRMB or MOCHA-TIMIT keeps in a track's folder."""
    name = {".txy": "pal.dat", ".ema": f"{track.stem.split('_')[0].lower()}_pal.dat"}.get(track.suffix.lower())
    return next((path for path in track.parent.iterdir() if path.name.lower() == name), None)
