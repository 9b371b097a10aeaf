"""The recordings that a folder holds or a manifest lists, each with the name that its output takes."""

import json
import math
import os
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from torch import Tensor

from artnorm_torch.data.corpora.outputs import file_name
from artnorm_torch.data.files.audio import AUDIO_SUFFIXES, audio_length, find_audio, read_audio, resample_audio
from artnorm_torch.data.files.disk import absolute, expanded, reading
from artnorm_torch.data.files.records import cell_number, cell_path, read_records
from artnorm_torch.data.files.text import read_text
from artnorm_torch.errors import InputError

MAX_HOURS = 4  # a segment is held in memory whole
OVERRUN_SECONDS = 0.1  # manifests round their times, so a segment may end this far past its file
ALIASES = {
    **dict.fromkeys(("audio_filepath", "wav", "wav_filename", "sound", "file", "filename", "path"), "audio"),
    **dict.fromkeys(("utt", "utterance"), "id"),
    **dict.fromkeys(("offset", "begin", "begin_time", "start_time", "start_s"), "start"),
    **dict.fromkeys(("end_time", "end_s"), "end"),
}
Rows = Iterator[tuple[int, dict[str, str]]]


@dataclass(frozen=True)
class Segment:
    """The part of an `audio` file from `start` to `end` seconds. `name` is a relative path with no suffix."""

    name: str
    audio: Path
    start: float = 0.0
    end: float | None = None

    def seconds(self) -> float:
        """Its duration, from the file's header."""
        start, stop, rate = self._samples()
        return (stop - start) / rate

    def read(self, sample_rate: int) -> Tensor:
        """Its waveform (samples,) at `sample_rate` Hz."""
        waveform, rate = read_audio(self.audio, *self._samples()[:2])
        if not len(waveform) or not waveform.isfinite().all():
            raise InputError(f"{self.audio}: its samples are missing or are not all finite numbers")
        return resample_audio(waveform, rate, sample_rate)

    def _samples(self) -> tuple[int, int, int]:
        length, rate = audio_length(self.audio)
        if not length:
            raise InputError(f"{self.audio}: it holds no samples")
        start, stop = round(self.start * rate), length if self.end is None else round(self.end * rate)
        if start >= min(stop, length) or stop > length + OVERRUN_SECONDS * rate:
            span = f"{self.start:g} to {stop / rate:g} s"
            raise InputError(f"{self.audio}: it lasts {length / rate:g} s, so it has no segment from {span}")
        if stop - start > MAX_HOURS * 3600 * rate:
            raise InputError(f"{self.audio}: it lasts over {MAX_HOURS} hours; list it in parts, with start and end")
        return start, min(stop, length), rate


def list_segments(source: str | Path) -> list[Segment]:
    """The segments of a folder, an audio file, or a manifest: CSV, NeMo's JSON lines, Kaldi's wav.scp or a list.

    A name depends on nothing but its own file or row, so it stays the same when others are added.
    """
    source = absolute(expanded(source))
    if source.is_dir():
        return [Segment(_name(path, source), path) for path in find_audio(source)]
    if not source.exists():
        raise FileNotFoundError(f"{source}: no such file or folder")
    if source.suffix.lower() in AUDIO_SUFFIXES:
        return [Segment(source.stem, source)]
    with reading(source):
        if source.suffix.lower() not in READERS:
            raise InputError(f"neither audio ({', '.join(AUDIO_SUFFIXES)}) nor a manifest ({', '.join(READERS)})")
        segments = []
        for number, row in READERS[source.suffix.lower()](source):
            try:
                segments.append(_segment(row, source.parent))
            except ValueError as error:
                raise InputError(f"line {number}: {error}") from error
        if not segments:
            raise InputError("it lists no audio")
    return list(dict.fromkeys(segments))


def _segment(row: dict[str, str], folder: Path) -> Segment:
    if "stop" in row:
        raise InputError("start and stop may be samples or seconds; give start and end, in seconds")
    audio = _locate(row["audio"], folder)
    is_part = "start" in row or "end" in row
    start = cell_number(row, "start") if "start" in row else 0.0
    end = cell_number(row, "end") if "end" in row else None
    if is_part and end is None and "duration" in row:
        end = round(start + cell_number(row, "duration"), 9)
    if not 0 <= start < math.inf or not (end is None or start < end < math.inf):
        raise InputError(f"it runs from {start:g} to {'the end' if end is None else f'{end:g} s'}")
    if "id" in row:
        return Segment(file_name(row["id"]), audio, start, end)
    times = "".join(f"_{round(1000 * time)}" for time in (start, end) if is_part and time is not None)
    return Segment(_name(audio, folder) + times, audio, start, end)


def _locate(text: str, folder: Path) -> Path:
    """A relative path starts at the manifest's folder, as in NeMo, or at the working one, as in Kaldi."""
    beside, here = cell_path(folder, text), cell_path(Path.cwd(), text)
    if beside != here and os.path.isfile(here):  # noqa: PTH113 (Path.is_file raises on a name that is too long)
        if beside.is_file() and not beside.samefile(here):
            raise InputError(f"{text} may be {beside} or {here}; give its whole path")
        return absolute(beside if beside.is_file() else here)
    return absolute(beside)


def _name(audio: Path, folder: Path) -> str:
    """Its path from `folder` or, if it lies outside, from the root."""
    relative = audio.relative_to(folder if folder in audio.parents else audio.anchor)
    return (relative.parent / relative.stem).as_posix()


def _lines(path: Path) -> Iterator[tuple[int, str]]:
    return ((number, line.strip()) for number, line in enumerate(read_text(path).split("\n"), 1) if line.strip())


def _table_rows(path: Path) -> Rows:
    return iter(read_records(path, ["audio"], ALIASES).items())


def _list_rows(path: Path) -> Rows:
    return ((number, {"audio": line.strip('"')}) for number, line in _lines(path) if not line.startswith("#"))


def _json_rows(path: Path) -> Rows:
    for number, line in _lines(path):
        try:
            record: dict[str, Any] = json.loads(line)
            row = {ALIASES.get(key, key): str(value) for key, value in record.items() if value is not None}
            yield number, row | {"audio": row["audio"]}
        except (ValueError, AttributeError, KeyError) as error:
            raise InputError(f"line {number} is not a JSON object with an audio_filepath") from error


def _kaldi_rows(path: Path) -> Rows:
    """A recording a line, cut up by the `segments` file beside a wav.scp, if there is one."""
    recordings: dict[str, tuple[int, str]] = {}
    for number, line in _lines(path):
        name, *audio = line.split(maxsplit=1)
        if not audio or line.endswith("|"):
            raise InputError(f"line {number} must be an id and an audio file; commands are never run")
        if recordings.setdefault(name, (number, audio[0]))[1] != audio[0]:
            raise InputError(f"line {number} repeats the id {name}")
    if path.name != "wav.scp" or not (cuts := path.with_name("segments")).exists():
        yield from ((number, {"id": name, "audio": audio}) for name, (number, audio) in recordings.items())
        return
    for number, line in _lines(cuts):
        if len(cells := line.split()) != 4 or cells[1] not in recordings:
            raise InputError(f"line {number} of {cuts} must be an id, one of the recordings, a start and an end")
        row = {"id": cells[0], "audio": recordings[cells[1]][1], "start": cells[2]}
        yield number, row if cells[3] in ("-1", "-1.0") else row | {"end": cells[3]}


READERS: Mapping[str, Callable[[Path], Rows]] = {
    **dict.fromkeys((".csv", ".tsv"), _table_rows),
    **dict.fromkeys((".json", ".jsonl"), _json_rows),
    **dict.fromkeys((".txt", ".lst"), _list_rows),
    ".scp": _kaldi_rows,
}
