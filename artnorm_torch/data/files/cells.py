"""The cells of a table of numbers, parsed by pandas: quickly where its rows are regular, line by line where not."""

import csv
import io
import re
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from artnorm_torch.data.files.delimited import MISSING, Sheet, split
from artnorm_torch.data.files.disk import reading
from artnorm_torch.data.files.text import tidy, unguarded
from artnorm_torch.errors import InputError

PARALLEL_BYTES = 5 * 2**20  # pandas shares a larger file among the cores, if it opens the file itself
MISSING_SPELLINGS = [*MISSING, *(word.upper() for word in MISSING), "NaN", "None"]
SUMMARY = re.compile(r"(grand )?totals?:?|sum|mean|average", re.IGNORECASE)


class Cells(NamedTuple):
    """The columns that were asked for: `numbers` (rows, columns), NaN where missing, and `texts`, "" where empty."""

    numbers: np.ndarray
    texts: list[pd.Categorical]


@dataclass(frozen=True)
class Parquet:
    """A Parquet file, whose columns are read as a `Sheet`'s are."""

    path: Path
    titles: list[str]

    @classmethod
    def read(cls, path: Path) -> "Parquet":
        """Its columns' names."""
        import pyarrow.parquet

        with reading(path, "it is damaged, or not a Parquet file"):
            return cls(path, pyarrow.parquet.read_schema(path).names)

    def first_row(self) -> list[str]:
        """The first row's cells as text, or none."""
        import pyarrow.parquet

        with reading(self.path), pyarrow.parquet.ParquetFile(self.path) as file:
            batch = next(file.iter_batches(1), None)
            return [] if batch is None else [str(column[0].as_py()) for column in batch.columns]


Table = Sheet | Parquet


def read_cells(table: Table, numbers: Sequence[int], texts: Sequence[int] = (), timed: bool = True) -> Cells:
    """Read some of a table's columns, counted from 0.

    Args:
        timed: whether each row has its time, so that a row of empty cells can be skipped without losing a frame.
    """
    if isinstance(table, Parquet):
        return _read_parquet(table, numbers, texts)
    _check_last_row(table, numbers)
    return _read_regular(table, numbers, texts) or _read_irregular(table, numbers, texts, timed)


def filled_width(cells: Sequence[str]) -> int:
    """The number of cells, without the empty ones at the end."""
    return max((index + 1 for index, cell in enumerate(cells) if cell), default=0)


def _read_parquet(table: Parquet, numbers: Sequence[int], texts: Sequence[int]) -> Cells:
    import pyarrow
    import pyarrow.parquet

    def column(index: int, kind: Any) -> Any:
        with reading(table.path, f"its column {table.titles[index]} cannot be read as {kind}"):
            return file.read([table.titles[index]]).column(0).cast(kind, safe=False)

    with pyarrow.parquet.ParquetFile(table.path) as file:
        values = np.empty((file.metadata.num_rows, len(numbers)), order="F")
        for place, index in enumerate(numbers):
            values[:, place] = column(index, pyarrow.float64()).to_numpy()
        words = [column(index, pyarrow.string()).fill_null("").dictionary_encode().to_pandas() for index in texts]
    return Cells(values, [_tidied(series, may_be_guarded=False) for series in words])


def _check_last_row(sheet: Sheet, numbers: Sequence[int]) -> None:
    """Refuse a row of totals, and a file that was cut inside its last number."""
    is_ended = sheet.data.endswith((b"\n", b"\r"))
    tail = sheet.data[max(sheet.start, len(sheet.data) - (50 * len(sheet.titles) + 500 if is_ended else 20_000)) :]
    lines = tail.decode(errors="ignore").rstrip().splitlines()[1:]
    if len(lines) < 2:
        return
    before, last = (split(line, sheet.delimiter)[:1] for line in lines[-2:])
    if last != before and SUMMARY.fullmatch("".join(last)):
        raise InputError(f"its last row begins with {last[0]!r}, so it is no frame; delete it")
    if not is_ended and len(sheet.titles) - 1 in numbers:  # a cut shows only as fewer digits than above
        digits = [len(re.sub(r"\D", "", line.rsplit(sheet.delimiter, 1)[-1])) for line in lines]
        if len(digits) > 10 and digits[-1] < min(digits[:-1]):
            raise InputError("it seems cut short inside its last number; if it is whole, end it with a newline")


def _read_regular(sheet: Sheet, numbers: Sequence[int], texts: Sequence[int]) -> Cells | None:
    """The cells of a table as machines write it; None if its lines need looking at."""
    is_spaced = sheet.delimiter == " "
    # Given every column, pandas refuses a row that is too long, and ends a short one with NaN.
    takes_all = not texts and (is_spaced or len(numbers) >= len(sheet.titles) - 1)
    if not takes_all and not _has_even_rows(sheet):
        return None
    opening = sheet.data[sheet.start : sheet.start + 5000]
    has_commas = sheet.delimiter != "," and b"," in opening and re.search(rb"\d,\d", opening)
    options: dict[str, Any] = {
        "sep": r"\s+" if is_spaced else sheet.delimiter,
        "decimal": "," if has_commas else ".",
        "usecols": None if takes_all else [*numbers, *texts],
    }
    try:
        table = _parse(numbers, texts, **_source(sheet), **options)
    except ValueError:
        return None
    if takes_all and table.shape[1] != len(sheet.titles):
        return None
    if len(numbers) == table.shape[1]:  # NumPy reorders columns faster than pandas does
        values = table.to_numpy()[:, np.searchsorted(sorted(numbers), numbers)]
    else:
        values = table[list(numbers)].to_numpy()
    if values.dtype.kind not in "fi":
        return None
    if _may_be_thousands(opening.decode(errors="ignore"), options["decimal"]):
        whole_shares = (values[:200] == np.rint(values[:200])).mean(0)
        if ((whole_shares > 0.05) & (whole_shares < 1)).any():
            return None
    last = len(sheet.titles) - 1
    ends = values[:, numbers.index(last)] if last in numbers else table.iloc[:, -1]
    if takes_all and pd.isna(ends).any() and not _has_even_rows(sheet):
        return None
    if np.isnan(values[np.isnan(values[:, -1])]).all(1).any():  # a row of empty cells
        return None
    return Cells(values.astype(np.float64, copy=False), [_tidied(table[column]) for column in texts])


def _source(sheet: Sheet) -> dict[str, Any]:
    """Where pandas finds the rows."""
    above = sheet.data[: sheet.start]
    counts_alike = b'"' not in above and above.count(b"\n") == sheet.lines_above
    if sheet.path and counts_alike and len(sheet.data) > PARALLEL_BYTES:
        return {"source": sheet.path, "skiprows": sheet.lines_above}
    buffer = io.BytesIO(sheet.data)
    buffer.seek(sheet.start)
    return {"source": buffer, "low_memory": len(sheet.data) > PARALLEL_BYTES}


def _has_even_rows(sheet: Sheet) -> bool:
    """Whether each line is one row with as many cells as the header."""
    if sheet.delimiter == " ":
        return False
    others = bytes(set(range(256)) - set(f'{sheet.delimiter}\r\n"'.encode()))
    above = sheet.data[: sheet.start].translate(None, others)
    tail = sheet.data[-1000:]
    ending = tail[len(tail.rstrip(b"\r\n")) :].translate(None, others)
    marks = sheet.data.translate(None, others)[len(above) :].removesuffix(ending).replace(b"\r\n", b"\n") + b"\n"
    if b'"' in marks:
        marks = re.sub(rb'"[^"\n]*"', b"", marks)
    row = (sheet.delimiter * (len(sheet.titles) - 1) + "\n").encode()
    return marks == row * (len(marks) // len(row))


def _read_irregular(sheet: Sheet, numbers: Sequence[int], texts: Sequence[int], timed: bool) -> Cells:
    rows = _data_rows(sheet, timed)
    text = io.StringIO()
    writer = csv.writer(text, delimiter="\t", lineterminator="\n")
    writer.writerows([cells[column] for column in numbers] for cells in rows.values())
    plain = text.getvalue().replace("−", "-")
    if "," in plain and "." in plain:
        _refuse_mixed_decimals(rows, numbers)
    for mark in ",.":
        if _may_be_thousands(plain, mark):
            _refuse_thousands(rows, numbers, mark)
    table = _parse([], [], io.BytesIO(plain.replace(",", ".").encode()), sep="\t", skip_blank_lines=False)
    for place, column in enumerate(numbers):
        if table[place].dtype.kind not in "fiu":
            table[place] = _numbers_in_text(table[place], rows, column)
    words = [pd.Series([cells[column] for cells in rows.values()], dtype=object) for column in texts]
    return Cells(table.to_numpy(np.float64), [_tidied(series) for series in words])


def _data_rows(sheet: Sheet, timed: bool) -> dict[int, list[str]]:
    """By line number, the rows that hold data. Each must have the table's width."""
    count = len(sheet.titles)
    width = filled_width(sheet.titles) or count
    rows = {}
    empty_line = None
    for number, cells in sheet.rows():
        if not any(map(str.strip, cells)):
            empty_line = empty_line or (number if len(cells) > 1 else None)
        elif not cells[0].startswith("# "):
            if empty_line and not timed:
                raise InputError(
                    f"line {empty_line} has only empty cells, and with no time column it may be a blank row or a "
                    "missing frame: delete it, or write NaN in it"
                )
            if len(cells) < width or any(map(str.strip, cells[count:])):
                raise InputError(f"line {number} has {len(cells)} cells, not {width}: it is cut short or misaligned")
            if cells[1:2] != sheet.titles[1:2] or cells != sheet.titles:  # joined files repeat their header
                rows[number] = cells
            elif not timed:
                raise InputError(f"line {number} repeats the header, as if it began another recording")
    if not rows:
        raise InputError("it has a header but no frames")
    longer = [number for number, cells in rows.items() if len(cells) > count]
    if 0 < len(longer) < len(rows):  # a delimiter that ends every line is harmless
        raise InputError(f"line {longer[0]} has {len(rows[longer[0]])} cells, not {width}: it is misaligned")
    return rows


def _refuse_mixed_decimals(rows: dict[int, list[str]], numbers: Sequence[int]) -> None:
    def first(mark: str) -> str:
        places = ((number, column) for number, cells in rows.items() for column in numbers if mark in cells[column])
        number, column = next(places)
        return f"{rows[number][column].strip()!r} in line {number}, column {column + 1}"

    raise InputError(f"it mixes decimal points ({first('.')}) with commas ({first(',')}); write all numbers alike")


def _may_be_thousands(text: str, mark: str) -> bool:
    """Whether `text` has numbers with this mark, and all are like 1,234: none is like 0,234 or 1,23."""
    unlike = rf"[{mark}](?!\d{{3}}\b)\d+\D|(?<!\d)0[{mark}]\d|\d{{4}}[{mark}]"
    return mark in text and not re.search(unlike, text)


def _refuse_thousands(rows: dict[int, list[str]], numbers: Sequence[int], mark: str) -> None:
    """Among whole numbers, 1,234 is likelier to be one of them than a fraction."""
    for column in numbers:
        cells = {number: row[column].strip() for number, row in rows.items()}
        marked = [number for number, cell in cells.items() if mark in cell]
        if marked and any(re.fullmatch(r"-?[1-9]\d*", cell) for cell in cells.values()):
            raise InputError(
                f"line {marked[0]}, column {column + 1}: {cells[marked[0]]!r} may have a thousands separator; write "
                "it without one, or give all fractions the same number of decimals"
            )


def _numbers_in_text(cells: pd.Series, rows: dict[int, list[str]], column: int) -> pd.Series:
    """A column that pandas left as text: its numbers are padded, or one is no number."""
    cells = cells.fillna("").astype(str).str.strip()
    values = pd.to_numeric(cells, errors="coerce")
    wrong = values.isna() & ~cells.str.lower().isin(MISSING)
    if wrong.any():
        number = list(rows)[wrong.argmax()]
        raise InputError(f"line {number}, column {column + 1}: {rows[number][column].strip()!r} is not a number")
    return values


def _parse(numbers: Sequence[int], texts: Sequence[int], source: Path | io.BytesIO, **options: Any) -> pd.DataFrame:
    if texts:  # in which NA is a name, and 007 is not 7
        options |= {"dtype": dict.fromkeys(texts, object), "keep_default_na": False}
    missing = dict.fromkeys(numbers, MISSING_SPELLINGS) if texts else ["*"]
    with warnings.catch_warnings(action="ignore", category=pd.errors.DtypeWarning):
        return pd.read_csv(source, header=None, skipinitialspace=True, na_values=missing, **options)


def _tidied(column: pd.Series, may_be_guarded: bool = True) -> pd.Categorical:
    """A column of text, in which texts that only look different are one."""
    places, written = pd.factorize(column)
    texts = [tidy(unguarded(text) if may_be_guarded else text) for text in written]
    codes, distinct = pd.factorize(np.array([*texts, ""], object))  # a missing value's place is -1, which is the last
    return pd.Categorical.from_codes(codes[places], distinct)
