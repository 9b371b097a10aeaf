"""Track files. Each format's module reads a `RawTrack`; here it becomes a `Track`, whatever the format."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from artnorm_torch.data.corpus import Label
from artnorm_torch.data.files.audio import as_floats
from artnorm_torch.data.files.disk import reading
from artnorm_torch.data.formats import carstens, est, matrix, mview, table, xrmb
from artnorm_torch.data.formats.channels import Markers, choose
from artnorm_torch.data.formats.clock import uniform_clock
from artnorm_torch.data.formats.columns import millimetres
from artnorm_torch.data.formats.geometry import bite_plane, parse_axes
from artnorm_torch.data.formats.raw import RawTrack, Sensor, Tiers
from artnorm_torch.data.track import Track
from artnorm_torch.errors import InputError

BitePlate = str | Path | Mapping[str, Any]
READ_OPTIONS = ("markers", "rate", "unit", "axes", "bite_plate")
RATE_TOLERANCE = 0.01

BY_OPENING: dict[bytes, Callable[[Path], RawTrack]] = {
    est.MAGIC: est.read_est,
    carstens.MAGIC: carstens.read_ag501,
    matrix.NPY_MAGIC: matrix.read_npy,
}
BY_SUFFIX: dict[str, Callable[[Path], RawTrack]] = {
    ".txy": xrmb.read_xrmb,
    ".pos": carstens.read_ag500,
    ".mat": mview.read_matlab,
    ".npz": matrix.read_npz,
    **dict.fromkeys((".csv", ".tsv", ".txt"), table.read_table),
}
SUFFIXES = (".ema", ".npy", *BY_SUFFIX)
WRITERS = {".csv": table.write_csv, ".npz": matrix.write_npz, ".ema": est.write_est}


def read_track(
    path: str | Path,
    *,
    markers: Markers | None = None,
    rate: float | None = None,
    unit: str | None = None,
    axes: Sequence[str] | None = None,
    bite_plate: BitePlate | None = None,
) -> Track:
    """Read a track in millimetres, x forward and y up, on a uniform clock, with NaN where it is missing.

    A file that describes itself needs no option, and the error names any that it does need. Channels that are all
    zero or all missing are dropped.

    Args:
        markers: names to keep or, for nameless channels, a name for each (None skips one); or {name: channel}, where a
            channel is a name, a number or a bare matrix's columns, counted from 1; or a CSV file of channel and marker.
        rate: frames a second.
        unit: um, 0.01mm, mm, cm or m.
        axes: the file's forward and up axes, such as ("x", "z") or ("-y", "z").
        bite_plate: a recording of three sensors on a bite plate, to whose plane the track is rotated; or
            {"file": path, "sensors": [front, back, side]} where the three are not the only ones, in that order.
    """
    with reading(path) as path:
        return to_track(read_raw(path), markers=markers, rate=rate, unit=unit, axes=axes, bite_plate=bite_plate)


def write_track(
    path: str | Path,
    track: Track,
    *,
    waveform: Tensor | None = None,
    sample_rate: int | None = None,
    labels: Sequence[Label] | Tiers | None = None,
) -> None:
    """Write `track` in float32, whole or not at all, as .csv, .npz, .ema (EST) or .mat (MVIEW).

    Only MVIEW files take the audio, and `labels`: phones, or {"phones": ..., "words": ...}.
    """
    path, suffix = Path(path), Path(path).suffix.lower()
    track = replace(track, positions=track.positions.detach().to("cpu", torch.float32))
    if suffix in WRITERS:
        WRITERS[suffix](path, track)
    elif suffix != ".mat":
        raise InputError(f"{path}: tracks are written as {', '.join(WRITERS)} or .mat")
    elif waveform is not None and not sample_rate:
        raise InputError(f"{path}: a waveform needs its sample_rate")
    else:
        samples = None if waveform is None else as_floats(torch.as_tensor(waveform)).numpy(force=True)
        tiers = labels if isinstance(labels, Mapping) else {"phones": labels or ()}
        mview.write_mview(path, track, samples, sample_rate, tiers)


def read_raw(path: Path) -> RawTrack:
    """What a file says. Its first bytes give the format or, where the format has no such mark, its suffix does."""
    with path.open("rb") as file:
        opening = file.read(32)
    if not opening:
        raise InputError("the file is empty")
    if path.suffix.lower() == ".amp":
        raise InputError("it holds a Carstens machine's amplitudes; read the .pos file that is computed from them")
    readers = [read for magic, read in BY_OPENING.items() if opening.removeprefix(b"\xef\xbb\xbf").startswith(magic)]
    if not (read := readers[0] if readers else BY_SUFFIX.get(path.suffix.lower())):
        raise InputError(f"not a track: it has no EST, AG501 or NumPy header, and is not {', '.join(BY_SUFFIX)}")
    recording = read(path)
    if not len(recording.values):
        raise InputError("it has no frames")
    return recording


def to_track(
    recording: RawTrack,
    markers: Markers | None = None,
    rate: float | None = None,
    unit: str | None = None,
    axes: Sequence[str] | None = None,
    bite_plate: BitePlate | None = None,
) -> Track:
    """`recording` under `read_track`'s options."""
    sensors = {name: sensor for name, sensor in choose(recording, markers).items() if recording.is_used(sensor)}
    if not sensors:
        raise InputError("it has no positions: every channel is all zero or all missing")
    times = recording.times if recording.times is not None and len(recording.times) > 1 else None
    unit = unit or recording.unit
    is_flat = all(set(sensor) == {"x", "y"} for sensor in sensors.values())
    own_axes = axes or recording.axes or (("x", "y") if is_flat else None)
    unknown = {
        "rate= (frames a second)": rate is None and recording.rate is None and times is None,
        "unit= (such as mm or cm)": not unit,
        "axes= (forward and up, such as [x,z] or [-y,z]) or bite_plate=": not (own_axes or bite_plate),
    }
    if any(unknown.values()):
        raise InputError(f"the file does not say it all: give {' and '.join(k for k, v in unknown.items() if v)}")

    if bite_plate:
        positions = _on_bite_plane(recording, list(sensors.values()), bite_plate, axes)
    else:
        names, signs = parse_axes(own_axes or ())
        positions = recording.coordinates(list(sensors.values()), names)
        for axis in np.flatnonzero(np.less(signs, 0)):
            positions[..., axis] *= -1
    if (scale := millimetres(str(unit))) != 1:
        positions *= scale

    own_rate = recording.rate
    if times is not None:
        positions, own_rate = uniform_clock(times, positions)
    if rate is not None and own_rate and not abs(float(rate) / own_rate - 1) <= RATE_TOLERANCE:
        raise InputError(f"its rate is {own_rate:g} Hz, but rate={rate} was given")
    start = recording.start if recording.times is None else float(recording.times[0])
    return Track(torch.from_numpy(positions).contiguous(), tuple(sensors), float(own_rate or rate or 0), start)


def _on_bite_plane(
    recording: RawTrack, sensors: list[Sensor], bite_plate: BitePlate, axes: Sequence[str] | None
) -> np.ndarray:
    plate: Mapping[str, Any] = bite_plate if isinstance(bite_plate, Mapping) else {"file": bite_plate}
    if "file" not in plate or set(plate) - {"file", "sensors"}:
        raise InputError("bite_plate= must be a file, or {file: ..., sensors: [front, back, side]}")
    with reading(plate["file"]) as path:
        origin, directions = bite_plane(
            _read_plate(path.resolve(), path.stat().st_mtime_ns), plate.get("sensors"), axes
        )
    points = recording.coordinates(sensors, "xyz")
    positions = ((points - origin) @ directions).astype(np.float32)
    elsewhere = [sensor == recording.sensors.get(recording.head_reference or "") for sensor in sensors]
    positions[:, elsewhere] = points[:, elsewhere, :2]
    return positions


@lru_cache(maxsize=2)
def _read_plate(path: Path, _modified: int) -> RawTrack:
    """One plate serves all of a speaker's files."""
    return read_raw(path)
