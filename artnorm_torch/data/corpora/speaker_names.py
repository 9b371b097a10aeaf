"""Whose a loose file is, as far as its path shows."""

import re
from collections.abc import Iterable
from pathlib import Path

from artnorm_torch.data.files.text import tidy

FOLDERS_SEARCHED = 2  # SPEAKER/file and SPEAKER/pos/file


def named_speaker(path: Path, speakers: Iterable[str]) -> str | None:
    """The one of `speakers` that leads the file's name or, failing that, is one of its nearest folders.

    >>> [named_speaker(Path(p), ["S1", "CXY"]) for p in ("S1/pos/7.pos", "S12/7.pos", "CXYFNE01.mat", "S2_S1.csv")]
    ['S1', None, 'CXY', None]
    """
    stem, folders = tidy(path.stem), [tidy(folder.name) for folder in path.absolute().parents][:FOLDERS_SEARCHED]
    names = sorted(speakers, key=len, reverse=True)
    # A name ends at a separator, or where digits and letters meet. STEM-E2VA runs capitals on after three initials.
    leading = (
        name
        for name in names
        if re.match(rf"(usctimit_ema_)?{re.escape(name)}($|[\W_]|(?<=\d)\D|(?<=\D)\d)", stem)
        or re.fullmatch(rf"(?=[A-Z]{{3}}){re.escape(name)}(?<=^...)[A-Z]{{2,3}}\d+", stem)
    )
    in_folders = (name for folder in folders for name in names if name.casefold() == folder.casefold())
    return next(leading, None) or next(in_folders, None)
