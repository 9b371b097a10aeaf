"""Result tables as CSV files."""

from pathlib import Path
from typing import Any

import pandas as pd

from artnorm_torch.data.files.disk import writing

FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def write_table(table: pd.DataFrame, path: str | Path) -> None:
    """Write `table` without its index. Text that a spreadsheet would run as a formula gets a leading apostrophe."""
    with writing(path) as partial:
        table.map(_as_text).rename(columns=_as_text).to_csv(partial, index=False)


def _as_text(cell: Any) -> Any:
    return f"'{cell}" if isinstance(cell, str) and cell.startswith(FORMULA_STARTS) else cell
