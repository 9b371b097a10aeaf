"""Timed phones and words: Praat TextGrids, .lab files and USC-TIMIT's .trans files."""

import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from artnorm_torch.data.corpus import Label
from artnorm_torch.data.files.disk import naming
from artnorm_torch.data.files.text import read_text, tidy
from artnorm_torch.data.formats.raw import Tiers
from artnorm_torch.data.formats.textgrid import read_textgrid
from artnorm_torch.errors import InputError

TIME = re.compile(r"(\d+[.,]?\d*|[.,]\d+)([eE][-+]?\d+)?")
SILENCES = ("", "sil", "sp", "pau", "spn", "#", "h#")
LATEST_TIME = 24 * 3600.0  # seconds
LATEST_WHOLE_TIME = 60  # times that are all whole numbers, and run past this, count samples, frames or milliseconds


def read_tiers(path: str | Path) -> Tiers:
    """Read a file of timed labels.

    Args:
        path: a .TextGrid, .lab or .trans file.

    Returns:
        Each tier's labels by its name, timed in seconds into the audio. A label that ends before it starts is
        dropped. A .lab file that is a plain transcript, as the Montreal Forced Aligner takes, has no tiers.

    Example:
        >>> _ = open("cat.lab", "w").write("0 0.1 k\\n0.1 0.25 ae\\n")
        >>> read_tiers("cat.lab")["phones"][1]
        Label(start=0.1, end=0.25, text='ae')
    """
    readers = {".textgrid": read_textgrid, ".lab": _read_lab, ".trans": _read_trans}
    with naming(path) as path:
        if path.suffix.lower() not in readers:
            raise InputError("labels are read from .TextGrid, .lab and .trans files")
        if not path.stat().st_size:
            raise InputError("the file is empty")
        return {name: _running_forward(labels) for name, labels in readers[path.suffix.lower()](path).items()}


def find_tier(tiers: Tiers, name: str) -> Sequence[Label] | None:
    """The tier called `name` or, failing that, the first whose name holds it, in any letter case."""
    return tiers.get(name) or next((labels for own, labels in tiers.items() if name.lower() in own.lower()), None)


def phones(tiers: Tiers) -> Sequence[Label] | None:
    """The tier of phones, or else the first."""
    return find_tier(tiers, "phon") or next(iter(tiers.values()), None)


def labels_at(labels: Sequence[Label], times: np.ndarray) -> np.ndarray:
    """The text (N,) of the label that holds each of `times` (N,); None between labels."""
    texts = np.full(len(times), None, object)
    order = np.argsort(times, kind="stable")
    edges = np.searchsorted(times[order], np.array([label[:2] for label in labels]).reshape(-1, 2) - 1e-9)
    for label, (first, stop) in zip(labels, edges, strict=True):
        texts[order[first:stop]] = label.text
    return texts


def _running_forward(labels: Sequence[Label]) -> list[Label]:
    kept = [label for label in labels if label.start <= label.end]
    if len(kept) < len(labels) / 2:
        raise InputError("most of its labels end before they start; each must give its start, then its end")
    return kept


def _read_lab(path: Path) -> Tiers:
    """Lines of `start end label` or, below a line of `#` as in mngu0, of `end colour label`."""
    lines = [line.strip() for line in read_text(path).split("\n")]
    header = lines.index("#") + 1 if "#" in lines else 0
    rows = {
        number: line.split(maxsplit=2)
        for number, line in enumerate(lines[header:], header + 1)
        if line and not line.startswith("#")
    }
    if header:
        starts = ["0", *(cells[0] for cells in rows.values())]
        for start, cells in zip(starts, rows.values(), strict=False):
            cells[:2] = [start, cells[0]]
    return {"phones": _labels(rows)} if any(map(_is_timed, rows.values())) else {}


def _read_trans(path: Path) -> Tiers:
    """Rows of `start,end,phone,word,sentence`."""
    lines = enumerate(read_text(path).split("\n"), 1)
    return {"phones": _labels({number: line.split(",")[:3] for number, line in lines if line.strip(", ")})}


def _is_timed(cells: Sequence[str]) -> bool:
    return len(cells) > 1 and all(TIME.fullmatch(cell.strip()) for cell in cells[:2])


def _labels(rows: dict[int, list[str]]) -> list[Label]:
    labels = []
    for number, cells in rows.items():
        if not _is_timed(cells):
            raise InputError(f"line {number} is not a start, an end and a label")
        start, end = (float(cell.strip().replace(",", ".")) for cell in cells[:2])
        labels.append(Label(start, end, tidy("".join(cells[2:]))))
    latest = max((label.end for label in labels), default=0)
    are_whole = all(cell.strip().isdecimal() for cells in rows.values() for cell in cells[:2])
    if latest > (LATEST_WHOLE_TIME if are_whole else LATEST_TIME):
        raise InputError(f"its times run to {latest:.0f}, as samples or milliseconds would; they must be seconds")
    return labels
