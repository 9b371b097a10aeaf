"""Utterances, their speakers, and collections of them that are held in memory or read on demand."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import torch
from torch import Tensor

from artnorm_torch.data.files.audio import as_floats, resample_audio
from artnorm_torch.data.track import Track
from artnorm_torch.errors import InputError

SEXES = dict.fromkeys(("f", "female", "w", "woman"), "F") | dict.fromkeys(("m", "male", "man"), "M")
UNSTATED = ("", "?", "-", "na", "n/a", "nan", "none", "unknown", "other", "x", "nb", "non-binary")


def parse_sex(text: str | None) -> str | None:
    """F or M, from the ways that people write them; None for anything that says it is neither or unknown."""
    word = str(text).strip().lower()
    if word not in SEXES and word not in UNSTATED:
        raise InputError(f"a speaker's sex is F, M, other or empty, not {text!r}")
    return SEXES.get(word)


class Label(NamedTuple):
    """A phone or word, timed in seconds into the audio."""

    start: float
    end: float
    text: str


@dataclass(frozen=True, eq=False)
class Speaker:
    """What is known of a speaker: `sex` ("F" or "M") and a `palate` outline (N, 2) in millimetres."""

    sex: str | None = None
    palate: Tensor | None = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "sex", parse_sex(self.sex))


@dataclass(frozen=True, eq=False)
class Utterance:
    """One speaker's recording of one item.

    Attributes:
        item: what was said. Utterances of the same item are paired; repeats are allowed.
        waveform: mono audio (samples,) at `sample_rate` Hz.
        group: what is kept together when a corpus is split. Defaults to the item.
        labels: timed phones or words.
        tags: free-form facts to select by, such as the emotion.
        tiers: every tier of labels that its files hold, by name.
    """

    speaker: str
    item: str
    track: Track
    waveform: Tensor | None = None
    sample_rate: int | None = None
    group: str | None = None
    labels: Sequence[Label] | None = None
    tags: Mapping[str, str] | None = None
    tiers: Mapping[str, Sequence[Label]] | None = None

    def __post_init__(self) -> None:
        if self.group is None:
            object.__setattr__(self, "group", self.item)
        if self.waveform is None:
            return
        object.__setattr__(self, "waveform", torch.as_tensor(self.waveform))
        name = f"{self.speaker}'s {self.item}"
        if self.waveform.ndim != 1:
            raise InputError(
                f"{name}: the waveform must be mono, of shape (samples,), not {tuple(self.waveform.shape)}"
            )
        if not self.sample_rate:
            raise InputError(f"{name}: a waveform needs its sample_rate")

    def audio_at(self, sample_rate: int) -> Tensor:
        """The waveform (samples,) in float32 at `sample_rate` Hz."""
        if self.waveform is None or not self.sample_rate:
            raise InputError(f"{self.speaker}'s {self.item} has no audio")
        return resample_audio(as_floats(self.waveform), self.sample_rate, sample_rate)

    def read(self) -> "Utterance":
        """Itself: it is in memory already."""
        return self


@dataclass(frozen=True, eq=False)
class LazyUtterance:
    """What is known of an utterance without opening its files, and the call that reads it.

    Attributes:
        files: those that reading opens, the track's first.
        span: the start and end in seconds, if it is only a part of them.
    """

    speaker: str
    item: str
    group: str
    read: Callable[[], Utterance]
    tags: Mapping[str, str] = field(default_factory=dict)
    files: tuple[Path, ...] = ()
    span: tuple[float, float] | None = None


Entry = Utterance | LazyUtterance


def entry_name(entry: Entry) -> str:
    """What messages call an utterance: its track's file, or its speaker and item."""
    if isinstance(entry, LazyUtterance) and entry.files:
        return f"{entry.files[0]} ({entry.item})" if entry.span else str(entry.files[0])
    return f"{entry.speaker}'s {entry.item}"


def fault_line(entry: Entry, error: Exception) -> str:
    """`error` in one line that names the utterance, once."""
    name, cause = entry_name(entry), str(error)
    return cause if cause.startswith(name) else f"{name}: {cause}"


class Corpus:
    """Utterances of several speakers. Iterating or indexing yields them unchanged, reading lazy ones each time.

    Args:
        utterances: in memory or lazy.
        speakers: by name, a `Speaker` or a dictionary of its fields.
        files: the files that it was opened from, such as a manifest, so that no output replaces one.
    """

    def __init__(
        self,
        utterances: Iterable[Entry],
        speakers: Mapping[str, Speaker | Mapping[str, Any]] | None = None,
        files: Iterable[Path] = (),
    ) -> None:
        self.entries, self.files = tuple(utterances), tuple(files)
        if not self.entries:
            raise InputError("the corpus is empty: it has no utterances")
        known = {name: s if isinstance(s, Speaker) else Speaker(**s) for name, s in (speakers or {}).items()}
        names = dict.fromkeys(entry.speaker for entry in self.entries)
        self.speakers = {name: known.get(name, Speaker()) for name in names}

    def __len__(self) -> int:
        return len(self.entries)

    def __getitem__(self, index: int) -> Utterance:
        return self.entries[index].read()

    def __iter__(self) -> Iterator[Utterance]:
        return (entry.read() for entry in self.entries)

    def __repr__(self) -> str:
        return f"Corpus({len(self)} utterances of {', '.join(self.speakers)})"

    @property
    def groups(self) -> list[str]:
        """The groups, sorted."""
        return sorted({str(entry.group) for entry in self.entries})

    def select(self, **wanted: str | Collection[str]) -> "Corpus":
        """The utterances whose `speaker`, `item`, `group` or tags have the given value, or one of the given values."""
        entries = self.entries
        for key, value in wanted.items():
            values = {str(v) for v in ([value] if isinstance(value, str | int) else value)}
            present = {_field(entry, key) for entry in self.entries} - {None}
            if unknown := sorted(values - present):
                choices = sorted(map(str, present))
                shown = ", ".join(choices[:20]) + (", …" if len(choices) > 20 else "")
                raise InputError(f"unknown {key} {unknown[0]!r}; the corpus has {shown or f'no {key}'}")
            entries = tuple(entry for entry in entries if _field(entry, key) in values)
        return Corpus(entries, self.speakers, self.files)

    def folds(self, count: int = 2) -> list[tuple["Corpus", "Corpus"]]:
        """(train, test) for each of `count` folds. The sorted groups are dealt to the test parts in turn."""
        groups = self.groups
        if not 2 <= count <= len(groups):
            raise InputError(f"cannot make {count} folds of {len(groups)} groups: it takes 2 or more, and a group each")
        tests = [set(groups[fold::count]) for fold in range(count)]
        return [(self.select(group=set(groups) - test), self.select(group=test)) for test in tests]


def _field(entry: Entry, key: str) -> str | None:
    value = getattr(entry, key) if key in ("speaker", "item", "group") else (entry.tags or {}).get(key)
    return None if value is None else str(value)
