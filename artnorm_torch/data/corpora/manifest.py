"""Corpora listed in a CSV file, with a recording a row."""

import re
from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from artnorm_torch.data.corpora.sources import Source
from artnorm_torch.data.corpus import Corpus, LazyUtterance, Speaker, parse_sex
from artnorm_torch.data.files.disk import reading
from artnorm_torch.data.files.records import cell_number, cell_path, read_records
from artnorm_torch.data.formats import SUFFIXES
from artnorm_torch.data.palates import read_palate
from artnorm_torch.errors import InputError

ALIASES = {
    **dict.fromkeys(("file", "filename", "path", "ema"), "track"),
    **dict.fromkeys(("subject", "participant"), "speaker"),
    **dict.fromkeys(("wav", "sound"), "audio"),
    **dict.fromkeys(("label", "lab", "textgrid"), "labels"),
    "gender": "sex",
    "units": "unit",
    "rate_hz": "rate",
    "biteplate": "bite_plate",
}
SPEAKER_COLUMNS = ("sex", "palate", "palate_unit")


def open_manifest(root: Path, read: Mapping[str, Any] | None = None) -> Corpus:
    """The corpus that `root` lists: a CSV file, or a folder's manifest.csv. `read` fills in for empty cells."""
    defaults = {key: value for key, value in (read or {}).items() if value is not None}
    entries: dict[tuple[Any, ...], LazyUtterance] = {}
    facts: dict[str, dict[str, str]] = defaultdict(dict)
    with reading(root / "manifest.csv" if root.is_dir() else root) as path:
        for number, row in read_records(path, ["speaker", "item", "track"], ALIASES).items():
            try:
                _note_speaker(row, facts[row["speaker"]])
                entry = _entry(row, path.parent, defaults)
                if entries.setdefault((entry.files[0], entry.span), entry) is not entry:
                    raise InputError(f"{entry.files[0].name} is listed twice")
            except ValueError as error:
                raise InputError(f"line {number}: {error}") from error
        palates = [cell_path(path.parent, own["palate"]) for own in facts.values() if "palate" in own]
        speakers = {name: _speaker(own, path.parent) for name, own in facts.items()}
        corpus = Corpus(entries.values(), speakers, [path, *palates])
        _check_letter_case(corpus)
        return corpus


def _note_speaker(row: dict[str, str], known: dict[str, str]) -> None:
    """Moves what the row says of its speaker into `known`. One row is enough to say it."""
    for column in SPEAKER_COLUMNS:
        value = row.pop(column, None)
        if (value := parse_sex(value) if column == "sex" else value) and known.setdefault(column, value) != value:
            raise InputError(f"{row['speaker']}'s {column} is {value}, but {known[column]} above")


def _entry(row: dict[str, str], folder: Path, defaults: Mapping[str, Any]) -> LazyUtterance:
    options: dict[str, Any] = {key: row.pop(key) for key in ("unit", "axes") if key in row}
    if "rate" in row:
        options["rate"] = cell_number(row, "rate")
    if "bite_plate" in row:
        options["bite_plate"] = cell_path(folder, row.pop("bite_plate"))
    if "markers" in row:
        options["markers"] = _markers(row.pop("markers"), folder)
    span = (cell_number(row, "start"), cell_number(row, "end")) if "start" in row or "end" in row else None
    if span and not 0 <= span[0] < span[1]:
        raise InputError(f"it runs from {span[0]:g} to {span[1]:g} s")
    track, audio, labels = (
        cell_path(folder, row.pop(key)) if key in row else None for key in ("track", "audio", "labels")
    )
    speaker, item = row.pop("speaker"), row.pop("item")
    source = Source(track or folder, {**defaults, **options}, audio, labels)
    return source.entry(speaker, item, row.pop("group", item), row, span)


def _speaker(facts: dict[str, str], folder: Path) -> Speaker:
    palate = (
        read_palate(cell_path(folder, facts["palate"]), unit=facts.get("palate_unit")) if "palate" in facts else None
    )
    return Speaker(facts.get("sex"), palate)


def _markers(text: str, folder: Path) -> Any:
    """`UL LL - TT`, or `TT=5 UL=8`, or a channel map's file."""
    if text.lower().endswith(SUFFIXES):
        return cell_path(folder, text)
    words = re.split(r"[\s,;]+", re.sub(r"\s*=\s*", "=", text))
    if all("=" in word for word in words):
        return dict(word.split("=", 1) for word in words)
    return [None if word == "-" else word for word in words]


def _check_letter_case(corpus: Corpus) -> None:
    """Refuses `Anna` beside `anna`, and one speaker's item `Hello` beside another's `hello`: they would not pair."""
    spellings: dict[tuple[str, str], dict[str, set[str]]] = defaultdict(lambda: defaultdict(set))
    for entry in corpus.entries:
        for column, text in (("speaker", entry.speaker), ("item", entry.item)):
            spellings[column, text.casefold()][text].add(entry.speaker)
    for (column, _), users in spellings.items():
        if len(users) > 1 and not set.intersection(*users.values()):
            raise InputError(
                f"the {column}s {' and '.join(map(repr, users))} differ only in letter case; spell them alike"
            )
