"""A folder of one model's features or tracks, with a ledger of what each file was made from."""

import hashlib
import json
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd
from filelock import FileLock

from artnorm_torch.data.corpora.audio_lists import Segment
from artnorm_torch.data.files.disk import reading, writing
from artnorm_torch.data.files.output_folders import LOCK
from artnorm_torch.data.files.tables import write_table
from artnorm_torch.errors import InputError

INDEX = "index.csv"
REMEDY = "choose another output folder, or give overwrite=true"


class Record(NamedTuple):
    """One line of the ledger."""

    name: str
    audio: str
    start: float
    end: float | None
    frames: int
    audio_digest: str
    output_digest: str
    channel: int | None = None


class Output(NamedTuple):
    """The `content` of a file that holds so many `frames`."""

    content: bytes
    frames: int


def file_digest(path: Path) -> str:
    with reading(path), path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


class FeatureFolder:
    """A file for each segment, `KIND.json` to say what made them, and `index.csv` to list them.

    A file counts as done only while it and its audio have the digests in the ledger. Its line is written before it is,
    so wherever a run is killed, the next one knows its own files from other people's and whole ones from stale ones.

    Args:
        kind: what the files hold: "features" or "tracks".
        suffix: follows a segment's name in its file's.
        description: what the numbers depend on. A folder holds files of one description.
    """

    def __init__(self, path: Path, kind: str, suffix: str, description: dict[str, Any]) -> None:
        self.path = path
        self.kind = kind
        self.suffix = suffix
        self.description = json.dumps(description, indent=2) + "\n"
        self.description_file = path / f"{kind}.json"
        self.ledger = path / f"{kind}.ledger"
        self.index = path / INDEX
        self.records: dict[str, Record] = {}

    def output(self, name: str) -> Path:
        return self.path / f"{name}{self.suffix}"

    def claim(self, overwrite: bool) -> None:
        """Read the ledger, and make the folder this description's. `overwrite` deletes another's files."""
        with self._lock():
            self._claim(overwrite)

    @contextmanager
    def held(self) -> Iterator[None]:
        """Keep other runs out for a moment, in which the folder is still this description's. Shards take turns so."""
        with self._lock():
            if not self._is_claimed():
                raise self._taken()
            yield

    def holds(self, segment: Segment, audio_digest: str) -> bool:
        """Whether the segment's file is whole, and was made from that part of audio with this digest."""
        record = self.records.get(segment.name)
        output = self.output(segment.name)
        wanted = (segment.start, segment.end, segment.channel, audio_digest)
        if not record or (record.start, record.end, record.channel, record.audio_digest) != wanted:
            return False
        return output.is_file() and file_digest(output) == record.output_digest

    def write(self, segment: Segment, audio_digest: str, output: Output) -> None:
        source = (str(segment.audio), segment.start, segment.end)
        digest = hashlib.sha256(output.content).hexdigest()
        self.note(Record(segment.name, *source, output.frames, audio_digest, digest, segment.channel))
        with writing(self.output(segment.name)) as partial:
            partial.write_bytes(output.content)

    def note(self, record: Record) -> None:
        try:
            with self.ledger.open("a") as ledger:
                ledger.write("\n" + json.dumps(record))  # the newline first, to end a line that a kill cut short
        except OSError as error:
            raise OSError(f"cannot write {self.ledger}: {error.strerror or error}") from error
        self.records[record.name] = record

    def read_ledger(self) -> None:
        self.records = {}
        for line in self.ledger.read_bytes().splitlines() if self.ledger.exists() else []:
            with suppress(ValueError, TypeError):  # cut short by a kill, before its file was begun
                record = Record(*json.loads(line))
                if not Path(record.name).anchor and ".." not in Path(record.name).parts:
                    self.records[record.name] = record

    def write_index(self) -> None:
        """List every file that the folder holds, from this run or any other."""
        self.read_ledger()
        rows = [
            (f"./{name}{self.suffix}", record.frames, record.audio, record.start, record.end)
            for name, record in sorted(self.records.items())
            if self.output(name).exists()
        ]
        table = pd.DataFrame(rows, columns=[self.kind, "frames", "audio", "start", "end"], dtype=object)
        write_table(table, self.index)

    def _claim(self, overwrite: bool) -> None:
        self.read_ledger()
        if self._is_claimed():
            return
        if not overwrite and any(self.output(name).exists() for name in self.records):
            raise self._taken()
        if not overwrite and not self.ledger.exists():
            for path in (self.description_file, self.index):
                if path.exists():
                    raise InputError(f"{path} exists; {REMEDY}")
        for stale in (self.index, *map(self.output, self.records)):
            stale.unlink(missing_ok=True)
        self.records = {}
        for path, content in ((self.ledger, ""), (self.description_file, self.description)):
            with writing(path) as partial:
                partial.write_text(content)

    def _lock(self) -> FileLock:
        """The lock that `holding` takes. Shards wait for it so often and so briefly that they do not say so."""
        return FileLock(self.path.resolve() / LOCK, is_singleton=True)

    def _is_claimed(self) -> bool:
        path = self.description_file
        return path.is_file() and path.read_text(errors="replace") == self.description

    def _taken(self) -> InputError:
        maker = "another front end or other options" if self.kind == "features" else "another tracker"
        return InputError(f"{self.path} holds {self.kind} from {maker}; {REMEDY}")
