"""Track files. Each format's module reads a `RawTrack`; here it becomes a `Track`, whatever the format."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import lru_cache
from importlib import import_module
from pathlib import Path
from typing import Any, Required, TypedDict

import numpy as np
import torch
from torch import Tensor

from artnorm_torch.data.corpus import Label
from artnorm_torch.data.files.audio import as_floats
from artnorm_torch.data.files.delimited import TABLE_SUFFIXES
from artnorm_torch.data.files.disk import expanded, naming
from artnorm_torch.data.formats import carstens, est, matrix
from artnorm_torch.data.formats.channels import Channel, Markers, choose
from artnorm_torch.data.formats.clock import uniform_clock
from artnorm_torch.data.formats.columns import column_titles, millimetres
from artnorm_torch.data.formats.geometry import bite_plane, parse_axes
from artnorm_torch.data.formats.mview_writer import write_mview
from artnorm_torch.data.formats.raw import RawTrack, Sensor, Tiers
from artnorm_torch.data.keys import key, section
from artnorm_torch.data.markers import articulators
from artnorm_torch.data.settings import checked, without_unset
from artnorm_torch.data.track import Track
from artnorm_torch.errors import InputError

RATE_TOLERANCE = 0.01
BY_OPENING = {est.MAGIC: est.read_est, carstens.MAGIC: carstens.read_ag501, matrix.NPY_MAGIC: matrix.read_npy}
# A module and its function. Some modules need pandas or SciPy, which are slow to import, so each waits for a file.
BY_SUFFIX = {
    ".txy": ("xrmb", "read_xrmb"),
    ".pos": ("carstens", "read_ag500"),
    ".mat": ("mview", "read_matlab"),
    ".npz": ("matrix", "read_npz"),
    **dict.fromkeys((*TABLE_SUFFIXES, ".txt", ".parquet"), ("table", "read_table")),
}
SUFFIXES = (".ema", ".npy", *BY_SUFFIX)


class BitePlate(TypedDict, total=False):
    """A recording of a bite plate, with the channels of its sensors and of one on the head."""

    file: Required[Path]
    sensors: Sequence[Channel] | None
    head: Channel | None


class ReadOptions(TypedDict, total=False):
    """`read_track`'s options, as the `read` of a data config gives them."""

    markers: Markers | None
    rate: float | None
    unit: str | None
    axes: Sequence[str] | str | None
    bite_plate: BitePlate | Path | None


def read_track(
    path: str | Path,
    *,
    markers: Markers | str | None = None,
    rate: float | None = None,
    unit: str | None = None,
    axes: Sequence[str] | None = None,
    bite_plate: str | Path | Mapping[str, Any] | None = None,
) -> Track:
    """Read one recording's marker positions from a file in any format of docs/formats.md.

    A file that describes itself needs no option, and the error names any that it does need.

    Args:
        path: the file.
        markers: names to keep or, for nameless channels, a name for each (None skips one); or {name: channel}, where a
            channel is a name, a number or a bare matrix's columns, counted from 1; or a table of channel and marker.
        rate: frames a second.
        unit: um, mm, cm, m, or a multiple such as 0.01mm or the size of a pixel. It replaces the file's own.
        axes: the file's forward and up axes, such as ("x", "z") or ("-y", "z").
        bite_plate: a recording of the sensors on a bite plate, to whose plane the track is rotated; or
            {"file": path, "sensors": [front, back, side]} where they are not the only ones, in that order.

    Returns:
        The track in millimetres, x forward and y up, on a uniform clock, with NaN where it is missing. Channels that
        are all zero or all missing are dropped.

    Example:
        >>> _ = open("lips.csv", "w").write("time,UL_x,UL_y\\n0.00,1.0,0.5\\n0.01,1.5,0.5\\n")
        >>> track = an.read_track("lips.csv", unit="cm")
        >>> track.markers, track.rate, track.positions[1].tolist()
        (('UL',), 100.0, [[15.0, 5.0]])
    """
    given = {"markers": markers, "rate": rate, "unit": unit, "axes": axes, "bite_plate": bite_plate}
    with naming(path) as path, section("read"):
        options = checked(without_unset(given), ReadOptions)
        return to_track(read_raw(path), **options)


def write_track(
    path: str | Path,
    track: Track,
    *,
    waveform: Tensor | None = None,
    sample_rate: int | None = None,
    labels: Sequence[Label] | Tiers | None = None,
) -> None:
    """Write a track in float32, whole or not at all. `read_track` reads it back with no option.

    Args:
        path: a .csv, .npz, .ema (EST) or .mat (MVIEW) file. Its folder is made if need be.
        track: what to write.
        waveform: audio (samples,), which only an MVIEW file takes.
        sample_rate: the audio's, in Hz.
        labels: phones, or tiers such as {"phones": ..., "words": ...}, which only an MVIEW file takes.

    Returns:
        Nothing.

    Example:
        >>> an.write_track("out/lips.csv", an.Track(torch.tensor([[[9.5, 4.0]]]), ["UL"], rate=100))
        >>> open("out/lips.csv").read().split()
        ['time_s,UL_x_mm,UL_y_mm', '0,9.5,4']
    """
    path = Path(path)
    suffix = path.suffix.lower()
    track = replace(track, positions=track.positions.detach().to("cpu", torch.float32))
    writers = {".csv": _write_csv, ".npz": matrix.write_npz, ".ema": est.write_est}
    if suffix in writers:
        writers[suffix](path, track)
    elif suffix != ".mat":
        raise InputError(f"{path}: tracks are written as {', '.join(writers)} or .mat")
    elif waveform is not None and not sample_rate:
        raise InputError(f"{path}: a waveform needs its sample_rate")
    else:
        samples = None if waveform is None else as_floats(torch.as_tensor(waveform)).numpy(force=True)
        tiers = labels if isinstance(labels, Mapping) else {"phones": labels or ()}
        write_mview(path, track, samples, sample_rate, tiers)


def read_raw(path: Path) -> RawTrack:
    """What a file says. Its first bytes give the format or, where the format has no such mark, its suffix does."""
    with path.open("rb") as file:
        opening = file.read(32).removeprefix(b"\xef\xbb\xbf")
    suffix = path.suffix.lower()
    if not opening:
        raise InputError("the file is empty")
    if suffix == ".amp":
        raise InputError("it holds a Carstens machine's amplitudes; read the .pos file that is computed from them")
    read = next((read for magic, read in BY_OPENING.items() if opening.startswith(magic)), None)
    if read is None:
        if suffix not in BY_SUFFIX:
            raise InputError(f"not a track: it has no EST, AG501 or NumPy header, and is not {', '.join(BY_SUFFIX)}")
        module, function = BY_SUFFIX[suffix]
        read = getattr(import_module(f"{__name__}.{module}"), function)
    recording = read(path)
    if not len(recording.values):
        raise InputError("it has no frames")
    return recording


def unstated(recording: RawTrack, defaults: Mapping[str, Any]) -> dict[str, Any]:
    """Of options that were given for many files at once, those that this file does not settle itself."""
    stated = {"unit": recording.unit, "rate": recording.rate}
    options = {name: value for name, value in defaults.items() if value is not None and not stated.get(name)}
    if recording.has_times and "rate" in options:
        options["likely_rate"] = options.pop("rate")
    return options


def to_track(
    recording: RawTrack,
    markers: Markers | None = None,
    rate: float | None = None,
    unit: str | None = None,
    axes: Sequence[str] | None = None,
    bite_plate: BitePlate | Path | None = None,
    likely_rate: float | None = None,
) -> Track:
    """`recording` under `read_track`'s options. `likely_rate` only helps to read coarsely rounded time stamps."""
    sensors = {name: sensor for name, sensor in choose(recording, markers).items() if recording.is_used(sensor)}
    if not sensors:
        raise InputError("it has no positions: every channel is all zero or all missing")
    unit = unit or recording.unit or recording.usual_unit
    is_flat = all(set(sensor) == {"x", "y"} for sensor in sensors.values())
    own_axes = axes or recording.axes or (("x", "y") if is_flat else None)
    unknown = []
    if rate is None and recording.rate is None and not recording.has_times:
        unknown.append(f"{key('rate')} (frames a second)")
    if not unit:
        example = "the millimetres in a pixel, such as 0.25mm" if recording.in_pixels else "such as mm or cm"
        unknown.append(f"{key('unit')} ({example})")
    if not (own_axes or bite_plate):
        unknown.append(f"{key('axes')} (forward and up, such as [x,z] or [-y,z]) or {key('bite_plate')}")
    if unknown:
        raise InputError(f"the file does not say it all: give {' and '.join(unknown)}")

    if bite_plate:
        positions = _on_bite_plane(recording, sensors, bite_plate, axes)
    else:
        names, signs = parse_axes(own_axes or ())
        positions = recording.coordinates(list(sensors.values()), names)
        for axis in np.flatnonzero(np.less(signs, 0)):
            positions[..., axis] *= -1
    scale = millimetres(str(unit))
    if scale != 1:
        positions *= scale

    own_rate = recording.rate
    if recording.times is not None and recording.has_times:
        positions, own_rate = uniform_clock(recording.times, positions, rate or likely_rate)
    elif recording.frames is not None and len(recording.frames) > 1:
        positions = _by_frame_numbers(recording.frames, positions)
    if rate is not None and own_rate and not abs(rate / own_rate - 1) <= RATE_TOLERANCE:
        raise InputError(f"its rate is {own_rate:g} Hz, but {key('rate')}{rate:g} was given")
    start = recording.start if recording.times is None else float(recording.times[0])
    return Track(torch.from_numpy(positions).contiguous(), tuple(sensors), float(own_rate or rate or 0), start)


def _by_frame_numbers(frames: np.ndarray, positions: np.ndarray) -> np.ndarray:
    """With NaN for the numbers that are skipped."""
    steps = np.diff(frames)
    if not steps.all():
        raise InputError(
            f"two rows are frame {frames[np.abs(steps).argmin()]:g}; if each row is one sensor's, call the column "
            "that names it sensor"
        )
    return uniform_clock(frames, positions, rate=1 / steps.min())[0]


def _on_bite_plane(
    recording: RawTrack, sensors: dict[str, Sensor], bite_plate: BitePlate | Path, axes: Sequence[str] | None
) -> np.ndarray:
    plate = bite_plate if isinstance(bite_plate, dict) else BitePlate(file=bite_plate)
    with naming(plate["file"]) as path:
        raw_plate = _read_plate(expanded(path).resolve(), path.stat().st_mtime_ns)
        origin, directions = bite_plane(raw_plate, plate.get("sensors"), plate.get("head"), axes)
    points = recording.coordinates(list(sensors.values()), "xyz")
    positions = ((points - origin) @ directions).astype(np.float32)
    unmoved = recording.sensors.get(recording.in_machine_frame or "")
    for index, (name, sensor) in enumerate(sensors.items()):
        if sensor == unmoved and not articulators([name]):
            positions[:, index] = points[:, index, :2]
    return positions


@lru_cache(maxsize=2)
def _read_plate(path: Path, _modified: int) -> RawTrack:
    """One plate serves all of a speaker's files."""
    return read_raw(path)


def _write_csv(path: Path, track: Track) -> None:
    """The columns `time_s`, `UL_x_mm`, `UL_y_mm`, …; a missing value is an empty cell."""
    import pandas as pd

    from artnorm_torch.data.files.tables import write_table

    table = pd.DataFrame(track.positions.flatten(1).numpy(), columns=column_titles(track.markers))
    table.insert(0, "time_s", track.times.numpy())
    write_table(table, path)
