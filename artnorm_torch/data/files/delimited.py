"""Delimited text as machines write it and spreadsheets save it: the one place where it is split into cells."""

import csv
import io
import re
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from artnorm_torch.data.files.text import decode
from artnorm_torch.errors import InputError

DELIMITERS = ("\t", ";", ",", "|", " ")
TITLE_LINES = 100  # how far down the header is looked for
PARALLEL_BYTES = 5 * 2**20  # pandas shares a larger file among the cores
LINE = re.compile(rb"[^\r\n]*(\r\n?|\n|$)")
MISSING = ("", "nan", "-nan", "na", "n/a", "#n/a", "null", "none")
NUMBER = re.compile(r"[-+−]?(\d+[.,]?\d*|[.,]\d+)(e[-+]?\d+)?", re.IGNORECASE)


def split(line: str, delimiter: str) -> list[str]:
    """One line's cells, trimmed."""
    if delimiter == " ":
        return line.split()
    return [cell.strip() for cell in next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])]


def are_numbers(cells: Sequence[str]) -> bool:
    """Whether the cells make a row of data. Most being numbers is enough, so that one with a fault is not a title."""
    filled = [cell for cell in cells if cell]
    count = sum(bool(NUMBER.fullmatch(cell)) or cell.lower() in MISSING for cell in filled)
    return len(cells) > 1 and count > len(filled) / 2


@dataclass(frozen=True)
class Sheet:
    """A table of numbers, from its first row on. It stays in bytes, which pandas parses without a copy.

    Attributes:
        first: the cells of the header or, where there is none, of the first row of numbers.
        body: the rows of data.
        offset: how many lines of the file come before them.
        path: the file, if pandas may read the body from there, which it does on several cores.
    """

    first: list[str]
    body: bytes
    delimiter: str
    offset: int
    path: Path | None = None

    @classmethod
    def read(cls, path: Path, is_header: Callable[[list[str]], bool] = lambda _: False) -> "Sheet":
        """The table in a file, as `find` finds it."""
        sheet = cls.find(data := path.read_bytes(), is_header)
        above = data[: len(data) - len(sheet.body)]
        is_plain = b'"' not in above and above.count(b"\n") == sheet.offset  # so pandas counts the same lines
        return replace(sheet, path=path) if is_plain and len(data) > PARALLEL_BYTES else sheet

    @classmethod
    def find(cls, data: bytes, is_header: Callable[[list[str]], bool] = lambda _: False, offset: int = 0) -> "Sheet":
        """The table that starts at the first header or row of numbers; what stands above it is a title."""
        for index, match in enumerate(islice(LINE.finditer(data), TITLE_LINES)):
            line = decode(match[0]).rstrip("\n")
            for delimiter in (delimiter for delimiter in DELIMITERS if delimiter in line):
                if delimiter == "," and re.search(r",\d+ +[-+]?\d", line):  # decimal commas between spaces
                    continue
                cells = split(line, delimiter)
                is_numbering = _is_numbering(cells)
                if are_numbers(cells) and not is_numbering:
                    return cls(cells, data[match.start() :], delimiter, offset + index)
                if is_numbering or is_header(cells):
                    return cls(cells, data[match.end() :], delimiter, offset + index + 1)
        raise InputError("not a table of positions: it has no header such as UL_x, UL_y and no row of numbers")

    @property
    def width(self) -> int:
        """The number of columns, without empty ones at the end."""
        return max(index for index, cell in enumerate(self.first) if cell) + 1

    def numbers(self, columns: Sequence[int], timed: bool) -> np.ndarray:
        """The (rows, columns) numbers, NaN where missing. Rows of empty cells are skipped if each row is `timed`."""
        if self.width - 1 in columns and not self.body.endswith((b"\n", b"\r")):
            self._check_last_number()
        decimal = "," if self.delimiter != "," and re.search(rb"\d,\d", self.body[:5000]) else "."
        if (values := self._as_written(columns, decimal)) is not None:
            return values
        line_numbers, rows = self._rows(timed)
        table = self._table(io.BytesIO("\n".join(rows).encode()), decimal, usecols=columns, low_memory=False)
        if len(table) != len(rows):
            raise InputError("a quotation mark is left open, or a cell runs over several lines")
        if texts := [column for column, dtype in table.dtypes.items() if dtype.kind not in "fiu"]:
            has_points = decimal == "." and any((table[c].dropna() % 1).any() for c in table if c not in texts)
            table[texts] = _parse(table[texts], line_numbers, decimal, has_points)
        return table[list(columns)].to_numpy(np.float64)

    def _check_last_number(self) -> None:
        """A file that was cut inside its last number shows it only by having fewer digits there than above."""
        lines = self.body[-20_000:].splitlines()[1:]
        digits = [len(re.sub(rb"\D", b"", line.rsplit(self.delimiter.encode(), 1)[-1])) for line in lines]
        if len(digits) > 10 and digits[-1] < min(digits[:-1]):
            raise InputError("it seems cut short inside its last number; if it is whole, end it with a newline")

    def _table(self, source: Path | io.BytesIO, decimal: str, **options: Any) -> pd.DataFrame:
        separator = r"\s+" if self.delimiter == " " else self.delimiter
        return pd.read_csv(source, sep=separator, header=None, decimal=decimal, skipinitialspace=True, **options)

    def _as_written(self, columns: Sequence[int], decimal: str) -> np.ndarray | None:
        """The numbers of a table that is regular, as machines write it; None if its lines need looking at."""
        try:
            with warnings.catch_warnings(action="ignore", category=pd.errors.DtypeWarning):
                table = self._table(
                    self.path or io.BytesIO(self.body), decimal, skiprows=self.offset if self.path else 0
                )
        except ValueError:
            return None
        if table.shape[1] != len(self.first):
            return None
        is_whole = len(columns) == len(self.first)  # then NumPy reorders the columns, which is quicker
        values = (table if is_whole else table.take(columns, axis=1)).to_numpy()
        if values.dtype.kind not in "fi":
            return None
        # pandas pads a short row with NaN: then the cells are counted.
        if np.isnan(values[:, -1]).any() if is_whole else table[len(self.first) - 1].hasnans:
            marks = self.body.translate(None, bytes(set(range(256)) - set(f'{self.delimiter}\n"'.encode())))
            row = self.delimiter.encode() * (len(self.first) - 1)
            if self.delimiter == " " or marks.rstrip(b"\n") != b"\n".join([row] * len(values)):
                return None
            if np.isnan(values).all(1).any():
                return None
        return values[:, columns if is_whole else range(len(columns))].astype(np.float64, copy=False)

    def _rows(self, timed: bool) -> tuple[list[int], list[str]]:
        """The lines that hold data, and their numbers. Each must have the table's width."""
        delimiter, width, padding = self.delimiter, self.width, self.delimiter + ' \t"'
        numbers, rows, longer, blank = [], [], [], 0
        for number, line in enumerate(decode(self.body).split("\n"), self.offset + 1):
            if not line.strip(padding) or line.startswith("# "):
                blank = blank or (number if delimiter != " " and line[:1] in (delimiter, '"') else 0)
                continue
            if blank and not timed:
                raise InputError(
                    f"line {blank} has only empty cells, and with no time column it may be a blank row or a missing "
                    "frame: delete it, or write NaN in it"
                )
            if delimiter == " " or line.count(delimiter) != width - 1:
                cells = split(line, delimiter)
                if len(cells) > len(self.first):
                    longer.append((number, len(cells)))
                if len(cells) < width or any(cells[len(self.first) :]):
                    raise InputError(
                        f"line {number} has {len(cells)} cells, not {width}: it is cut short or misaligned"
                    )
            numbers.append(number)
            rows.append(line)
        if 0 < len(longer) < len(rows):  # a delimiter that ends every line is harmless
            raise InputError(f"line {longer[0][0]} has {longer[0][1]} cells, not {width}: it is misaligned")
        if not rows:
            raise InputError("it has a header but no frames")
        return numbers, rows


def _is_numbering(cells: Sequence[str]) -> bool:
    """Whether the cells are 0, 1, 2, …, the header that pandas gives to nameless columns."""
    filled = [cell for cell in cells if cell]
    return len(filled) > 2 and all(cell == str(index) for index, cell in enumerate(filled))


def _parse(table: pd.DataFrame, line_numbers: list[int], decimal: str, has_points: bool) -> np.ndarray:
    """Columns that pandas left as text: padded, quoted decimal commas, a typographic minus, or not numbers at all."""
    cells = pd.Series(table.fillna("").astype(str).to_numpy().ravel()).str.strip().str.replace("−", "-")
    values = pd.to_numeric(cells.str.replace(",", "."), errors="coerce")
    commas, points = cells.str.contains(",", regex=False), cells.str.contains(".", regex=False)
    faults = {
        "is not a number": values.isna() & ~cells.str.lower().isin(MISSING),
        "has a decimal point, but others have decimal commas": points & (decimal == ","),
        "has a comma, but others have decimal points": commas & (has_points or points.any()),
    }
    for cause, wrong in faults.items():
        if wrong.any():
            row, column = divmod(index := int(wrong.argmax()), table.shape[1])
            raise InputError(f"line {line_numbers[row]}, column {table.columns[column] + 1}: {cells[index]!r} {cause}")
    return values.to_numpy(np.float64).reshape(table.shape)
