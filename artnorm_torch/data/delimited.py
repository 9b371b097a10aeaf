"""Delimited text as machines write it and spreadsheets save it: the one place where it is split into cells."""

import csv
import io
import re
import unicodedata
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

DELIMITERS = ("\t", ";", ",", "|", " ")
TITLE_LINES = 100  # how far down the header is looked for
MISSING = ("", "nan", "-nan", "na", "n/a", "#n/a", "null", "none")
NUMBER = re.compile(r"[-+−]?(\d+[.,]?\d*|[.,]\d+)(e[-+]?\d+)?", re.IGNORECASE)


def read_text(path: Path) -> str:
    """The text of a UTF-8 file, with plain newlines."""
    try:
        text = path.read_text("utf-8-sig")
    except UnicodeDecodeError as error:
        raise ValueError("not UTF-8 text; if it is a table, save it with the UTF-8 encoding (CSV UTF-8)") from error
    if "\0" in text:
        raise ValueError("not UTF-8 text: it holds null bytes")
    return text


def split(line: str, delimiter: str) -> list[str]:
    """One line's cells, trimmed."""
    if delimiter == " ":
        return line.split()
    return [cell.strip() for cell in next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])]


def are_numbers(cells: Sequence[str]) -> bool:
    """Whether the cells make a row of data: two or more, each a number or missing."""
    return len(cells) > 1 and any(cells) and all(NUMBER.fullmatch(c) or c.lower() in MISSING for c in cells)


@dataclass(frozen=True)
class Sheet:
    """The lines of a table, from its first row on.

    Attributes:
        first: the cells of the header or, where there is none, of the first row of numbers.
        lines: the rows of data.
        offset: how many lines of the file come before `lines`.
    """

    first: list[str]
    lines: list[str]
    delimiter: str
    offset: int

    @classmethod
    def find(cls, text: str, is_header: Callable[[list[str]], bool] = lambda _: False, offset: int = 0) -> "Sheet":
        """The table that starts at the first header or row of numbers; what stands above it is a title."""
        lines = text.split("\n")
        for index, line in enumerate(lines[:TITLE_LINES]):
            for delimiter in DELIMITERS:
                cells = split(line, delimiter)
                if delimiter == "," and re.search(r",\d+ +[-+]?\d", line):  # decimal commas between spaces
                    continue
                if (header := is_header(cells)) or are_numbers(cells):
                    return cls(cells, lines[index + header :], delimiter, offset + index + header)
        raise ValueError("not a table of positions: it has no header such as UL_x, UL_y and no row of numbers")

    @property
    def width(self) -> int:
        """The number of columns, without empty ones at the end."""
        return max(index for index, cell in enumerate(self.first) if cell) + 1

    def numbers(self, columns: Sequence[int], timed: bool) -> np.ndarray:
        """The (rows, columns) numbers, NaN where missing. Rows of empty cells are skipped if each row is `timed`."""
        line_numbers, rows = self._rows(timed)
        decimal = "," if self.delimiter != "," and re.search(r"\d,\d", "\n".join(rows[:50])) else "."
        table = pd.read_csv(
            io.BytesIO("\n".join(rows).encode()),
            sep=r"\s+" if self.delimiter == " " else self.delimiter,
            header=None,
            usecols=columns,
            decimal=decimal,
            skipinitialspace=True,
            low_memory=False,
        )
        if len(table) != len(rows):
            raise ValueError("a quotation mark is left open, or a cell runs over several lines")
        texts = [column for column, dtype in table.dtypes.items() if dtype.kind not in "fiu"]
        if texts:
            has_points = decimal == "." and any((table[c].dropna() % 1).any() for c in table if c not in texts)
            table[texts] = _parse(table[texts], line_numbers, decimal, has_points)
        return table[list(columns)].to_numpy(np.float64)

    def _rows(self, timed: bool) -> tuple[list[int], list[str]]:
        """The lines that hold data, and their numbers. Each must have the table's width."""
        delimiter, width, padding = self.delimiter, self.width, self.delimiter + ' \t"'
        numbers, rows, blank = [], [], 0
        for number, line in enumerate(self.lines, self.offset + 1):
            if not line.strip(padding) or line[0] == "#":
                blank = blank or (number if delimiter != " " and line[:1] in (delimiter, '"') else 0)
                continue
            if blank and not timed:
                raise ValueError(
                    f"line {blank} has only empty cells, and with no time column it may be a blank row or a missing "
                    "frame: delete it, or write NaN in it"
                )
            if delimiter == " " or line.count(delimiter) != width - 1:
                cells = split(line, delimiter)
                if len(cells) < width or any(cells[max(width, len(self.first)) :]):
                    raise ValueError(
                        f"line {number} has {len(cells)} cells, not {width}: it is cut short or misaligned"
                    )
            numbers.append(number)
            rows.append(line)
        if not rows:
            raise ValueError("it has a header but no frames")
        return numbers, rows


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
            raise ValueError(f"line {line_numbers[row]}, column {table.columns[column] + 1}: {cells[index]!r} {cause}")
    return values.to_numpy(np.float64).reshape(table.shape)


def read_records(
    path: Path, required: Collection[str], aliases: Mapping[str, str] | None = None
) -> dict[int, dict[str, str]]:
    """A table of text: by line number, each row's filled cells under their columns' names, in lower case.

    Args:
        required: the columns that every row must fill.
        aliases: other names that people give the columns.
    """

    def names(cells: Sequence[str]) -> list[str]:
        spelled = (re.sub(r"[\W_]+", "_", cell.casefold()).strip("_") for cell in cells)
        bare = (re.sub(r"(?<=.)_(file|path|name|id)$", "", name) for name in spelled)
        return [(aliases or {}).get(name, name) for name in bare]

    lines = read_text(path).split("\n")
    candidates = [(i, d, names(split(line, d))) for i, line in enumerate(lines[:TITLE_LINES]) for d in DELIMITERS[:-1]]
    index, delimiter, header = max(candidates, key=lambda candidate: len(set(required) & set(candidate[2])))
    if absent := [name for name in required if name not in header]:
        raise ValueError(f"it has no column {absent[0]!r}; the header must name {', '.join(required)}")
    if repeated := [name for name in header if name and header.count(name) > 1]:
        raise ValueError(f"two columns mean {repeated[0]!r}")

    reader = csv.reader(
        (line + "\n" for line in lines[index + 1 :]), delimiter=delimiter, skipinitialspace=True, strict=True
    )
    records = {}
    for row in reader:
        number, cells = index + 1 + reader.line_num, [tidy(cell) for cell in row]
        if not any(cells) or names(cells) == header:
            continue
        if any(cells[len(header) :]):
            raise ValueError(f"line {number} has more cells than the header; quote any cell that holds {delimiter!r}")
        records[number] = {name: cell for name, cell in zip(header, cells, strict=False) if name and cell}
        if unfilled := [name for name in required if name not in records[number]]:
            raise ValueError(f"line {number} has no {unfilled[0]}")
    if not records:
        raise ValueError("it has a header but no rows")
    return records


def tidy(text: str) -> str:
    """`text` trimmed, and with accents composed, so that names that look the same are the same."""
    return unicodedata.normalize("NFC", text.replace("\xa0", " ").replace("\u200b", "").strip())
