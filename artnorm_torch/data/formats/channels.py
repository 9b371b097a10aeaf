"""The `markers` option: which of a file's channels to read, and what to call them."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from artnorm_torch.data.files.disk import naming
from artnorm_torch.data.files.records import read_records
from artnorm_torch.data.files.text import whole_number
from artnorm_torch.data.formats.raw import RawTrack, Sensor, evenly_spaced
from artnorm_torch.data.keys import key
from artnorm_torch.errors import InputError

Channel = int | str | Sequence[int]
Markers = Sequence[str | None] | Mapping[str, Channel | None] | Path
MATRIX_WIDTHS = (2, 3, 5, 6, 7)  # x y; x y z; and with two angles, an error and an extra


def choose(recording: RawTrack, markers: Markers | None) -> dict[str, Sensor]:
    """The sensors that `markers` asks for, under their new names."""
    if isinstance(markers, str | Path):
        markers = read_channel_map(Path(markers))
    if isinstance(markers, Mapping):
        return {str(name): find(recording, channel) for name, channel in markers.items() if channel is not None}
    if markers and all(name and _own_name(recording, name) for name in markers):
        return {str(name): find(recording, name) for name in markers if name}
    if recording.is_bare:
        recording = _divided(recording, markers)
    if markers is None:
        return {name: sensor for name, sensor in recording.sensors.items() if name not in recording.copies}

    if not all(re.fullmatch(r"ch\d+", name) or name == recording.head_reference for name in recording.sensors):
        absent = [str(name) for name in markers if not (name and _own_name(recording, name))]
        raise InputError(f"it has no marker {', '.join(absent)}; it has {', '.join(recording.sensors)}")
    channels = list(recording.sensors) if len(markers) == len(recording.sensors) else recording.used()
    if len(markers) != len(channels):
        raise InputError(
            f"{key('markers')} has {len(markers)} names for {len(recording.sensors)} channels, of which "
            f"{len(channels)} are in use ({', '.join(channels)}); name each, or give {{NAME: channel, ...}}"
        )
    names = [name for name in markers if name]
    if len(names) > len(set(names)):
        raise InputError(f"{key('markers')} repeats a name: {', '.join(names)}")
    return {str(name): recording.sensors[channel] for name, channel in zip(markers, channels, strict=True) if name}


def find(recording: RawTrack, channel: Channel) -> Sensor:
    """A sensor by its name or its channel's number or, in a bare matrix, by its columns. All count from 1."""
    is_list = isinstance(channel, Sequence) and not isinstance(channel, str)
    if recording.is_bare and (is_list or not recording.sensors):
        return _by_columns(recording, channel)
    name = _own_name(recording, channel_name(str(channel)))
    if name is None:
        raise InputError(f"it has no channel {channel}; it has {', '.join(recording.sensors)}")
    return recording.sensors[name]


def channel_name(text: str) -> str:
    """`ch7` for the number 7, and any name as it is."""
    number = whole_number(text)
    return text if number is None else f"ch{number}"


def read_channel_map(path: Path) -> dict[str, str]:
    """A table with the columns `channel` and `marker`, as {marker: channel}. Rows without a marker are left out."""
    with naming(path) as path:
        rows = [row for row in read_records(path, ["channel"], ["marker"]).values() if "marker" in row]
        if not rows:
            raise InputError("a channel map needs a column 'marker', with the names")
        for column in ("marker", "channel"):
            values = [channel_name(row[column]) for row in rows]
            for value in values:
                if values.count(value) > 1:
                    raise InputError(f"the {column} {value} is listed twice")
        return {row["marker"]: row["channel"] for row in rows}


def _by_columns(recording: RawTrack, columns: Channel) -> Sensor:
    count = recording.values.shape[1]
    numbers: list[Any] = list(columns) if isinstance(columns, Sequence) else []
    if len(numbers) not in (2, 3) or any(number not in range(1, count + 1) for number in numbers):
        raise InputError(f"{key('markers')} must give each marker's 2 or 3 columns, from 1 to {count}, not {columns}")
    return {axis: int(number) - 1 for axis, number in zip("xyz", numbers, strict=False)}


def _own_name(recording: RawTrack, name: str) -> str | None:
    """The file's spelling of `name`. A head reference is also channel 1."""
    if name in recording.sensors:
        return name
    names = {own.casefold(): own for own in recording.sensors}
    return ({"ch1": recording.head_reference} | names).get(str(name).casefold())


def _divided(recording: RawTrack, markers: Sequence[str | None] | None) -> RawTrack:
    """A bare matrix, shared evenly among the markers."""
    count = recording.values.shape[1]
    by_number = "{NAME: [forward column, up column], ...}"
    if recording.unknown_titles:
        titles = ", ".join(recording.unknown_titles[:8]) + (", …" if count > 8 else "")
        raise InputError(f"its columns ({titles}) have no names such as UL_x: give {key('markers')} as {by_number}")
    if markers and count / len(markers) in MATRIX_WIDTHS:
        return replace(recording, sensors=evenly_spaced(len(markers), count // len(markers)))
    if not recording.sensors:
        raise InputError(
            f"its {count} columns have no names such as UL_x: give {key('markers')} as a list, with a name for each "
            f"sensor in turn, or as {by_number}"
        )
    return recording
