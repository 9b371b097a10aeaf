"""A corpus as one tidy table, for R and other statistics packages."""

import logging
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import PurePath
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from artnorm_torch.checks.mistracks import find_mistracks, without_mistracks
from artnorm_torch.data.corpus import Corpus, Entry, Label, Utterance, entry_name
from artnorm_torch.data.files.disk import prefixed
from artnorm_torch.data.labels import find_tier, labels_at
from artnorm_torch.data.measures import TractVariables, estimate_palate
from artnorm_torch.data.track import Track
from artnorm_torch.errors import InputError, check_known
from artnorm_torch.integrations.measurements import Columns, by_interval, measure
from artnorm_torch.normalization.normalizer import Normalizer
from artnorm_torch.normalization.space import SpeakerSpace

ROWS_AT_ONCE = 10_000
PIECES_AT_ONCE = 1000
PALATE_FRAMES = 100_000  # of a speaker, from which a palate is estimated
USUAL_FRAMES = 500  # of a speaker, against which mistracks are judged
OWN_COLUMNS = ("speaker", "sex", "item", "group", "utterance", "label", "start_s", "end_s", "time_s", "mistracks")
log = logging.getLogger(__name__)


def to_table(
    corpus: Corpus,
    normalizer: Normalizer | SpeakerSpace | None = None,
    by: str = "frame",
    tier: str | None = None,
    check: bool = True,
) -> pd.DataFrame:
    """Measure a corpus: positions, speeds and tract variables, beside who spoke, what, and the labels.

    Args:
        corpus: its utterances keep their order.
        normalizer: a pair's or a space. Then `TT_x_mm` is normalized, and `TT_x_raw_mm` stands beside it. A pair's
            target is in the target's mouth as it is; any other speaker that it is not for has raw values alone.
        by: "frame", or "label" for a row for each labelled interval: `TT_x_mm` at its midpoint, and `TT_x_mean_mm`.
            An utterance without labels is one interval.
        tier: the labels that make those intervals. By default the phones, or else the first tier.
        check: refuse a track that lies outside the normalizer's range.

    Returns:
        The table. docs/export.md lists its columns.

    Example:
        >>> table = an.to_table(an.load_corpus("simulated", speakers=1, sentences=2), by="label")
        >>> table.loc[0, ["speaker", "item", "label"]].tolist()
        ['F1', 's001', 'sil']
        >>> {"T1_x_mm", "T1_speed_mean_mm_s", "LA_mm", "T1_distance_mm"} < set(table)
        True
    """
    return pd.concat(table_pieces(corpus, normalizer, by, tier, check), ignore_index=True)


def table_pieces(
    corpus: Corpus,
    normalizer: Normalizer | SpeakerSpace | None = None,
    by: str = "frame",
    tier: str | None = None,
    check: bool = True,
) -> Iterator[pd.DataFrame]:
    """`to_table` in pieces with the same columns, so that memory does not grow. It reads the corpus twice."""
    check_known("value of by", [by], ("frame", "label"))
    layout = Layout.of(corpus, normalizer)
    layout.check = check
    if tier is not None and find_tier(dict.fromkeys(layout.tiers, (Label(0, 0, ""),)), tier) is None:
        raise InputError(f"the corpus has no tier {tier!r}; it has {', '.join(layout.tiers) or 'no labels'}")
    waiting: list[Columns] = []
    rows = 0
    for entry, name in zip(corpus.entries, _utterance_names(corpus.entries), strict=True):
        utterance = entry.read()
        with prefixed(entry_name(entry)):
            normalized = layout.normalized(utterance)
        for columns in layout.rows(utterance, normalized, name, by, tier):
            waiting.append(columns)
            rows += len(columns["time_s"])
            if rows >= ROWS_AT_ONCE or len(waiting) >= PIECES_AT_ONCE:
                yield _joined(waiting)
                waiting = []
                rows = 0
    if waiting:
        yield _joined(waiting)


@dataclass
class SpeakerFacts:
    """What the rows of one speaker need.

    Attributes:
        usual: a sample of the speaker's frames, against which mistracks are judged.
        palate: the speaker's own, traced or estimated.
        normalizer: None if the table's is not for this speaker.
    """

    sex: str | None
    usual: Track
    palate: Tensor | None
    normalizer: Normalizer | None = None
    is_target: bool = False


@dataclass
class Layout:
    """The columns that a corpus's table has, and what is known of its speakers. Dictionaries serve as ordered sets."""

    markers: dict[str, None] = field(default_factory=dict)
    tags: dict[str, None] = field(default_factory=dict)
    tiers: dict[str, None] = field(default_factory=dict)
    speakers: dict[str, SpeakerFacts] = field(default_factory=dict)
    normalized_markers: tuple[str, ...] = ()
    normalized_palate: Tensor | None = None
    check: bool = True

    @classmethod
    def of(cls, corpus: Corpus, model: Normalizer | SpeakerSpace | None) -> "Layout":
        """Read the whole corpus, a speaker at a time."""
        if not isinstance(model, Normalizer | SpeakerSpace | None):
            raise InputError(f"normalizer must be a normalizer or a speaker space, not a {type(model).__name__}")
        layout = cls()
        for name, speaker in corpus.speakers.items():
            sample = layout._survey([entry for entry in corpus.entries if entry.speaker == name])
            tame = without_mistracks(sample.positions)
            palate = estimate_palate(tame, sample.markers) if speaker.palate is None else speaker.palate
            usual = Track(tame[:: len(tame) // USUAL_FRAMES + 1].clone(), sample.markers, sample.rate)
            layout.speakers[name] = SpeakerFacts(speaker.sex, usual, palate)
        if model is not None:
            layout._take(model)
        return layout

    @torch.no_grad()
    def rows(
        self, utterance: Utterance, normalized: Tensor | None, name: str, by: str, tier: str | None
    ) -> Iterator[Columns]:
        """The columns of one utterance, a long one's in several pieces."""
        speaker = self.speakers[utterance.speaker]
        tiers = _tiers(utterance)
        facts = {"speaker": utterance.speaker, "sex": speaker.sex, "item": utterance.item, "group": utterance.group}
        facts |= {"utterance": name}
        facts |= {self._tag_column(tag): (utterance.tags or {}).get(tag) for tag in self.tags}
        pieces = self._frames(utterance.track, normalized, speaker)
        if by == "label":
            labels = (utterance.labels or next(iter(tiers.values()), ())) if tier is None else find_tier(tiers, tier)
            pieces = iter([by_interval(list(pieces), utterance.track, labels or ())])
        for numbers in pieces:
            times = numbers["time_s"]
            text = {
                key: np.array([None if fact is None else str(fact)], object).repeat(len(times))
                for key, fact in facts.items()
            }
            timing = {key: numbers.pop(key) for key in OWN_COLUMNS if key in numbers and key != "mistracks"}
            spoken = {self._tier_column(own): labels_at(tiers.get(own, ()), times) for own in self.tiers}
            yield text | timing | spoken | numbers

    def _survey(self, entries: Sequence[Entry]) -> Track:
        """Note the markers, tags and tiers of one speaker's utterances. Returns an even sample of their frames."""
        # One buffer for each set of markers. A small tensor for each file would pin the memory that reading it freed.
        samples: dict[tuple[str, ...], bytearray] = defaultdict(bytearray)
        for entry in entries:
            utterance = entry.read()
            if utterance.label_fault:
                raise InputError(utterance.label_fault)
            track = utterance.track
            self.markers |= dict.fromkeys(track.markers)
            self.tags |= dict.fromkeys(tag for tag in utterance.tags or () if tag != "renamed")
            self.tiers |= dict.fromkeys(_tiers(utterance))
            step = len(track) * len(entries) // PALATE_FRAMES + 1
            samples[track.markers] += track.positions[::step].float().numpy(force=True).tobytes()
        tracks = [
            Track(torch.from_numpy(np.frombuffer(sample, np.float32)).view(-1, len(own), 2), own, track.rate)
            for own, sample in samples.items()
        ]
        markers = tuple(dict.fromkeys(marker for own in samples for marker in own))
        return Track(torch.cat([own.matched(markers) for own in tracks]), markers, track.rate)

    def _take(self, model: Normalizer | SpeakerSpace) -> None:
        """Give each speaker their normalizer."""
        normalizers = [model] if isinstance(model, Normalizer) else [model[name] for name in model.speakers]
        for normalizer in normalizers:
            if normalizer.source in self.speakers:
                self.speakers[normalizer.source].normalizer = normalizer
        mapped = [speaker for speaker in self.speakers.values() if speaker.normalizer]
        if not mapped:
            sources = ", ".join(normalizer.source for normalizer in normalizers)
            raise InputError(f"the normalizer is for {sources}, not {', '.join(self.speakers)}")
        if isinstance(model, Normalizer) and model.target in self.speakers:
            self.speakers[model.target].is_target = True
        if others := [name for name, facts in self.speakers.items() if not (facts.normalizer or facts.is_target)]:
            log.warning("The normalizer is not for %s, whose rows have raw values alone", ", ".join(others))

        self.normalized_markers = model.markers
        self.normalized_palate = model.palate
        if model.palate is None and mapped[0].normalizer:  # a model of format 1
            self.normalized_palate = estimate_palate(*_mapped_sample(mapped[0].normalizer, mapped[0].usual))

    def _frames(self, track: Track, normalized: Tensor | None, speaker: SpeakerFacts) -> Iterator[Columns]:
        """The numbers of each frame, `ROWS_AT_ONCE` at a time."""
        raw = track.matched(tuple(self.markers)).detach().cpu().float()
        usual = speaker.usual.matched(tuple(self.markers))
        times = track.times.cpu().numpy()
        for start in range(0, max(len(track), 1), ROWS_AT_ONCE):
            rows = slice(start, start + ROWS_AT_ONCE)
            variables = _tract_variables(tuple(self.markers), speaker.palate)
            columns = measure(raw, rows, track.rate, variables, "_raw" if self.normalized_markers else "")
            if normalized is not None:
                variables = _tract_variables(self.normalized_markers, self.normalized_palate)
                columns = _side_by_side(measure(normalized, rows, track.rate, variables), columns)
            yield {"time_s": times[rows]} | columns | {"mistracks": find_mistracks(raw[rows], usual).sum(1).numpy()}

    def normalized(self, utterance: Utterance) -> Tensor | None:
        """The positions (T, P, 2) of `normalized_markers`, if the table has any."""
        track = utterance.track
        speaker = self.speakers[utterance.speaker]
        if not self.normalized_markers:
            return None
        if speaker.normalizer:
            track = speaker.normalizer.apply_to(track, check=self.check)
        positions = track.matched(self.normalized_markers).detach().cpu().float()
        return positions if speaker.normalizer or speaker.is_target else positions * torch.nan

    def _tag_column(self, tag: str) -> str:
        return f"{tag}_tag" if tag in OWN_COLUMNS else tag

    def _tier_column(self, tier: str) -> str:
        return f"{tier}_tier" if tier in OWN_COLUMNS or tier in self.tags else tier


@lru_cache(maxsize=4)  # a speaker's two serve all of their utterances
def _tract_variables(markers: tuple[str, ...], palate: Tensor | None) -> TractVariables:
    return TractVariables(markers, None if palate is None else palate.detach().cpu())


def _mapped_sample(normalizer: Normalizer, sample: Track) -> tuple[Tensor, tuple[str, ...]]:
    return normalizer.apply_to(sample, check=False).positions, normalizer.markers


def _side_by_side(normalized: Columns, raw: Columns) -> Columns:
    """Each normalized column followed by its raw twin, and then the raw ones that have none."""
    twins = {"".join(name.rsplit("_raw", 1)): name for name in raw}
    columns: Columns = {}
    for name, values in normalized.items():
        columns[name] = values
        if name in twins:
            columns[twins[name]] = raw[twins[name]]
    return columns | raw


def _tiers(utterance: Utterance) -> Mapping[str, Sequence[Label]]:
    return utterance.tiers or ({"phones": utterance.labels} if utterance.labels else {})


def _utterance_names(entries: Sequence[Entry]) -> Iterator[str]:
    """A name for each that no other has: its speaker, and its file's name or its item, numbered if that repeats."""
    counts: Counter[str] = Counter()
    for entry in entries:
        files: Any = () if getattr(entry, "is_part", False) else getattr(entry, "files", ())
        name = f"{entry.speaker}/{PurePath(files[0]).stem if files else entry.item}"
        counts[name] += 1
        yield name if counts[name] == 1 else f"{name}~{counts[name]}"


def _joined(pieces: list[Columns]) -> pd.DataFrame:
    columns = {name: np.concatenate([piece[name] for piece in pieces]) for name in pieces[0]}
    return pd.DataFrame({name: pd.array(v, "string") if v.dtype == object else v for name, v in columns.items()})
