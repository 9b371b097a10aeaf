"""Excel workbooks, whose sheets become CSV text and are then read as any other table."""

import csv
import io
import re
import warnings
from pathlib import Path
from typing import Any

from artnorm_torch.data.files.disk import reading

WORKBOOK_SUFFIXES = (".xlsx", ".xlsm")


def sheets_as_csv(path: Path) -> dict[str, bytes]:
    """Each visible sheet, by name. A formula gives the value that was saved with it."""
    import openpyxl

    with (
        reading(path, "it is damaged, or not an Excel workbook"),
        path.open("rb") as file,
        warnings.catch_warnings(action="ignore"),  # openpyxl warns of styles and extensions that it skips
    ):
        book = openpyxl.load_workbook(file, read_only=True, data_only=True)
        return {sheet.title: _as_csv(sheet) for sheet in book.worksheets if sheet.sheet_state == "visible"}


def _as_csv(sheet: Any) -> bytes:
    sheet.reset_dimensions()  # some programs state a wrong size, and rows past it would be lost
    rows = [[_text(cell) for cell in row] for row in sheet.iter_rows()]
    width = max(map(len, rows), default=0)
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(row + [""] * (width - len(row)) for row in rows)
    return text.getvalue().encode()


def _text(cell: Any) -> str:
    if isinstance(cell.value, int) and re.fullmatch("0+", cell.number_format):  # 7, shown as 007
        return str(cell.value).zfill(len(cell.number_format))
    return "" if cell.value is None else str(cell.value)
