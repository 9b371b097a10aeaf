"""The `markers` option: which of a file's channels to read, and what to call them."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from artnorm_torch.data.files.disk import reading
from artnorm_torch.data.files.records import read_records
from artnorm_torch.data.formats.raw import RawTrack, Sensor, evenly_spaced
from artnorm_torch.errors import InputError

Channel = str | int | Sequence[int]
Markers = Sequence[str | None] | Mapping[str, Channel | None] | Path
MATRIX_WIDTHS = (2, 3, 5, 6, 7)  # x y; x y z; and with two angles, an error and an extra


def choose(recording: RawTrack, markers: Markers | None) -> dict[str, Sensor]:
    """The sensors that `markers` asks for, under their new names."""
    if isinstance(markers, str | Path):
        markers = read_channel_map(Path(markers))
    if isinstance(markers, Mapping):
        return {str(name): find(recording, channel) for name, channel in markers.items() if channel is not None}
    if not recording.sensors:
        recording = _divide(recording, markers)
    elif markers and all(name and _named(recording, name) for name in markers):
        return {str(name): find(recording, name) for name in markers if name}
    if markers is None:
        return dict(recording.sensors)

    if not all(re.fullmatch(r"ch\d+", name) or name == recording.head_reference for name in recording.sensors):
        absent = [str(name) for name in markers if not (name and _named(recording, name))]
        raise InputError(f"it has no marker {', '.join(absent)}; it has {', '.join(recording.sensors)}")
    channels = list(recording.sensors) if len(markers) == len(recording.sensors) else recording.used()
    if len(markers) != len(channels):
        raise InputError(
            f"markers= has {len(markers)} names for {len(recording.sensors)} channels, of which {len(channels)} are in "
            f"use ({', '.join(channels)}); name each, or give markers={{NAME: channel, ...}}"
        )
    if len(names := [name for name in markers if name]) > len(set(names)):
        raise InputError(f"markers= repeats a name: {', '.join(names)}")
    return {str(name): recording.sensors[channel] for name, channel in zip(markers, channels, strict=True) if name}


def find(recording: RawTrack, channel: Channel) -> Sensor:
    """A sensor by its name or its channel's number or, in a bare matrix, by its columns. All count from 1."""
    count = recording.values.shape[1]
    if not recording.sensors:
        if isinstance(channel, str | int) or len(channel) not in (2, 3) or not all(1 <= c <= count for c in channel):
            raise InputError(f"markers= must give each marker's 2 or 3 columns, from 1 to {count}, not {channel}")
        return {axis: column - 1 for axis, column in zip("xyz", channel, strict=False)}
    number = re.fullmatch(r"(\d+)([.,]0+)?", str(channel))
    name = _named(recording, f"ch{int(number[1])}" if number else str(channel))
    if name is None:
        raise InputError(f"it has no channel {channel}; it has {', '.join(recording.sensors)}")
    return recording.sensors[name]


def read_channel_map(path: Path) -> dict[str, str]:
    """A table with the columns `channel` and `marker`, as {marker: channel}. Rows without a marker are left out."""
    with reading(path) as path:
        aliases = dict.fromkeys(("name", "sensor", "sensor_location"), "marker")
        rows = [row for row in read_records(path, ["channel"], aliases).values() if "marker" in row]
        if not rows:
            raise InputError("a channel map needs a column 'marker', with the names")
        for column in ("marker", "channel"):
            values = [row[column] for row in rows]
            if repeated := [value for value in values if values.count(value) > 1]:
                raise InputError(f"the {column} {repeated[0]} is listed twice")
        return {row["marker"]: row["channel"] for row in rows}


def _named(recording: RawTrack, name: str) -> str | None:
    if name in recording.sensors:
        return name
    names = {own.casefold(): own for own in recording.sensors}
    return ({"ch1": recording.head_reference} | names).get(str(name).casefold())


def _divide(recording: RawTrack, markers: Sequence[str | None] | None) -> RawTrack:
    """A bare matrix, shared evenly among the markers."""
    count = recording.values.shape[1]
    if not markers or count / len(markers) not in MATRIX_WIDTHS:
        raise InputError(
            f"its {count} columns have no names such as UL_x: give markers=[...], a name for each sensor in turn, or "
            "markers={NAME: [forward column, up column], ...}"
        )
    return replace(recording, sensors=evenly_spaced(len(markers), count // len(markers)))
