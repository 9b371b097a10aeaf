"""A folder of one model's features, with a ledger of what each file was made from."""

import hashlib
import io
import json
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from filelock import FileLock, Timeout

from artnorm_torch.data.corpora.audio_lists import Segment
from artnorm_torch.data.files.disk import reading, writing
from artnorm_torch.data.files.tables import write_table
from artnorm_torch.errors import InputError

DESCRIPTION, INDEX, LEDGER, LOCK = "features.json", "index.csv", "features.ledger", ".lock"


class Record(NamedTuple):
    """One line of the ledger."""

    name: str
    audio: str
    start: float
    end: float | None
    frames: int
    audio_digest: str
    features_digest: str


def file_digest(path: Path) -> str:
    with reading(path), path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


class FeatureFolder:
    """`NAME.npy` for each segment, `features.json` to say what made them, and `index.csv` to list them.

    A file counts as done only while it and its audio have the digests in the ledger. Its line is written before it is,
    so wherever a run is killed, the next one knows its own files from other people's and whole ones from stale ones.
    """

    def __init__(self, path: Path) -> None:
        self.path = path
        self.records: dict[str, Record] = {}

    def output(self, name: str) -> Path:
        return self.path / f"{name}.npy"

    @contextmanager
    def opened(self, description: dict[str, Any], overwrite: bool) -> Iterator[None]:
        """Hold the folder for features of this `description`, waiting for any other run that holds it."""
        try:
            self.path.mkdir(parents=True, exist_ok=True)
            lock = FileLock(self.path / LOCK)
            with suppress(Timeout):
                lock.acquire(blocking=False)
        except OSError as error:
            raise OSError(f"cannot write to {self.path}: {error.strerror or error}") from error
        try:
            if not lock.is_locked:
                print(f"Waiting for another run that is writing to {self.path}", flush=True)
                lock.acquire()
            self._claim(description, overwrite)
            yield
        finally:
            lock.release()

    def holds(self, segment: Segment, audio_digest: str) -> bool:
        """Whether the segment's file is whole, and was made from audio with this digest."""
        record, output = self.records.get(segment.name), self.output(segment.name)
        if not record or (record.start, record.end, record.audio_digest) != (segment.start, segment.end, audio_digest):
            return False
        return output.is_file() and file_digest(output) == record.features_digest

    def write(self, segment: Segment, audio_digest: str, features: np.ndarray) -> None:
        np.save(content := io.BytesIO(), features)
        digest = hashlib.sha256(content.getvalue()).hexdigest()
        self.note(
            Record(segment.name, str(segment.audio), segment.start, segment.end, len(features), audio_digest, digest)
        )
        with writing(self.output(segment.name)) as partial:
            partial.write_bytes(content.getvalue())

    def note(self, record: Record) -> None:
        try:
            with (self.path / LEDGER).open("a") as ledger:
                ledger.write("\n" + json.dumps(record))  # the newline first, to end a line that a kill cut short
        except OSError as error:
            raise OSError(f"cannot write {self.path / LEDGER}: {error.strerror or error}") from error
        self.records[record.name] = record

    def write_index(self) -> None:
        """List every file that the folder holds, from this run or an earlier one."""
        rows = [
            (f"./{name}.npy", record.frames, _printable(record.audio), record.start, record.end)
            for name, record in sorted(self.records.items())
            if self.output(name).exists()
        ]
        table = pd.DataFrame(rows, columns=["features", "frames", "audio", "start", "end"])
        write_table(table.assign(features=table["features"].map(_printable)), self.path / INDEX)

    def _claim(self, description: dict[str, Any], overwrite: bool) -> None:
        self.records = dict(self._read_ledger())
        text, path = json.dumps(description, indent=2) + "\n", self.path / DESCRIPTION
        if path.is_file() and path.read_text(errors="replace") == text:
            return
        remedy = "choose another output folder, or give overwrite=true"
        if not overwrite and any(self.output(name).exists() for name in self.records):
            raise InputError(f"{self.path} holds features from another front end or other options; {remedy}")
        if not overwrite and not (self.path / LEDGER).exists():
            for name in (DESCRIPTION, INDEX):
                if (self.path / name).exists():
                    raise InputError(f"{self.path / name} exists; {remedy}")
        for stale in (self.path / INDEX, *map(self.output, self.records)):
            stale.unlink(missing_ok=True)
        self.records = {}
        for name, content in ((LEDGER, ""), (DESCRIPTION, text)):
            with writing(self.path / name) as partial:
                partial.write_text(content)

    def _read_ledger(self) -> Iterator[tuple[str, Record]]:
        path = self.path / LEDGER
        for line in path.read_bytes().splitlines() if path.exists() else []:
            with suppress(ValueError, TypeError):  # cut short by a kill, before its file was begun
                record = Record(*json.loads(line))
                if not Path(record.name).anchor and ".." not in Path(record.name).parts:
                    yield record.name, record


def _printable(path: str) -> str:
    """A file's name need not be valid Unicode."""
    return path.encode(errors="backslashreplace").decode()
