"""Utterances, their speakers, and collections of them that are held in memory or read on demand."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import torch
from torch import Tensor

from artnorm_torch.data.files.audio import as_floats, resample_audio
from artnorm_torch.data.track import Track
from artnorm_torch.errors import CHOICES_SHOWN, InputError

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
    """What is known of a speaker, apart from their recordings.

    Args:
        sex: "F" or "M", or a word for one; None if it is neither or unknown.
        palate: its outline (N, 2) in millimetres, in the frame of the speaker's tracks.

    Example:
        >>> an.Speaker("female", palate=torch.tensor([[-20.0, 15.0], [-10.0, 10.0]])).sex
        'F'
    """

    sex: str | None = None
    palate: Tensor | None = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "sex", parse_sex(self.sex))


@dataclass(frozen=True, eq=False)
class Utterance:
    """One speaker's recording of one item.

    Args:
        speaker: who spoke.
        item: what was said. Different speakers' utterances of the same item are paired; repeats are allowed.
        track: how the markers moved.
        waveform: mono audio (samples,).
        sample_rate: the audio's, in Hz.
        group: what is kept together when a corpus is split. Defaults to the item.
        labels: timed phones or words.
        tags: free-form facts to select by, such as the emotion.
        tiers: every tier of labels that its files hold, by name.
        label_fault: why its label file could not be read, if so. A job that uses labels should stop on it.

    Example:
        >>> track = an.Track(torch.zeros(100, 2, 2), ["UL", "LL"], rate=100)
        >>> utterance = an.Utterance("Ann", "hello", track, torch.zeros(8000), 8000, tags={"mood": "glad"})
        >>> utterance.group, len(utterance.audio_at(16000))
        ('hello', 16000)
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
    label_fault: str | None = None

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
        """The audio, resampled.

        Args:
            sample_rate: in Hz.

        Returns:
            The waveform (samples,) in float32. Integers of 16 or 32 bits are scaled to ±1.
        """
        if self.waveform is None or not self.sample_rate:
            raise InputError(f"{self.speaker}'s {self.item} has no audio")
        return resample_audio(as_floats(self.waveform), self.sample_rate, sample_rate)

    def read(self) -> "Utterance":
        """What lets it stand in a corpus beside utterances that are read on demand.

        Returns:
            Itself, as it is in memory already.
        """
        return self


@dataclass(frozen=True, eq=False)
class LazyUtterance:
    """What is known of an utterance without opening its files, and the call that reads it.

    Attributes:
        files: those that reading opens, the track's first.
        is_part: whether it is only a part of the track's file, as a word or one trial of a stacked table is.
        home: the deepest folder that holds all the tracks of its corpus, whichever of them were selected.
        fault: if it only stands for a broken link or a folder that cannot be read, the cause, which `read` raises.
    """

    speaker: str
    item: str
    group: str
    read: Callable[[], Utterance]
    tags: Mapping[str, str] = field(default_factory=dict)
    files: tuple[Path, ...] = ()
    is_part: bool = False
    home: Path | None = None
    fault: str | None = None


Entry = Utterance | LazyUtterance


def entry_name(entry: Entry) -> str:
    """What messages call an utterance: its track's file, or its speaker and item."""
    if isinstance(entry, Utterance) or not entry.files:
        return f"{entry.speaker}'s {entry.item}"
    return f"{entry.files[0]} (speaker {entry.speaker}, {entry.item})" if entry.is_part else str(entry.files[0])


def fault_line(entry: Entry, error: Exception) -> str:
    """`error` in one line that names the utterance, once."""
    name = entry_name(entry)
    cause = str(error)
    if isinstance(entry, LazyUtterance) and entry.files:
        cause = cause.removeprefix(f"{entry.files[0]}: ")
    return cause if cause.startswith(name) else f"{name}: {cause}"


class Corpus:
    """Utterances of several speakers. Iterating or indexing yields them unchanged, reading lazy ones each time.

    Args:
        utterances: in memory or lazy.
        speakers: by name, a `Speaker` or a dictionary of its fields.
        files: the files that it was opened from, such as a manifest, so that no output replaces one.

    Example:
        >>> track = an.Track(torch.zeros(100, 2, 2), ["UL", "LL"], rate=100)
        >>> utterances = [an.Utterance(name, item, track) for name in ("Ann", "Bo") for item in ("pa", "ta")]
        >>> corpus = an.Corpus(utterances, {"Ann": {"sex": "F"}})
        >>> corpus.select(item="pa"), corpus.speakers["Ann"].sex
        (Corpus(2 utterances of Ann, Bo), 'F')
        >>> [(train.groups, test.groups) for train, test in corpus.folds(2)]
        [(['ta'], ['pa']), (['pa'], ['ta'])]
    """

    def __init__(
        self,
        utterances: Iterable[Entry],
        speakers: Mapping[str, Speaker | Mapping[str, Any]] | None = None,
        files: Iterable[Path] = (),
    ) -> None:
        self.entries = tuple(utterances)
        self.files = tuple(files)
        if not self.entries:
            raise InputError("the corpus is empty: it has no utterances")
        self.speakers: dict[str, Speaker] = {}
        for name in dict.fromkeys(entry.speaker for entry in self.entries):
            facts = (speakers or {}).get(name, Speaker())
            self.speakers[name] = facts if isinstance(facts, Speaker) else Speaker(**facts)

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
        """Narrow the corpus, without reading any file.

        Args:
            wanted: for `speaker`, `item`, `group` or a tag, the value to keep, or several.

        Returns:
            The utterances that have all that is wanted, with their speakers.
        """
        entries = self.entries
        for name, value in wanted.items():
            values = {str(one) for one in ([value] if isinstance(value, str | int) else value)}
            present = {str(_fact(entry, name)) for entry in self.entries if _fact(entry, name) is not None}
            if not values <= present:
                shown = ", ".join(sorted(present)[:CHOICES_SHOWN]) + (", …" if len(present) > CHOICES_SHOWN else "")
                raise InputError(f"unknown {name} {min(values - present)!r}; the corpus has {shown or f'no {name}'}")
            entries = tuple(entry for entry in entries if _fact(entry, name) in values)
        return Corpus(entries, self.speakers, self.files)

    def folds(self, count: int = 2) -> list[tuple["Corpus", "Corpus"]]:
        """Split the corpus for cross-validation. The sorted groups are dealt to the test parts in turn.

        Args:
            count: the number of folds.

        Returns:
            For each fold a training and a test corpus, which share no group.
        """
        groups = self.groups
        if not 2 <= count <= len(groups):
            raise InputError(f"cannot make {count} folds of {len(groups)} groups: it takes 2 or more, and a group each")
        tests = [set(groups[fold::count]) for fold in range(count)]
        return [(self.select(group=set(groups) - test), self.select(group=test)) for test in tests]


def _fact(entry: Entry, name: str) -> str | None:
    value = getattr(entry, name) if name in ("speaker", "item", "group") else (entry.tags or {}).get(name)
    return None if value is None else str(value)
