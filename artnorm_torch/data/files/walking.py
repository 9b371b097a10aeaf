"""The one piece of code that walks folders."""

import glob
import os
import re
from collections.abc import Callable, Collection, Sequence
from fnmatch import fnmatch
from pathlib import Path
from typing import NamedTuple

from artnorm_torch.data.files.output_folders import LEDGER, noted_outputs

IGNORED = re.compile(r"\.|~\$|lost\+found$|__MACOSX$")  # hidden files, Excel's lock files, and the system's folders
FILE_SUFFIX = re.compile(r"\.([a-z][a-z0-9]{1,3}|textgrid|trans|parquet)", re.IGNORECASE)


class Listing(NamedTuple):
    """What a walk found.

    Attributes:
        files: sorted. A broken link that is named like a file is among them, and fails when it is read.
        unreachable: the folders that cannot be read, and the other broken links, which may have led to folders.
    """

    files: list[Path]
    unreachable: list[Path]

    def with_suffix(self, suffixes: Collection[str]) -> list[Path]:
        """The files of these kinds, and whatever is unreachable, as it may hold more of them."""
        return sorted([path for path in self.files if path.suffix.lower() in suffixes] + self.unreachable)


def walk(root: Path, enters: Callable[[Path], bool] = lambda _: True) -> Listing:
    """The files in and below `root`, through links too, without hidden ones and our own earlier outputs.

    Args:
        enters: whether a subfolder is wanted.
    """
    if not root.is_dir():
        raise FileNotFoundError(f"{root}: no such folder")
    listing = Listing([], [])
    passed: set[str] = set()
    outputs: set[Path] = set()

    def visit(folder: Path) -> None:
        place = os.path.realpath(folder)
        if place in passed:  # a link may lead back to a folder that has been read
            return
        passed.add(place)
        try:
            with os.scandir(folder) as scan:
                entries = {entry.name: entry for entry in scan}
        except OSError:
            if folder == root:
                raise
            listing.unreachable.append(folder)
            return
        if LEDGER in entries:
            outputs.update(noted_outputs(folder, was_named=folder == root))
        for name in sorted(entries):
            path = folder / name
            if IGNORED.match(name) or path in outputs:
                continue
            if _is_folder(entries[name]):
                if enters(path):
                    visit(path)
            else:
                listing.files.append(path)

    visit(root)
    return Listing(sorted(listing.files), listing.unreachable)


def walk_pattern(pattern: Path) -> list[Path]:
    """The files that match a shell pattern, in which `**` crosses folders, and what is unreachable on the way."""
    fixed = next(index for index, part in enumerate(pattern.parts) if glob.escape(part) != part)
    root = Path(*pattern.parts[:fixed])
    parts = pattern.parts[fixed:]
    if not root.is_dir():
        return []

    def may_hold_a_match(folder: Path) -> bool:
        names = folder.relative_to(root).parts
        return any(_matches(names, parts[:count]) for count in range(1, len(parts) + (parts[-1] == "**")))

    files, unreachable = walk(root, may_hold_a_match)
    return sorted([path for path in files if _matches(path.relative_to(root).parts, parts)] + unreachable)


def _is_folder(entry: os.DirEntry[str]) -> bool:
    """A broken link counts as a folder, unless it is named like a file."""
    if entry.is_symlink() and not os.path.exists(entry):  # noqa: PTH110 (Path.exists may raise)
        return not FILE_SUFFIX.fullmatch(Path(entry.name).suffix)
    return entry.is_dir()


def _matches(names: Sequence[str], parts: Sequence[str]) -> bool:
    if not parts:
        return not names
    if parts[0] == "**":
        return any(_matches(names[skipped:], parts[1:]) for skipped in range(len(names) + 1))
    return bool(names) and fnmatch(names[0], parts[0]) and _matches(names[1:], parts[1:])
