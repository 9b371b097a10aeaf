"""Tables of text, such as manifests and prompt lists, and the numbers and paths in their cells."""

import math
import os
import re
import unicodedata
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path

from artnorm_torch.data.files.delimited import NUMBER, Sheet, read_sheet
from artnorm_torch.data.files.disk import expanded
from artnorm_torch.data.files.text import tidy, unguarded, whole_number
from artnorm_torch.data.files.vocabulary import NAMES, TIMES, Column, find_columns, name_columns
from artnorm_torch.errors import InputError

Record = dict[str, str]
CHANNEL_NAMES = {"a": 1, "l": 1, "left": 1, "b": 2, "r": 2, "right": 2}


def read_records(
    path: Path, required: Sequence[str], optional: Collection[str] = (), main: str | None = None
) -> dict[int, Record]:
    """A table of text: by line number, each row's filled cells under their columns' meanings, or as tags.

    Args:
        required: the meanings, from the vocabulary, that every row must fill.
        optional: those that it may.
        main: the meaning of a column called file or path.
    """
    sheet = _find_header(path, required, optional, main)
    titles = [tidy(title) for title in sheet.titles]
    columns = name_columns(titles, [*required, *optional], main)
    units = sheet.row_of_units()
    if units:
        for index, (column, unit) in enumerate(zip(columns, units, strict=False)):
            if column.name in TIMES and unit.lower() in ("ms", "msec"):
                columns[index] = Column(column.name, "ms")
        sheet = sheet.without_first_row()
    records = {}
    for number, row in sheet.rows():
        cells = [unguarded(tidy(cell)) for cell in row]
        if not any(cells) or cells == titles:  # joined files repeat their header
            continue
        if any(cells[len(columns) :]):
            raise InputError(
                f"line {number} has more cells than the header; quote any cell that holds {sheet.delimiter!r}"
            )
        records[number] = to_record(columns, cells)
        for name in required:
            if name not in records[number]:
                raise InputError(f"line {number} has no {name}")
    if not records:
        raise InputError("it has a header but no rows")
    return records


def to_record(columns: Sequence[Column], cells: Sequence[str]) -> Record:
    """The filled cells under their columns' names. A unit in a column's title goes with its cell."""
    return {name: cell + unit for (name, unit), cell in zip(columns, cells, strict=False) if name and cell}


def take_number(row: Record, column: str, units: Mapping[str, float]) -> float:
    """Take a number out of `row`. It may have a decimal comma, and one of `units`, by whose size it is divided."""
    text = row.pop(column)
    digits = re.sub(rf"\s*({'|'.join(units)})$", "", text.lower())
    if not NUMBER.fullmatch(digits):
        raise InputError(f"its {column} must be a number, not {text!r}")
    if column == "rate" and re.fullmatch(r"\d[.,]\d{3}", digits):
        raise InputError(f"its rate {text} may have a thousands separator; write it without one")
    value = float(digits.replace(",", ".").replace("−", "-"))
    if not math.isfinite(value):
        raise InputError(f"its {column} {text} is too large")
    return value / units.get(text.lower().removeprefix(digits).strip(), 1)


def take_seconds(row: Record, column: str) -> float | None:
    """Take a time out of `row`, if it has one."""
    return take_number(row, column, {"ms": 1000, "s": 1}) if column in row else None


def take_span(row: Record) -> tuple[float, float | None] | None:
    """Take the start and the end, or duration, out of `row`. With neither start nor end, it is the whole recording."""
    if "start" not in row and "end" not in row:
        return None
    start = take_seconds(row, "start")
    end = take_seconds(row, "end")
    if "duration" in row and (start is None or end is None):
        duration = take_seconds(row, "duration") or 0.0
        start = round((end or 0) - duration, 9) if start is None else start
        end = round(start + duration, 9)
    start = start or 0.0
    if start < 0 or (end is not None and end <= start):
        raise InputError(f"it runs from {start:g} to {'the end' if end is None else f'{end:g} s'}")
    return start, end


def take_channel(row: Record) -> int | None:
    """Take the audio's channel out of `row`, if it has one."""
    if "channel" not in row:
        return None
    text = row.pop("channel")
    channel = whole_number(text) or CHANNEL_NAMES.get(text.lower())
    if channel is None:
        raise InputError(f"its channel must be left, right or a number counted from 1, not {text!r}")
    return channel


def cell_path(folder: Path, text: str) -> Path:
    """The file that a cell names, from `folder`. Files that came from a Mac have their accents decomposed."""
    paths = [folder / expanded(unicodedata.normalize(form, text).replace("\\", "/")) for form in ("NFC", "NFD")]
    return next(filter(os.path.exists, paths), paths[0])


def _find_header(path: Path, required: Sequence[str], optional: Collection[str], main: str | None) -> Sheet:
    def named(cells: Sequence[str], meanings: Collection[str]) -> list[str]:
        return [name for name in meanings if name in NAMES and find_columns(cells, name, name == main)]

    def score(cells: list[str]) -> int:
        return len(named(cells, [*required, *optional])) if len(named(cells, required)) == len(required) else 0

    sheet = read_sheet(path, score, of_numbers=False)
    if sheet:
        return sheet
    nearest = read_sheet(path, lambda cells: len(named(cells, required)), of_numbers=False)
    present = named(nearest.titles, required) if nearest else []
    absent = next(name for name in required if name not in present)
    raise InputError(f"it has no column {absent!r}; the header must name {', '.join(required)}")
