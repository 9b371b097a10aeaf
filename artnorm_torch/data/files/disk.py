"""Reading and writing files, in a way that names the file when it fails, and never leaves half of one."""

import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from artnorm_torch.errors import InputError


def expanded(path: str | Path) -> Path:
    """`path` with a leading `~` as the home folder."""
    return Path(os.path.expanduser(path))  # noqa: PTH111 (Path.expanduser raises on a name such as ~1.wav)


def absolute(path: Path) -> Path:
    """`path` from the root. Links keep their names, unless a `..` after one makes it necessary to follow them."""
    if ".." in path.parts[:-1]:
        return path.parent.resolve() / path.name
    return Path(os.path.normpath(path.absolute()))


def why_unreadable(path: Path) -> str:
    """Why `path`, which is not a file, cannot be read, in a line that names it."""
    try:
        if path.is_symlink() and not path.exists():
            return f"{path}: it is a broken link to {path.readlink()}"
        if not path.is_dir():
            return f"{path}: no such file"
        os.scandir(path).close()
    except OSError as error:
        return f"{path}: it cannot be read ({error.strerror})"
    return f"{path}: it is a folder, not a file"


@contextmanager
def prefixed(place: str) -> Iterator[None]:
    """Begin the message of an `InputError` in this block with `place`, such as a file's name or a line's number."""
    try:
        yield
    except InputError as error:
        cause = " ".join(line.strip() for line in str(error).splitlines())
        raise InputError(cause if cause.startswith(f"{place}:") else f"{place}: {cause}") from error


@contextmanager
def naming(path: str | Path) -> Iterator[Path]:
    """Yield the file `path` for our own code to read. An `InputError` gets the file's name; a bug stays a bug."""
    path = expanded(path)
    if not os.path.isfile(path):  # noqa: PTH113 (Path.is_file raises inside a folder that cannot be entered)
        raise FileNotFoundError(why_unreadable(path))
    with prefixed(str(path)):
        yield path


@contextmanager
def reading(path: str | Path, fault: str = "") -> Iterator[Path]:
    """Yield the file `path` for a library to parse. Whatever it raises is an `InputError` with the file's name.

    Args:
        fault: what to say is wrong, before the library's own words.
    """
    with naming(path) as path:
        try:
            yield path
        except (InputError, ImportError):
            raise
        except Exception as error:
            cause = str(error) or type(error).__name__
            raise InputError(f"{fault} ({cause})" if fault else cause) from error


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
