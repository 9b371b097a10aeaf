"""Tables of text, such as manifests and prompt lists, and the numbers and paths in their cells."""

import csv
import os
import re
import unicodedata
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path

from artnorm_torch.data.files.delimited import DELIMITERS, NUMBER, TITLE_LINES, split
from artnorm_torch.data.files.disk import expanded
from artnorm_torch.data.files.text import read_text, tidy
from artnorm_torch.errors import InputError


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
        raise InputError(f"it has no column {absent[0]!r}; the header must name {', '.join(required)}")
    if repeated := [name for name in header if name and header.count(name) > 1]:
        raise InputError(f"two columns mean {repeated[0]!r}")

    reader = csv.reader(
        (line + "\n" for line in lines[index + 1 :]), delimiter=delimiter, skipinitialspace=True, strict=True
    )
    try:
        rows = [(index + 1 + reader.line_num, [tidy(cell) for cell in row]) for row in reader]
    except csv.Error as error:
        raise InputError(
            f"a quotation mark is left open or misplaced, at or before line {index + 1 + reader.line_num}"
        ) from error
    records = {}
    for number, cells in rows:
        if not any(cells) or names(cells) == header:
            continue
        if any(cells[len(header) :]):
            raise InputError(f"line {number} has more cells than the header; quote any cell that holds {delimiter!r}")
        records[number] = {name: cell for name, cell in zip(header, cells, strict=False) if name and cell}
        if unfilled := [name for name in required if name not in records[number]]:
            raise InputError(f"line {number} has no {unfilled[0]}")
    if not records:
        raise InputError("it has a header but no rows")
    return records


def cell_number(row: dict[str, str], column: str) -> float:
    """Take a number out of `row`, with a decimal point or comma."""
    text = row.pop(column, "").lower().removesuffix("hz").strip()
    if not NUMBER.fullmatch(text):
        raise InputError(f"its {column} must be a number, not {text!r}")
    if column == "rate" and re.fullmatch(r"\d[.,]\d{3}", text):
        raise InputError(f"its rate {text} may have a thousands separator; write it without one")
    return float(text.replace(",", ".").replace("−", "-"))


def cell_path(folder: Path, text: str) -> Path:
    """The file that a cell names, from `folder`. Files that came from a Mac have their accents decomposed."""
    paths = [folder / expanded(unicodedata.normalize(form, text).replace("\\", "/")) for form in ("NFC", "NFD")]
    return next(filter(os.path.exists, paths), paths[0])
