"""Corpora that are one table, with the frames of many recordings below one another."""

import re
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TypedDict

import numpy as np
import pandas as pd

from artnorm_torch.data.corpora.manifest import audio_cells
from artnorm_torch.data.corpora.sources import Source
from artnorm_torch.data.corpora.speakers import Setup, Shared, Speakers, check_spellings, note_fact
from artnorm_torch.data.corpus import Corpus, Label, Speaker
from artnorm_torch.data.files.delimited import MISSING, NUMBER
from artnorm_torch.data.files.disk import naming, prefixed
from artnorm_torch.data.files.records import Record, cell_path
from artnorm_torch.data.files.vocabulary import find_columns, spelled, stem, tag_name
from artnorm_torch.data.formats import ReadOptions
from artnorm_torch.data.formats.columns import coordinate
from artnorm_torch.data.formats.headers import open_table, titles_of
from artnorm_torch.data.formats.raw import RawTrack
from artnorm_torch.data.formats.stacking import usual_step
from artnorm_torch.data.formats.table import Rows, key_columns, read_rows
from artnorm_torch.data.keys import key, key_name, section
from artnorm_torch.errors import InputError, check_known

EXPORTED = ["speaker", "sex", "item", "group", "utterance"]  # then the tags, time_s, the tiers and the measures
MEASURE = re.compile(r".*_mm(_s)?")
FRAMES_A_LABEL = 3  # whole numbers that last this long on average are labels, such as tones, and not a measure


class Columns(TypedDict, total=False):
    """The columns that say who spoke and what, where their titles do not show it. Several are joined."""

    speaker: Sequence[str] | str | None
    item: Sequence[str] | str | None
    group: Sequence[str] | str | None
    utterance: Sequence[str] | str | None


def open_stacked(
    shared: Shared,
    /,
    root: Path,
    columns: Columns | None = None,
    speaker: str | None = None,
    read: ReadOptions | None = None,
    speakers: Speakers | None = None,
) -> Corpus:
    """The corpus in the table `root`. `speaker` is whose it all is, if no column says."""
    with naming(root) as path:
        table = open_table(path)
        titles = titles_of(table)
        chosen = _chosen_columns(titles, columns or {})
        others = [index for index, title in enumerate(titles) if _may_be_text(titles, title)]
        rows = read_rows(table, {*others, *(index for places in chosen.values() for index in places)})
        recordings = [rows.take(part) for part in rows.split(_keys(titles, chosen, rows))]
        tiers = _tier_columns(titles, chosen, rows, [frames for _, frames in recordings])
        facts = [index for index in rows.texts if index not in tiers]
        roles = _roles(titles, facts) | chosen
        if speaker is None and "speaker" not in roles:
            raise InputError(
                f"it has no column speaker; name that column with {key('columns.speaker')} or, if it is all one "
                f"speaker's, give {key('speaker')}"
            )
        if speaker is not None and "speaker" in roles:
            raise InputError(f"it has a column of speakers; to choose one, give {key('select.speaker')}")

        entries = []
        known: dict[str, Record] = defaultdict(dict)
        counts: Counter[str] = Counter()
        for recording, frames in recordings:
            with prefixed(f"row {frames[0] + 1} below the header"):
                cells = {index: rows.texts[index][frames[0]] for index in facts}
                row = {name: "_".join(filter(None, (cells[i] for i in places))) for name, places in roles.items()}
                row = {name: text for name, text in row.items() if text}
                name = speaker or row.get("speaker", "")
                if not name or ("item" in roles and "item" not in row):
                    raise InputError(f"it has no {'item' if name else 'speaker'}")
                note_fact(known[name], name, "sex", row.get("sex"))
                setup = Setup.of(name, shared, read, speakers)
                audio = cell_path(path.parent, row["audio"]) if "audio" in row else None
                rate = setup.options.get("rate") or setup.defaults.get("rate")
                labels = {_name(titles, index): rows.texts[index][frames] for index in tiers}
                part = _completed(recording, rows, labels, rate)
                settings = {**setup.audio, **audio_cells(row)}
                source = Source(path, setup.options, audio, defaults=setup.defaults, recording=part, **settings)
            counts[name] += 1
            # Different speakers' trials of one number need not be the same words, so without items nothing pairs.
            item = row.get("item", f"{name}/{counts[name]}")
            entries.append(source.entry(name, item, row.get("group", item), _tags(titles, cells, roles)))
        check_spellings(entries)
    shared.check_speakers(known, speakers)

    found = {}
    files = [path]
    for name, own in known.items():
        found[name], opened = Setup.of(name, shared, read, speakers).speaker_in(path.parent, Speaker(own.get("sex")))
        files += opened
    return Corpus(entries, found, files)


def _is_exported(titles: Sequence[str]) -> bool:
    return list(titles[: len(EXPORTED)]) == EXPORTED and "time_s" in titles


def _name(titles: Sequence[str], index: int) -> str:
    """What a column is called as a tag or a tier."""
    title = titles[index]
    if _is_exported(titles):
        return title
    is_shared = sum(tag_name(other) == tag_name(title) for other in titles) > 1
    return spelled(title) if is_shared else tag_name(title)


def _may_be_text(titles: Sequence[str], title: str) -> bool:
    found = coordinate(title)
    return bool(title) and not MEASURE.fullmatch(title) and (_is_exported(titles) or not (found and found.is_sure))


def _chosen_columns(titles: Sequence[str], columns: Mapping[str, object]) -> dict[str, list[int]]:
    """The places of the columns that the config names."""
    places = {spelled(title): index for index, title in enumerate(titles)}
    chosen = {}
    for role, names in columns.items():
        if names:
            wanted = [spelled(name) for name in (names if isinstance(names, list) else [str(names)])]
            with section("columns"), prefixed(key_name(role)):
                check_known("column", wanted, places)
            chosen[role] = [places[name] for name in wanted]
    return chosen


def _keys(titles: Sequence[str], chosen: Mapping[str, list[int]], rows: Rows) -> list[int]:
    """The columns that tell recordings apart."""
    keys = [index for places in chosen.values() for index in places]
    if any(index not in rows.texts for index in keys):
        raise InputError(f"{key_name('columns')} names a column of positions or times")
    if _is_exported(titles):
        return [*keys, *range(len(EXPORTED))]
    if "utterance" in chosen:
        return [*keys, *find_columns(titles, "speaker")]
    return [*keys, *rows.without_tiers(titles, key_columns(titles))]


def _tier_columns(
    titles: Sequence[str], chosen: Mapping[str, list[int]], rows: Rows, recordings: Sequence[np.ndarray]
) -> list[int]:
    """The columns of labels. Those of other measures are dropped from `rows`, and the rest are facts of a recording."""
    if _is_exported(titles):
        return [index for index in rows.texts if index > titles.index("time_s")]
    keys = _keys(titles, chosen, rows) + find_columns(titles, "sex")
    frames = np.concatenate(recordings)
    firsts = np.repeat([own[0] for own in recordings], [len(own) for own in recordings])
    tiers = []
    for index, column in list(rows.texts.items()):
        codes = column.codes[frames]
        if index in keys or (codes == column.codes[firsts]).all():
            continue
        values = [text for text in column.categories if text.lower() not in MISSING]
        is_steady = FRAMES_A_LABEL * np.count_nonzero(np.diff(codes)) < len(codes)
        if not all(map(NUMBER.fullmatch, values)) or (is_steady and all(map(str.isdecimal, values))):
            tiers.append(index)
        else:
            del rows.texts[index]
    return tiers


def _roles(titles: Sequence[str], facts: Sequence[int]) -> dict[str, list[int]]:
    """Among the columns that hold for a whole recording, those that have a meaning."""
    if _is_exported(titles):
        return {name: [index] for index, name in enumerate(EXPORTED)}
    candidates = [title if index in facts else "" for index, title in enumerate(titles)]
    roles = {name: find_columns(candidates, name) for name in ("speaker", "sex", "item", "group", "audio", "channel")}
    roles["audio"] = [index for index in roles["audio"] if stem(titles[index]) in ("audio", "wav")]
    roles["channel"] = roles["channel"] if roles["audio"] else []
    roles["audio_offset"] = [index for index in facts if spelled(titles[index]) in ("audio_offset", "audio_offset_s")]
    for name, places in roles.items():
        if len(places) > 1:
            raise InputError(f"two columns mean {name!r}: {' and '.join(titles[index] for index in places)}")
    return {name: places for name, places in roles.items() if places}


def _tags(titles: Sequence[str], cells: Mapping[int, str], roles: Mapping[str, list[int]]) -> dict[str, str]:
    """A recording's other facts. A column that stands in for the item or the group is a tag too."""
    taken = {index for name, places in roles.items() if name not in ("item", "group", "utterance") for index in places}
    tags = {_name(titles, index): text for index, text in cells.items() if text and index not in taken}
    return {name: text for name, text in tags.items() if name and name not in EXPORTED}


def _completed(recording: RawTrack, rows: Rows, labels: Mapping[str, pd.Categorical], rate: float | None) -> RawTrack:
    """`recording` with a tier for each column of `labels`, and with the table's rate if it has one frame alone."""
    times = recording.times
    if times is None:
        count = len(recording.values)
        frames = np.arange(count) if recording.frames is None else recording.frames - recording.frames[0]
        times = frames / (usual_step(frames) if count > 1 else 1) / (rate or np.nan)
        step = 1 / (rate or np.nan)
    else:
        step = usual_step(times if len(times) > 1 or rows.clock is None else rows.clock)
        if len(times) == 1 and step > 0:
            recording = replace(recording, rate=float(f"{1 / step:.9g}"))
    tiers = {name: _labels(column, times, step) for name, column in labels.items()}
    return replace(recording, tiers={name: tier for name, tier in tiers.items() if tier})


def _labels(column: pd.Categorical, times: np.ndarray, step: float) -> list[Label]:
    """A label for each run of one text, from its first frame to the frame after its last."""
    starts = np.flatnonzero(np.diff(column.codes, prepend=-1))
    edges = [*times[starts].tolist(), float(times[-1] + step)]
    texts = column[starts].tolist()
    return [Label(edges[index], edges[index + 1], text) for index, text in enumerate(texts) if text]
