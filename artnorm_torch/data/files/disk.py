"""Finding, reading and writing files, in a way that names the file when it fails, and never leaves half of one."""

import os
import uuid
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path

from artnorm_torch.errors import InputError


def expanded(path: str | Path) -> Path:
    """`path` with a leading `~` as the home folder."""
    return Path(os.path.expanduser(path))  # noqa: PTH111 (Path.expanduser raises on a name such as ~1.wav)


def absolute(path: Path) -> Path:
    """Links keep their names, unless a `..` comes after them, which only following them can place."""
    return path.parent.resolve() / path.name if ".." in path.parts[:-1] else Path(os.path.normpath(path.absolute()))


def files_under(root: Path, skipped: Collection[str] = ()) -> Iterator[Path]:
    """The files in and below `root`, through links too, but for hidden ones and those in `skipped` folders."""
    if not root.is_dir():
        raise FileNotFoundError(f"{root}: no such folder")
    seen = set()
    for folder, folders, names in os.walk(root, followlinks=True):
        is_new = (place := Path(folder).resolve()) not in seen  # a link may lead back to a folder that has been read
        seen.add(place)
        folders[:] = sorted(name for name in folders if is_new and name[0] != "." and name not in skipped)
        yield from (Path(folder, name) for name in sorted(names) if is_new and name[0] != ".")


@contextmanager
def reading(path: str | Path) -> Iterator[Path]:
    """Turn whatever a parser raises on `path` into a one-line error that begins with the file's name."""
    path = expanded(path)
    if not path.is_file():
        raise FileNotFoundError(f"{path}: no such file")
    try:
        yield path
    except Exception as error:
        cause = " ".join(line.strip() for line in str(error).splitlines()) or type(error).__name__
        raise InputError(cause if cause.startswith(str(path)) else f"{path}: {cause}") from error


@contextmanager
def writing(path: str | Path) -> Iterator[Path]:
    """Yield a hidden temporary path, which replaces `path` only if the block ends well."""
    path = expanded(path)
    partial = path.with_name(f".{uuid.uuid4().hex}.partial")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            yield partial
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)
    except OSError as error:
        raise OSError(f"cannot write {path}: {error.strerror or error}") from error
