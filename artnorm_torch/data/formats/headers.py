"""The header of a table of positions, which may take several rows, as one title for each column."""

import re
from dataclasses import replace
from pathlib import Path

from artnorm_torch.data.files.cells import Parquet, Table
from artnorm_torch.data.files.delimited import Sheet, read_sheet
from artnorm_torch.data.files.text import tidy, unguarded
from artnorm_torch.data.formats.columns import FRAME, TIME, coordinate
from artnorm_torch.data.formats.ndi import is_ndi_header
from artnorm_torch.errors import InputError


def open_table(path: Path) -> Table:
    """The table of positions in a text file, a workbook or a Parquet file. It has no titles if it is bare numbers."""
    if path.suffix.lower() == ".parquet":
        return Parquet.read(path)
    sheet = read_sheet(path, _count_coordinates, of_numbers=True)
    if sheet is None:
        raise InputError("not a table of positions: it has no header such as UL_x, UL_y and no row of numbers")
    if not sheet.has_header or is_ndi_header(sheet.titles):
        return sheet
    for mend in (_with_names_from_above, _with_spaced_titles_joined, _with_row_names, _with_units_from_below):
        sheet = mend(sheet)
    return sheet


def titles_of(table: Table) -> list[str]:
    """The titles as their writer meant them."""
    return [unguarded(tidy(title)) for title in table.titles]


def _count_coordinates(titles: list[str]) -> int:
    """How many of the titles are coordinates that have a partner."""
    if is_ndi_header(titles):
        return len(titles)
    names = [found.name.casefold() for found in map(coordinate, titles) if found]
    return len(names) - len(set(names))


def _with_names_from_above(sheet: Sheet) -> Sheet:
    """x, y, x, y take the names in the row above, as DeepLabCut and a spreadsheet's merged cells give them."""
    coordinates = [coordinate(title) for title in sheet.titles]
    bare = [column for column, found in enumerate(coordinates) if found and not found.name]
    is_deeplabcut = "coords" in sheet.titles and bool(bare)
    if len(bare) <= 3 and not is_deeplabcut:
        return sheet
    above = sheet.above + [""] * len(sheet.titles)
    has_names = len(set(filter(None, above[bare[0] :]))) > 1 or is_deeplabcut
    titles = [title or name for title, name in zip(sheet.titles, above, strict=False)]
    name = ""
    count = 0
    for column, found in enumerate(coordinates):
        count += bool(found and not found.name and found.axis == "x")
        name = (above[column] or name) if has_names else f"ch{count}"
        if column in bare or titles[column] == "likelihood":
            titles[column] = f"{name}_{titles[column]}"
    if is_deeplabcut:
        titles = [f"{title} (px)" if column in bare else title for column, title in enumerate(titles)]
        titles[titles.index("coords")] = "frame"
    return replace(sheet, titles=titles)


def _with_spaced_titles_joined(sheet: Sheet) -> Sheet:
    """Where spaces part the columns, a title with a space in it, such as UPPER LIP-x, has been cut in two."""
    count = len(sheet.first_row())
    if sheet.delimiter != " " or len(sheet.titles) <= count:
        return sheet
    titles: list[str] = []
    is_whole = True
    for word in sheet.titles:
        if titles and (not is_whole or word[:1] in "(["):
            titles[-1] += f" {word}"
        elif word != "#":
            titles.append(word)
        else:
            continue
        is_whole = bool(coordinate(titles[-1]) or TIME.fullmatch(titles[-1]) or FRAME.fullmatch(titles[-1]))
    return replace(sheet, titles=titles) if len(titles) == count else sheet


def _with_row_names(sheet: Sheet) -> Sheet:
    """R's write.table gives each row a quoted name, and that column no title."""
    has_names = re.match(rb'"\d+"', sheet.data[sheet.start : sheet.start + 20])
    if has_names and len(sheet.first_row()) == len(sheet.titles) + 1:
        return replace(sheet, titles=["", *sheet.titles])
    return sheet


def _with_units_from_below(sheet: Sheet) -> Sheet:
    """A row of units joins the titles."""
    units = sheet.row_of_units()
    if not units:
        return sheet
    if len(units) != len(sheet.titles) and sheet.delimiter == " ":
        raise InputError("its row of units does not have one for each column")
    titles = list(sheet.titles)
    for column, (title, unit) in enumerate(zip(sheet.titles, units, strict=False)):
        found = coordinate(title) or TIME.fullmatch(title)
        if not found or not unit:
            continue
        stated = found["unit"] if isinstance(found, re.Match) else found.unit
        if not stated:
            titles[column] = f"{title} ({unit})"
        elif stated.lower()[:2] != unit.lower()[:2] and not stated.lower()[0] == unit.lower()[0] == "s":
            raise InputError(f"the column {title} has the unit {unit} below it")
    return replace(sheet.without_first_row(), titles=titles)
