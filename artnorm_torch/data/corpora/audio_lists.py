"""The recordings that a folder holds or a manifest lists, each with the name that its output takes."""

import json
import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path

from torch import Tensor

from artnorm_torch.data.corpora.outputs import file_name
from artnorm_torch.data.files.audio import AUDIO_SUFFIXES, audio_length, list_audio, read_audio, resample_audio
from artnorm_torch.data.files.delimited import NUMBER, TABLE_SUFFIXES
from artnorm_torch.data.files.disk import absolute, expanded, naming, prefixed
from artnorm_torch.data.files.records import (
    Record,
    cell_path,
    read_records,
    take_channel,
    take_seconds,
    take_span,
    to_record,
)
from artnorm_torch.data.files.text import read_text
from artnorm_torch.data.files.vocabulary import Column, name_columns
from artnorm_torch.errors import InputError

MAX_HOURS = 4  # a segment is held in memory whole
OVERRUN_SECONDS = 0.1  # manifests round their times, so a segment may end this far past its file
ROUNDING_SECONDS = 0.01  # and a duration this much short of its file's is the whole file
OPTIONAL = ("id", "span", "channel")
Rows = Iterator[tuple[int, Record]]


@dataclass(frozen=True)
class Segment:
    """The part of an `audio` file from `start` to `end` seconds.

    Attributes:
        name: a relative path with no suffix.
        channel: the one to read, counted from 1. Without it, the file's channels must agree.
    """

    name: str
    audio: Path
    start: float = 0.0
    end: float | None = None
    channel: int | None = None

    def seconds(self) -> float:
        """Its duration, from the file's header."""
        start, stop, rate = self._samples()
        return (stop - start) / rate

    def read(self, sample_rate: int) -> Tensor:
        """Its waveform (samples,) at `sample_rate` Hz."""
        start, stop, _ = self._samples()
        waveform, rate = read_audio(self.audio, start, stop, self.channel)
        if not len(waveform) or not waveform.isfinite().all():
            raise InputError(f"{self.audio}: its samples are missing or are not all finite numbers")
        return resample_audio(waveform, rate, sample_rate)

    def _samples(self) -> tuple[int, int, int]:
        length, rate = audio_length(self.audio)
        if not length:
            raise InputError(f"{self.audio}: it holds no samples")
        start = round(self.start * rate)
        stop = length if self.end is None else round(self.end * rate)
        if start >= min(stop, length) or stop > length + OVERRUN_SECONDS * rate:
            span = f"{self.start:g} to {stop / rate:g} s"
            raise InputError(f"{self.audio}: it lasts {length / rate:g} s, so it has no segment from {span}")
        if stop - start > MAX_HOURS * 3600 * rate:
            raise InputError(f"{self.audio}: it lasts over {MAX_HOURS} hours; list it in parts, with start and end")
        return start, min(stop, length), rate


def list_segments(source: str | Path, channel: int | None = None) -> list[Segment]:
    """The segments of a folder, an audio file, or a manifest: a table, NeMo's JSON lines, Kaldi's wav.scp or a list.

    A name depends on nothing but its own file or row, so it stays the same when others are added. A broken link or a
    subfolder that cannot be read is a segment too, which fails with the cause when it is read.

    Args:
        channel: the one to read, counted from 1, where a row does not give its own.
    """
    source = absolute(expanded(source))
    if source.is_dir():
        return [Segment(_name(path, source), path, channel=channel) for path in list_audio(source)]
    if not os.path.lexists(source):
        raise FileNotFoundError(f"{source}: no such file or folder")
    if source.suffix.lower() in AUDIO_SUFFIXES:
        return [Segment(source.stem, source, channel=channel)]
    with naming(source):
        if source.suffix.lower() not in READERS:
            raise InputError(f"neither audio ({', '.join(AUDIO_SUFFIXES)}) nor a manifest ({', '.join(READERS)})")
        segments = []
        wholes: dict[tuple[Path, int | None], Record] = {}
        for number, row in READERS[source.suffix.lower()](source):
            with prefixed(f"line {number}"):
                segment = _segment(row, source.parent)
                if not segment.start and segment.end is None:
                    _check_repeat(row, wholes.setdefault((segment.audio, segment.channel), row))
            segments.append(replace(segment, channel=segment.channel or channel))
        if not segments:
            raise InputError("it lists no audio")
    return list(dict.fromkeys(segments))


def _segment(row: Record, folder: Path) -> Segment:
    """Takes what it uses out of `row`."""
    audio = _locate(row.pop("audio"), folder)
    span = take_span(row)
    channel = take_channel(row)
    start, end = span or (0.0, None)
    if "id" in row:
        return Segment(file_name(row.pop("id")), audio, start, end, channel)
    times = "".join(f"_{round(1000 * time)}" for time in span or () if time is not None)
    return Segment(_name(audio, folder) + times + (f"_ch{channel}" if channel else ""), audio, start, end, channel)


def _check_repeat(row: Record, first: Record) -> None:
    """Two rows for one whole file that differ in a number were likely meant as two parts of it."""
    for name, cell in row.items():
        if NUMBER.fullmatch(cell) and NUMBER.fullmatch(first.get(name, "")) and cell != first[name]:
            raise InputError(f"it lists a whole file again, with another {name}; to list parts, give start and end")


def _locate(text: str, folder: Path) -> Path:
    """A relative path starts at the manifest's folder, at the working one as in Kaldi, or at Common Voice's clips."""
    beside = cell_path(folder, text)
    found = list(filter(os.path.isfile, (beside, cell_path(Path.cwd(), text))))
    if len(found) == 2 and not found[0].samefile(found[1]):
        raise InputError(f"{text} may be {found[0]} or {found[1]}; give its whole path")
    found = found or list(filter(os.path.lexists, [cell_path(folder / "clips", text)]))
    return absolute(found[0] if found else beside)


def _name(audio: Path, folder: Path) -> str:
    """Its path from `folder` or, if it lies outside, from the root."""
    relative = audio.relative_to(folder if folder in audio.parents else audio.anchor)
    return (relative.parent / relative.stem).as_posix()


def _lines(path: Path) -> Iterator[tuple[int, str]]:
    return ((number, line.strip()) for number, line in enumerate(read_text(path).split("\n"), 1) if line.strip())


def _table_rows(path: Path) -> Rows:
    return iter(read_records(path, ["audio"], OPTIONAL, main="audio").items())


def _list_rows(path: Path) -> Rows:
    return ((number, {"audio": line.strip('"')}) for number, line in _lines(path) if not line.startswith("#"))


def _json_rows(path: Path) -> Rows:
    for number, line in _lines(path):
        record = None
        with suppress(ValueError):
            record = json.loads(line)
        if not isinstance(record, dict):
            raise InputError(f"line {number} is not a JSON object with an audio_filepath")
        # NeMo's lines often carry other programs' ids, which name nothing of ours.
        cells = {name: str(value) for name, value in record.items() if value is not None and name[-3:] != "_id"}
        with prefixed(f"line {number}"):
            row = to_record(_json_columns(tuple(cells)), list(cells.values()))
            if "audio" not in row:
                raise InputError("it has no audio_filepath")
            yield number, _as_nemo_reads(row, path.parent)


@lru_cache(maxsize=16)
def _json_columns(names: tuple[str, ...]) -> list[Column]:
    return name_columns(names, ["audio", *OPTIONAL], main="audio")


def _as_nemo_reads(row: Record, folder: Path) -> Record:
    """A duration with no offset is the file's beginning. One of 0, or as long as the file, is all of it."""
    if "duration" not in row or "end" in row:
        return row
    duration = take_seconds(row, "duration")
    if not duration:
        return row
    if "start" not in row:
        try:
            length, rate = audio_length(_locate(row["audio"], folder))
        except (InputError, OSError):  # it fails, with the cause, when it is read
            return row
        if duration > length / rate - ROUNDING_SECONDS:
            return row
    return {"start": "0", **row, "duration": repr(duration)}


def _kaldi_rows(path: Path) -> Rows:
    """A recording a line, cut up by the `segments` file beside a wav.scp, if there is one."""
    recordings: dict[str, tuple[int, str]] = {}
    for number, line in _lines(path):
        name, *audio = line.split(maxsplit=1)
        if not audio or line.endswith("|"):
            raise InputError(f"line {number} must be an id and an audio file; commands are never run")
        if recordings.setdefault(name, (number, audio[0]))[1] != audio[0]:
            raise InputError(f"line {number} repeats the id {name}")
    cuts = path.with_name("segments")
    if path.name != "wav.scp" or not os.path.lexists(cuts):
        yield from ((number, {"id": name, "audio": audio}) for name, (number, audio) in recordings.items())
        return
    for number, line in _lines(cuts):
        cells = line.split()
        if len(cells) != 4 or cells[1] not in recordings:
            raise InputError(f"line {number} of {cuts} must be an id, one of the recordings, a start and an end")
        row = {"id": cells[0], "audio": recordings[cells[1]][1], "start": cells[2]}
        yield number, row if cells[3] in ("-1", "-1.0") else row | {"end": cells[3]}


READERS: Mapping[str, Callable[[Path], Rows]] = {
    **dict.fromkeys(TABLE_SUFFIXES, _table_rows),
    **dict.fromkeys((".json", ".jsonl"), _json_rows),
    **dict.fromkeys((".txt", ".lst"), _list_rows),
    ".scp": _kaldi_rows,
}
