"""Timed phones and words: Praat TextGrids, .lab files and USC-TIMIT's .trans files."""

import csv
import re
from collections.abc import Sequence
from pathlib import Path

from artnorm_torch.data.corpus import Label
from artnorm_torch.data.files.disk import reading
from artnorm_torch.data.files.text import read_text, tidy
from artnorm_torch.data.formats.raw import Tiers
from artnorm_torch.data.formats.textgrid import read_textgrid
from artnorm_torch.errors import InputError

LATEST_TIME = 24 * 3600.0  # seconds: a later time is in samples or in HTK's 100 ns


def read_tiers(path: str | Path) -> Tiers:
    """A label file's tiers, by name. Times are seconds into the audio."""
    with reading(path) as path:
        readers = {".textgrid": read_textgrid, ".lab": _read_lab, ".trans": _read_trans}
        if path.suffix.lower() not in readers:
            raise InputError("labels are read from .TextGrid, .lab and .trans files")
        if not path.stat().st_size:
            raise InputError("the file is empty")
        return readers[path.suffix.lower()](path)


def find_tier(tiers: Tiers, name: str) -> Sequence[Label] | None:
    """The tier called `name` or, failing that, the first whose name holds it, in any letter case."""
    return tiers.get(name) or next((labels for own, labels in tiers.items() if name.lower() in own.lower()), None)


def phones(tiers: Tiers) -> Sequence[Label] | None:
    """The tier of phones, or else the first."""
    return find_tier(tiers, "phon") or next(iter(tiers.values()), None)


def _read_lab(path: Path) -> Tiers:
    """Lines of `start end label` or, below a line of `#` as in mngu0, of `end colour label`."""
    lines = [line.strip() for line in read_text(path).split("\n")]
    header = lines.index("#") + 1 if "#" in lines else 0
    labels: list[Label] = []
    for number, line in enumerate(lines[header:], header + 1):
        if line and not line.startswith("#"):
            cells = line.split(maxsplit=2)
            if header:
                cells = [str(labels[-1].end if labels else 0), cells[0], *cells[2:]]
            labels.append(_label(cells, number))
    return {"phones": labels}


def _read_trans(path: Path) -> Tiers:
    """Rows of `start,end,phone,word,sentence`."""
    rows = enumerate(csv.reader(read_text(path).split("\n"), quoting=csv.QUOTE_NONE), 1)
    return {"phones": [_label(row[:3], number) for number, row in rows if any(row)]}


def _label(cells: Sequence[str], number: int) -> Label:
    times = [cell.strip().replace(",", ".") for cell in cells[:2]]
    if len(times) < 2 or not all(re.fullmatch(r"(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?", time) for time in times):
        raise InputError(f"line {number} is not a start, an end and a label")
    start, end = map(float, times)
    if not start <= end <= LATEST_TIME:
        raise InputError(f"line {number} runs from {start:g} to {end:g}; times must be seconds, the start first")
    return Label(start, end, tidy("".join(cells[2:])))
