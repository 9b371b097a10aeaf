"""Tables of positions: wide, with a frame a row, or long, with a row for each sensor of each frame."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

from artnorm_torch.data.files.cells import Table, filled_width, read_cells
from artnorm_torch.data.files.delimited import NUMBER, Sheet
from artnorm_torch.data.files.text import plain_name
from artnorm_torch.data.files.vocabulary import find_columns, spelled, stem
from artnorm_torch.data.formats import columns
from artnorm_torch.data.formats.channels import channel_name
from artnorm_torch.data.formats.headers import open_table, titles_of
from artnorm_torch.data.formats.matrix import from_array
from artnorm_torch.data.formats.ndi import is_ndi_header, read_ndi
from artnorm_torch.data.formats.raw import RawTrack, Sensor
from artnorm_torch.data.formats.stacking import frame_of_rows, split_recordings, usual_step
from artnorm_torch.data.keys import current_spelling
from artnorm_torch.data.markers import usual_spelling
from artnorm_torch.errors import InputError

LONGEST_STEP = 0.1  # seconds: a time without a unit that steps further is likely in milliseconds or frames
LEAST_LIKELIHOOD = 0.6  # DeepLabCut's own default, below which it does not show a point
# Besides the speaker, these columns tell recordings apart.
RECORDING = re.compile(
    r"id|utt|utterance|trial|sweep|file|path|recording|rec|token|take|repetition|repeat|rep|session|block|"
    r"item|prompt|sentence|stimulus|date(and)?(time)?(ofrecording)?"
)
NAMELESS = ("", "pos", "position", "coord", "coords", "coordinate", "loc", "location")


@dataclass(frozen=True, eq=False)
class Rows:
    """A table's rows, read.

    Attributes:
        recording: all the rows as if they were one recording's frames.
        sensor_names: in a long table, each row's sensor.
        texts: by their place in the table, the other columns that were asked for.
    """

    recording: RawTrack
    sensor_names: pd.Categorical | None
    texts: dict[int, pd.Categorical]

    @property
    def clock(self) -> np.ndarray | None:
        """Each row's time or frame number."""
        return self.recording.frames if self.recording.times is None else self.recording.times

    def without_tiers(self, titles: Sequence[str], keys: Collection[int]) -> list[int]:
        """`keys` without a column of prompts that is empty here and there, as it labels stretches of one recording."""
        prompts = [key for key in keys if key in self.texts and stem(titles[key]) in ("prompt", "sentence", "stimulus")]
        return [key for key in keys if key not in prompts or not (self.texts[key] == "").any()]

    def split(self, keys: Collection[int]) -> list[np.ndarray]:
        """The rows of each recording, told apart by these columns and by the clock."""
        texts = [self.texts[column] for column in keys if column in self.texts]
        return split_recordings(len(self.recording.values), texts, self.clock, self.sensor_names)

    def take(self, rows: np.ndarray) -> tuple[RawTrack, np.ndarray]:
        """The recording that some `rows` make, and the first row of each of its frames."""
        whole = self.recording
        if self.sensor_names is None:
            is_stretch = rows[-1] - rows[0] + 1 == len(rows)
            part = replace(whole, values=whole.values[slice(rows[0], rows[-1] + 1) if is_stretch else rows])
        else:
            part, rows = self._widened(rows, self.sensor_names)
        times = None if whole.times is None else whole.times[rows]
        return replace(part, times=times, frames=None if whole.frames is None else whole.frames[rows]), rows

    def _widened(self, rows: np.ndarray, sensor_names: pd.Categorical) -> tuple[RawTrack, np.ndarray]:
        sensor_of_rows, codes = pd.factorize(sensor_names.codes[rows])
        names = [usual_spelling(channel_name(sensor_names.categories[code])) for code in codes]
        if not all(names) or len(set(map(plain_name, names))) < len(names):
            raise InputError(f"its sensors' names are empty, or are one name spelled in two ways: {names}")
        frames = frame_of_rows(None if self.clock is None else self.clock[rows], sensor_of_rows)
        (axes,) = self.recording.sensors.values()
        values = np.full((frames.max() + 1, len(names), len(axes)), np.nan)
        values[frames, sensor_of_rows] = self.recording.values[rows][:, list(axes.values())]
        sensors = {
            name: {axis: index * len(axes) + place for place, axis in enumerate(axes)}
            for index, name in enumerate(names)
        }
        first_rows = rows[np.unique(frames, return_index=True)[1]]
        listed = [sensor for name, sensor in sensors.items() if not re.fullmatch(r"ch\d+", name)]
        values = values.reshape(len(values), -1)
        return replace(self.recording, values=values, sensors=sensors, listed=listed), first_rows


def read_table(path: Path, of_points: bool = False) -> RawTrack:
    """One recording: named columns, an NDI Wave table, or bare numbers.

    Args:
        of_points: whether the rows are the points of an outline, so that none is lost with a blank row.
    """
    table = open_table(path)
    if isinstance(table, Sheet) and is_ndi_header(table.titles):
        return read_ndi(path, table)
    if isinstance(table, Sheet) and not table.has_header:
        return _read_bare(table, of_points)
    titles = titles_of(table)
    keys = key_columns(titles)
    rows = read_rows(table, keys, of_points)
    recordings = rows.split(rows.without_tiers(titles, keys))
    if len(recordings) > 1:
        is_command_line = current_spelling().is_command_line
        remedy = "data=table data.root=FILE" if is_command_line else 'load_corpus("table", FILE), or data=table'
        raise InputError(f"it stacks {len(recordings)} recordings, not one; open it as a corpus, with {remedy}")
    return rows.take(recordings[0])[0]


def key_columns(titles: Sequence[str]) -> list[int]:
    """The columns that tell one recording from another."""
    speakers = find_columns(titles, "speaker")
    return [column for column, title in enumerate(titles) if column in speakers or RECORDING.fullmatch(stem(title))]


def read_rows(table: Table, texts: Collection[int], of_points: bool = False) -> Rows:
    """Read the positions and the clock, and as text those of the columns `texts` that are neither."""
    titles = titles_of(table)
    first_row = table.first_row()
    if not first_row:
        raise InputError("it has a header but no frames")
    sensors, unit = columns.named_sensors(titles)
    if not sensors:
        raise InputError("not a table of positions: it has no columns such as UL_x, UL_y")
    time, time_unit = columns.time_column(titles) or (None, "")
    counter = None if time is not None else _counter_column(titles, first_row)
    clock = counter if time is None else time
    sensor_column = _sensor_column(titles, first_row, sensors, has_clock=clock is not None)
    likelihoods = _likelihood_columns(titles, sensors)

    numbers = [column for sensor in sensors.values() for column in sensor.values()]
    places = {column: place for place, column in enumerate(numbers)}
    numbers += [*likelihoods.values(), *([] if clock is None else [clock])]
    wanted = sorted({*texts, *([] if sensor_column is None else [sensor_column])} - set(numbers))
    values, words = read_cells(table, numbers, wanted, timed=clock is not None or of_points)
    read_texts = dict(zip(wanted, words, strict=True))

    packed = {name: {axis: places[column] for axis, column in sensor.items()} for name, sensor in sensors.items()}
    for name, column in likelihoods.items():
        is_unlikely = ~(values[:, numbers.index(column)] >= LEAST_LIKELIHOOD)
        for place in packed[name].values():
            values[is_unlikely, place] = np.nan
    lower_names = [name.casefold() for name in sensors]
    copies = [name for name in sensors if columns.is_variant(name.casefold(), lower_names, columns.COPY_AFFIX)]
    in_pixels = unit in columns.PIXELS or bool(likelihoods and not unit)
    recording = RawTrack(
        values,
        {usual_spelling(name or "ch1"): sensor for name, sensor in packed.items()},
        copies=copies,
        times=None if time is None else _seconds(values[:, -1], titles[time], time_unit),
        frames=None if counter is None else _counted(values[:, -1]),
        unit=None if in_pixels else unit,
        in_pixels=in_pixels,
        axes=("x", "-y") if in_pixels else None,  # an image's rows count downward
    )
    return Rows(recording, None if sensor_column is None else read_texts.pop(sensor_column), read_texts)


def _read_bare(sheet: Sheet, of_points: bool) -> RawTrack:
    """Numbers with no header, or under titles that name no coordinates."""
    count = len(sheet.titles)
    width = filled_width(sheet.first_row())
    titles = sheet.above if len(sheet.above) == count and filled_width(sheet.above) >= width else []
    time, time_unit = columns.time_column(titles) or (None, "")
    values = read_cells(sheet, range(count), timed=of_points or time is not None).numbers
    if np.isnan(values[:, width:]).all():  # every line ends in a delimiter
        values = values[:, :width]
    if not titles or all(re.fullmatch(r"(v|var|x|col|column)?[ _]?\d+", title, re.IGNORECASE) for title in titles):
        return from_array(values)
    times = None if time is None else _seconds(values[:, time], titles[time], time_unit)
    return RawTrack(values, is_bare=True, unknown_titles=titles, times=times)


def _counter_column(titles: Sequence[str], first_row: Sequence[str]) -> int | None:
    column = columns.frame_column(titles)
    return column if column is not None and NUMBER.fullmatch("".join(first_row[column : column + 1])) else None


def _counted(numbers: np.ndarray) -> np.ndarray | None:
    """A column called sample may as well number the recording as its frames."""
    if np.isnan(numbers).any():
        raise InputError(f"row {np.isnan(numbers).argmax() + 1} below the header has no frame number")
    return numbers if numbers.min() < numbers.max() else None


def _seconds(times: np.ndarray, title: str, unit: str) -> np.ndarray:
    if not np.isfinite(times).all():
        raise InputError(f"row {np.isfinite(times).argmin() + 1} below the header has no time")
    if not unit and usual_step(times) > LONGEST_STEP:
        raise InputError(f"the column {title} steps too far for seconds: call it time_ms or time_s, or remove it")
    return times / 1000 if unit == "ms" else times


def _sensor_column(
    titles: Sequence[str], first_row: Sequence[str], sensors: dict[str, Sensor], has_clock: bool
) -> int | None:
    """In a long table, the column that names each row's sensor."""
    if len(sensors) > 1:
        return None
    is_nameless = spelled(*sensors) in NAMELESS
    found = find_columns(titles, "marker") or find_columns(titles, "channel")
    if found and (is_nameless or stem(titles[found[0]]) not in ("name", "channel")):
        return found[0]
    keys = key_columns(titles)
    for column, cell in enumerate(first_row[: len(titles)]):
        is_text = cell[:1].isalpha() and cell.lower() not in ("nan", "na")
        if is_nameless and not has_clock and is_text and column not in keys:
            raise InputError(f"if its column {titles[column]} names each row's sensor, call it sensor; else add a time")
    return None


def _likelihood_columns(titles: Sequence[str], sensors: Collection[str]) -> dict[str, int]:
    """By sensor, the column that says how sure a video tracker was of it."""
    places = {title.casefold(): column for column, title in enumerate(titles)}
    wanted = {name: f"{name}_likelihood".lstrip("_").casefold() for name in sensors}
    return {name: places[title] for name, title in wanted.items() if title in places}
