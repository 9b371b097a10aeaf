"""The one piece of code that owns a folder while a command writes to it, and remembers what was written."""

import json
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

LOCK = ".lock"
LEDGER = ".artnorm-output"  # a line for each file that a command wrote in or below this folder


@contextmanager
def holding(folder: Path) -> Iterator[None]:
    """Make `folder`, and keep other runs out of it during this block. If one is there already, wait for it."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        lock = FileLock(folder.resolve() / LOCK, is_singleton=True)  # a run's folder may also be its output folder
        with suppress(Timeout):
            lock.acquire(blocking=False)
    except OSError as error:
        raise OSError(f"cannot write to {folder}: {error.strerror or error}") from error
    if not lock.is_locked:
        print(f"Waiting for another run that is writing to {folder}", flush=True)
        lock.acquire()
    try:
        yield
    finally:
        lock.release()


def note_outputs(folder: Path, outputs: Iterable[Path], inputs: Iterable[Path]) -> None:
    """List `outputs` in the ledger of `folder`, so that no later run takes them for recordings. Call it before writing.

    Args:
        inputs: the run's. If any lies in `folder` too, that folder is not one of results alone.
    """
    root = folder.resolve()
    beside_inputs = any(parent.resolve().is_relative_to(root) for parent in {path.parent for path in inputs})
    lines = (json.dumps([path.relative_to(folder).as_posix(), beside_inputs]) for path in outputs)
    try:
        with (folder / LEDGER).open("a") as ledger:
            ledger.writelines(f"\n{line}" for line in lines)  # the newline first, to end a line that a kill cut short
    except OSError as error:
        raise OSError(f"cannot write to {folder}: {error.strerror or error}") from error


def noted_outputs(folder: Path, was_named: bool) -> Iterator[Path]:
    """The files in the ledger of `folder` that a search for recordings passes over.

    Args:
        was_named: whether the user asked for this very folder. If it holds results alone, those are what is wanted.
    """
    for line in (folder / LEDGER).read_bytes().splitlines():
        with suppress(ValueError, TypeError):  # cut short by a kill, before any of its files was begun
            name, beside_inputs = json.loads(line)
            if beside_inputs or not was_named:
                yield folder / name
