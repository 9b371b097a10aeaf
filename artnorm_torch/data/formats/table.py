"""CSV and TSV tables, with a frame a row. Carstens' text export is one."""

import re
from pathlib import Path

import numpy as np
import pandas as pd

from artnorm_torch.data.files.delimited import Sheet, are_numbers
from artnorm_torch.data.files.tables import write_table
from artnorm_torch.data.files.text import tidy, unguarded
from artnorm_torch.data.formats.columns import column_titles, coordinate, named_sensors
from artnorm_torch.data.formats.ndi import is_ndi_header, read_ndi
from artnorm_torch.data.formats.raw import RawTrack, Sensor
from artnorm_torch.data.markers import usual_spelling
from artnorm_torch.data.track import Track
from artnorm_torch.errors import InputError

TIME = re.compile(
    r"#?\s*(?:t|times?|timestamp|(?=sec))[\s_]*[\[(]?(?P<unit>s|secs?|seconds|ms|msec|milliseconds)?[\])]?",
    re.IGNORECASE,
)
LONGEST_STEP = 0.1  # seconds: a time without a unit that steps further is likely in milliseconds or frames


def read_table(path: Path) -> RawTrack:
    """Named columns with or without a time, an NDI Wave table, or bare numbers."""
    sheet = Sheet.read(path, _is_header)
    if is_ndi_header(sheet.first):
        return read_ndi(path, sheet)
    if are_numbers(sheet.first):
        values = sheet.numbers(range(len(sheet.first)), timed=False)
        ends_in_delimiter = np.isnan(values[:, sheet.width :]).all()
        return RawTrack(values[:, : sheet.width] if ends_in_delimiter else values)

    titles = [unguarded(tidy(title)) for title in sheet.first]
    sensors, unit = named_sensors(titles)
    clocks = [(column, match) for column, title in enumerate(titles) if (match := TIME.fullmatch(title))][:1]
    columns = [column for sensor in sensors.values() for column in sensor.values()]
    values = sheet.numbers(columns + [column for column, _ in clocks], timed=bool(clocks))
    packed: dict[str, Sensor] = {
        usual_spelling(name): {axis: columns.index(column) for axis, column in sensor.items()}
        for name, sensor in sensors.items()
    }
    if not clocks:
        return RawTrack(values, packed, unit=unit)

    times, clock = values[:, -1], clocks[0][1]
    if not clock["unit"] and len(times) > 1 and (times[1:] - times[:-1]).min() > LONGEST_STEP:
        raise InputError(
            f"the column {clock.string} steps too far for seconds: call it time_ms or time_s, or remove it"
        )
    return RawTrack(values, packed, times=times / (1000 if (clock["unit"] or "s")[0] in "mM" else 1), unit=unit)


def write_csv(path: Path, track: Track) -> None:
    """The columns `time_s`, `UL_x_mm`, `UL_y_mm`, …; a missing value is an empty cell."""
    table = pd.DataFrame(track.positions.flatten(1).numpy(), columns=column_titles(track.markers))
    table.insert(0, "time_s", track.times.numpy())
    write_table(table, path)


def _is_header(titles: list[str]) -> bool:
    """Whether two columns belong to one sensor."""
    names = [match["name"].casefold() for title in titles if (match := coordinate(title))]
    return is_ndi_header(titles) or len(set(names)) < len(names)
