"""Tables as machines write them and spreadsheets save them: the one place that finds a header and its delimiter."""

import csv
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import islice
from pathlib import Path

from artnorm_torch.data.files.text import decode
from artnorm_torch.data.files.workbooks import WORKBOOK_SUFFIXES, sheets_as_csv
from artnorm_torch.errors import InputError

TABLE_SUFFIXES = (".csv", ".tsv", *WORKBOOK_SUFFIXES)
DELIMITERS = ("\t", ";", ",", "|", " ")
TITLE_LINES = 100  # how far down the header is looked for
RIVAL_LINES = 5  # a title may look a little like a header, so a better one is looked for this far below it
LINE = re.compile(rb"([^\r\n]*)(?:\r\n?|\n|$)")
MISSING = ("", "nan", "-nan", "na", "n/a", "#n/a", "null", "none", "*")
NUMBER = re.compile(r"[-+−]?(\d+[.,]?\d*|[.,]\d+)(e[-+]?\d+)?", re.IGNORECASE)

UNIT = re.compile(
    r"([umcµμ]?m|px|pixels?|deg(rees)?|rad|°)(/s.{0,2})?|m?s(ec)?|seconds|hz|db|%|#|a\.u\.", re.IGNORECASE
)

HeaderScore = Callable[[list[str]], int]  # how many of a line's cells name columns that are sought


@dataclass(frozen=True)
class Sheet:
    """A table's text, with its header found. It stays in bytes, which pandas parses without a copy.

    Attributes:
        titles: the header's cells or, if it has none, as many empty ones as the first row has cells.
        above: the cells of the line before, which may be a title or a part of the header.
        data: the whole text, in UTF-8.
        start: where the rows begin in `data`.
        path: a file that holds exactly `data`.
    """

    titles: list[str]
    above: list[str]
    data: bytes = field(repr=False)
    start: int
    delimiter: str
    path: Path | None = None

    @property
    def has_header(self) -> bool:
        """Whether any column has a title."""
        return any(self.titles)

    @property
    def lines_above(self) -> int:
        """How many lines come before the rows."""
        return len(self.data[: self.start].splitlines())

    def first_row(self) -> list[str]:
        """The cells of the first line that is not blank, or none."""
        return self._first_line()[0]

    def row_of_units(self) -> list[str]:
        """If the first row gives units, each column's, without brackets, and "" where it has none."""
        cells = self.first_row()
        units = [cell.strip("[]()- ") for cell in cells]
        return units if any(cells) and all(map(UNIT.fullmatch, filter(None, units))) else []

    def without_first_row(self) -> "Sheet":
        """The table below its first row."""
        return replace(self, start=self._first_line()[1])

    def rows(self) -> Iterator[tuple[int, list[str]]]:
        """Each row's line number and untrimmed cells. A quoted cell may run over several lines."""
        lines = re.split(r"\r\n?|\n", self.data[self.start :].decode())
        first_number = self.lines_above + 1
        index = 0
        while index < len(lines):
            count = 1
            if self.delimiter == " ":
                cells = split(lines[index], " ")
            elif '"' in lines[index]:
                cells, count = self._quoted_row(lines, index, first_number + index)
            else:
                cells = lines[index].split(self.delimiter)
            yield first_number + index, cells
            index += count

    def _first_line(self) -> tuple[list[str], int]:
        for match in LINE.finditer(self.data, self.start):
            if match[1].strip():
                return split(match[1].decode(), self.delimiter), match.end()
        return [], len(self.data)

    def _quoted_row(self, lines: list[str], index: int, number: int) -> tuple[list[str], int]:
        """The cells of the row that starts at `lines[index]`, and how many lines it takes."""
        line = lines[index]
        following = (lines[later] + "\n" for later in range(index, len(lines)))
        reader = csv.reader(following, delimiter=self.delimiter, skipinitialspace=True, strict=True)
        try:
            cells = next(reader)
        except csv.Error:
            pass
        else:
            # Two stray quotation marks would join two whole rows into one.
            whole = len(self.titles) - 1
            joins_rows = any("\n" in cell and cell.count(self.delimiter) >= whole for cell in cells)
            if not (joins_rows and line.count(self.delimiter) == whole):
                return cells, reader.line_num
        if self.delimiter in "\t|":  # such tables, as Common Voice's, often take a quotation mark for plain text
            return line.split(self.delimiter), 1
        if line.count('"') % 2:
            raise InputError(f"line {number} leaves a quotation mark open")
        return split(line, self.delimiter), 1


def read_sheet(path: Path, score: HeaderScore, of_numbers: bool) -> Sheet | None:
    """The table in a text file or a workbook, as `find_sheet` finds it."""
    if path.suffix.lower() in WORKBOOK_SUFFIXES:
        found = {name: find_sheet(text, score, of_numbers, [","]) for name, text in sheets_as_csv(path).items()}
        sheets = {name: sheet for name, sheet in found.items() if sheet}
        sheets = {name: sheet for name, sheet in sheets.items() if sheet.has_header} or sheets
        if len(sheets) > 1:
            raise InputError(f"its sheets {' and '.join(sheets)} each hold a table; keep one, or save each as a CSV")
        return next(iter(sheets.values()), None)
    data = path.read_bytes()
    if not data.isascii() or b"\0" in data:
        return find_sheet(decode(data).encode(), score, of_numbers)
    sheet = find_sheet(data, score, of_numbers)
    return sheet and replace(sheet, path=path)


def find_sheet(
    data: bytes, score: HeaderScore, of_numbers: bool, delimiters: Sequence[str] = DELIMITERS, start: int = 0
) -> Sheet | None:
    """The table in UTF-8 `data`. Its header is the line that gives the best `score` with some delimiter.

    Args:
        of_numbers: whether it is a table of numbers, which may have spaces for delimiters, and need have no header.
    """
    best = None
    best_score = 0
    last_index = TITLE_LINES
    previous = ""
    for index, match in enumerate(islice(LINE.finditer(data, start), TITLE_LINES)):
        line = match[1].decode()
        for delimiter in _likely_delimiters(line, delimiters, of_numbers):
            cells = split(line, delimiter)
            if of_numbers and are_numbers(cells) and (best or not _is_title(cells, delimiter, data, match.end())):
                rows_start = match.end() if _is_numbering(cells) else match.start()
                return best or Sheet([""] * len(cells), split(previous, delimiter), data, rows_start, delimiter)
            cells_score = score(cells)
            if cells_score > best_score:
                best = Sheet(cells, split(previous, delimiter), data, match.end(), delimiter)
                best_score = cells_score
                last_index = index + RIVAL_LINES
            if cells_score:  # the delimiters that come later, and above all spaces, may be inside its titles
                break
        if index == last_index:
            break
        previous = line if line.strip() else previous
    return best


def split(line: str, delimiter: str) -> list[str]:
    """One line's cells, trimmed."""
    if '"' not in line:
        return line.split() if delimiter == " " else [cell.strip() for cell in line.split(delimiter)]
    if delimiter == " ":
        return [cell.strip('"') for cell in re.findall(r'"[^"]*"|\S+', line)]
    try:
        return [cell.strip() for cell in next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))]
    except csv.Error as error:
        raise InputError(f"not a table ({error})") from error


def are_numbers(cells: Sequence[str]) -> bool:
    """Whether the cells make a row of data. Most being numbers is enough, so that one with a fault is not a title."""
    filled = [cell for cell in cells if cell]
    return len(cells) > 1 and sum(map(_is_number, filled)) > len(filled) / 2


def _likely_delimiters(line: str, delimiters: Sequence[str], of_numbers: bool) -> list[str]:
    present = [delimiter for delimiter in delimiters if delimiter in line and (of_numbers or delimiter != " ")]
    if "," in present and " " in present and re.search(r",\d+ +[-+]?\d", line) and not re.search("[a-df-z]", line):
        present.remove(",")  # decimal commas between spaces
    return present or [delimiters[0]]


def _is_title(cells: Sequence[str], delimiter: str, data: bytes, end: int) -> bool:
    """Whether a line that is mostly numbers is a title, such as "Session 2 2024": it has a word, and stands alone."""
    if all(map(_is_number, cells)):
        return False
    following = split(next(LINE.finditer(data, end))[1].decode(), delimiter)
    return end < len(data) and (len(following) != len(cells) or not are_numbers(following))


def _is_number(cell: str) -> bool:
    return bool(NUMBER.fullmatch(cell)) or cell.lower() in MISSING


def _is_numbering(cells: Sequence[str]) -> bool:
    """Whether the cells are 0, 1, 2, …, the header that pandas gives to nameless columns."""
    filled = [cell for cell in cells if cell]
    return len(filled) > 2 and all(cell == str(index) for index, cell in enumerate(filled))
