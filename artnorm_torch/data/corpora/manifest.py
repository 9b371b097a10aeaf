"""Corpora listed in a table, with a recording a row."""

import re
from collections import defaultdict
from dataclasses import replace
from pathlib import Path
from typing import Any

from artnorm_torch.data.corpora.sources import Source, Span, common_folder
from artnorm_torch.data.corpora.speakers import Setup, Shared, Speakers, check_spellings, note_fact
from artnorm_torch.data.corpus import Corpus, LazyUtterance, Speaker
from artnorm_torch.data.files.disk import absolute, naming, prefixed
from artnorm_torch.data.files.records import (
    Record,
    cell_path,
    read_records,
    take_channel,
    take_number,
    take_seconds,
    take_span,
)
from artnorm_torch.data.formats import SUFFIXES, ReadOptions
from artnorm_torch.data.palates import read_palate
from artnorm_torch.data.settings import without_unset
from artnorm_torch.errors import InputError

REQUIRED = ("speaker", "item", "track")
SPEAKER_COLUMNS = ("sex", "palate", "palate_unit")
OPTIONAL = ("group", "audio", "labels", "span", "channel", "audio_offset", *ReadOptions.__annotations__)


def open_manifest(
    shared: Shared, /, root: Path, read: ReadOptions | None = None, speakers: Speakers | None = None
) -> Corpus:
    """The corpus that `root` lists: a table, or a folder's manifest.csv. A filled cell comes before any setting."""
    entries: dict[tuple[Path, Span | None], LazyUtterance] = {}
    facts: dict[str, Record] = defaultdict(dict)
    with naming(root / "manifest.csv" if root.is_dir() else root) as path:
        rows = read_records(path, REQUIRED, (*OPTIONAL, *SPEAKER_COLUMNS), main="track")
        setups = {name: Setup.of(name, shared, read, speakers) for name in (row["speaker"] for row in rows.values())}
        for number, row in rows.items():
            with prefixed(f"line {number}"):
                speaker = row.pop("speaker")
                for column in SPEAKER_COLUMNS:
                    note_fact(facts[speaker], speaker, column, row.pop(column, None))
                source = _source(row, path.parent, setups[speaker])
                span = _span(row)
                if (absolute(source.track), span) in entries:
                    raise InputError(f"{source.track.name} is listed twice")
                item = row.pop("item")
                group = row.pop("group", item)
                entries[absolute(source.track), span] = source.entry(speaker, item, group, row, span)
        check_spellings(entries.values())
    shared.check_speakers(setups, speakers)

    found = {}
    files = [path]
    for name, setup in setups.items():
        palate = cell_path(path.parent, facts[name]["palate"]) if "palate" in facts[name] else None
        outline = None if palate is None else read_palate(palate, unit=facts[name].get("palate_unit"))
        found[name], opened = setup.speaker_in(path.parent, Speaker(facts[name].get("sex"), outline))
        files += opened + ([palate] if palate else [])
    home = common_folder(track for track, _ in entries)
    return Corpus([replace(entry, home=home) for entry in entries.values()], found, files)


def audio_cells(row: Record) -> dict[str, Any]:
    """Take a row's `channel` and `audio_offset` out of it."""
    cells = {"channel": take_channel(row), "audio_offset": take_seconds(row, "audio_offset")}
    return without_unset(cells)


def _source(row: Record, folder: Path, setup: Setup) -> Source:
    """Takes the files, and how to read them, out of `row`."""
    options: dict[str, Any] = {name: row.pop(name) for name in ("unit", "axes") if name in row}
    if "rate" in row:
        options["rate"] = take_number(row, "rate", {"hz": 1})
    if "bite_plate" in row:
        options["bite_plate"] = cell_path(folder, row.pop("bite_plate"))
    if "markers" in row:
        options["markers"] = _markers(row.pop("markers"), folder)
    return Source(
        cell_path(folder, row.pop("track")),
        {**setup.options, **options},
        audio=cell_path(folder, row.pop("audio")) if "audio" in row else None,
        labels=cell_path(folder, row.pop("labels")) if "labels" in row else None,
        defaults=setup.defaults,
        **{**setup.audio, **audio_cells(row)},
    )


def _span(row: Record) -> Span | None:
    """Takes the part of the recording out of `row`. It needs two of its start, end and duration."""
    given = [name for name in ("start", "end", "duration") if name in row]
    span = take_span(row)
    if span is None:
        return None
    start, end = span
    if len(given) < 2 or end is None:
        raise InputError(f"a part of a recording needs both a start and an end, but it has only its {given[0]}")
    return start, end


def _markers(text: str, folder: Path) -> Any:
    """`UL LL - TT`, or `TT=5 UL=8`, or a channel map's file."""
    if text.lower().endswith(SUFFIXES):
        return cell_path(folder, text)
    words = re.split(r"[\s,;]+", re.sub(r"\s*=\s*", "=", text))
    if all("=" in word for word in words):
        return dict(word.split("=", 1) for word in words)
    return [None if word == "-" else word for word in words]
