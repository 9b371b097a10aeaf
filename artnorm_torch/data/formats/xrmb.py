"""Wisconsin X-ray Microbeam tracks (.txy)."""

from pathlib import Path

import numpy as np

from artnorm_torch.data.files.cells import filled_width, read_cells
from artnorm_torch.data.files.delimited import read_sheet
from artnorm_torch.data.formats.raw import RawTrack, evenly_spaced
from artnorm_torch.errors import InputError

PELLETS = ("UL", "LL", "T1", "T2", "T3", "T4", "MNI", "MNM")
COLUMNS = 1 + 2 * len(PELLETS)
MISSING = 1_000_000


def read_xrmb(path: Path) -> RawTrack:
    """Each line is the time in microseconds, then each pellet's x and y in micrometres."""
    sheet = read_sheet(path, lambda _: 0, of_numbers=True)
    width = filled_width(sheet.first_row()) if sheet else 0
    if not sheet or width != COLUMNS:
        raise InputError(f"not an XRMB track, which has {COLUMNS} columns of numbers: this has {width}")
    numbers = read_cells(sheet, range(COLUMNS)).numbers
    if (np.rint(numbers) != numbers).any():
        raise InputError("an XRMB track holds whole micrometres, but this has fractions or empty cells")
    values = numbers[:, 1:]
    values[values >= MISSING] = np.nan
    return RawTrack(values, evenly_spaced(PELLETS, 2), times=numbers[:, 0] / 1e6, unit="um")
