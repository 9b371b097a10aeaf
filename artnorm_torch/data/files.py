"""Reading and writing that names the file when it fails, and never leaves half of one."""

import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def reading(path: str | Path) -> Iterator[Path]:
    """Turn whatever a parser raises on `path` into a one-line error that begins with the file's name."""
    path = Path(path)
    if not path.is_file():
        raise FileNotFoundError(f"{path}: no such file")
    try:
        yield path
    except Exception as error:
        cause = " ".join(line.strip() for line in str(error).splitlines()) or type(error).__name__
        raise ValueError(cause if cause.startswith(str(path)) else f"{path}: {cause}") from error


@contextmanager
def writing(path: str | Path) -> Iterator[Path]:
    """Yield a hidden temporary path, which replaces `path` only if the block ends well."""
    path = Path(path)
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
