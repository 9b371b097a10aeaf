"""The one rule for whose a loose file is, as far as its path shows."""

import re
from collections.abc import Iterable
from pathlib import Path

from artnorm_torch.data.files.disk import absolute
from artnorm_torch.data.files.text import tidy
from artnorm_torch.errors import InputError

NAMING_FOLDERS = 2  # SPEAKER/file and SPEAKER/pos/file
CONTRADICTING_FOLDERS = 3  # SPEAKER/session/pos/file too


def named_speaker(path: Path, speakers: Iterable[str]) -> str | None:
    """The one of `speakers` who leads the file's name or is one of its nearest folders; None if there is none.

    A path that points to two speakers is refused. So is one in a folder that is named like the speakers but is none of
    them, since that folder is likely a stranger's.

    >>> [named_speaker(Path(p), ["S1", "CXY"]) for p in ("S1/pos/7.pos", "S12/7.pos", "CXYFNE01.mat", "S2_S1.csv")]
    ['S1', None, 'CXY', None]
    """
    names = sorted(speakers, key=len, reverse=True)
    folders = [tidy(folder.name) for folder in absolute(path).parents][:CONTRADICTING_FOLDERS]
    by_case = {name.casefold(): name for name in names}
    in_folders = [folder if folder in names else by_case.get(folder.casefold()) for folder in folders]
    leading = next((name for name in names if _leads(name, tidy(path.stem))), None)
    speaker = leading or next(filter(None, in_folders[:NAMING_FOLDERS]), None)
    if speaker is None:
        return None
    for folder, name in zip(folders, in_folders, strict=True):
        if name != speaker and (name or _shape(folder) == _shape(speaker)):
            raise InputError(
                f"{path}: its path points to both {speaker} and {name or folder} as the speaker; give each speaker's "
                "files apart with speaker=NAME, or list them in a manifest"
            )
    return speaker


def _leads(name: str, stem: str) -> bool:
    """A name ends at a separator, or where digits and letters meet. STEM-E2VA runs capitals on after three initials."""
    if re.match(rf"(usctimit_ema_)?{re.escape(name)}($|[\W_]|(?<=\d)\D|(?<=\D)\d)", stem):
        return True
    return len(name) == 3 and stem.startswith(name) and bool(re.fullmatch(r"[A-Z]{5,6}\d+", stem))


def _shape(name: str) -> str:
    """S01 and s12 have the same shape. A year is no speaker's number."""
    return re.sub(r"(?<!\d)\d{1,3}(?!\d)", "#", name.casefold())
