"""NDI Wave tables (.tsv), in both of their dialects."""

import re
from pathlib import Path

import numpy as np

from artnorm_torch.data.files.delimited import Sheet
from artnorm_torch.data.formats.raw import RawTrack, evenly_spaced
from artnorm_torch.errors import InputError

TIME = re.compile(r"#?\s*((audio)?time\s*\[s\]|wav time)", re.IGNORECASE)
POSITION = re.compile(r"([xyz])\s*\[mm\]|t([xyz])\b.*", re.IGNORECASE)
HEAD_REFERENCE = "REF"


def is_ndi_header(titles: list[str]) -> bool:
    """Whether the columns are a time, and then sensors with a quaternion each."""
    return bool(titles and TIME.fullmatch(titles[0]) and any(title.lower().startswith("q0") for title in titles))


def read_ndi(path: Path, sheet: Sheet) -> RawTrack:
    """Column names repeat, so sensors go by their order, or by the number in the `Sensor 3 Id` before them."""
    columns, axes, numbers, number = [], "", [0], None
    for column, title in enumerate(sheet.first):
        if match := re.match(r"sensor (\d+) ", title, re.IGNORECASE):
            number = int(match[1])
        elif match := POSITION.fullmatch(title):
            columns.append(column)
            axes += (match[1] or match[2]).lower()
            if axes[-1] == "x":
                numbers.append(number or numbers[-1] + 1)
                number = None
    if not axes or axes != "xyz" * (len(axes) // 3):
        raise InputError("an NDI Wave table has X, Y and Z for each sensor, but this does not")
    table = sheet.numbers([0, *columns], timed=True)
    values = table[:, 1:]
    return RawTrack(
        np.where(np.abs(values) > 1e20, np.nan, values),  # NDI's tools mark a bad value with -3.7e28
        evenly_spaced([HEAD_REFERENCE, *(f"ch{number}" for number in numbers[2:])], 3),
        times=table[:, 0],
        unit="mm",
        # Raw and bite-plate corrected files have the same header: only the name tells them apart.
        axes=("x", "y") if path.stem.upper().endswith("_BPC") else None,
        head_reference=HEAD_REFERENCE,
    )
