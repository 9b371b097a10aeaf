"""What a data config says of each speaker, and how that combines with what it says of all."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from torch import Tensor

from artnorm_torch.data.corpus import Entry, Speaker, parse_sex
from artnorm_torch.data.files.disk import prefixed
from artnorm_torch.data.files.records import cell_path
from artnorm_torch.data.files.text import plain_name
from artnorm_torch.data.formats import ReadOptions
from artnorm_torch.data.keys import key_name
from artnorm_torch.data.palates import PalateOptions, read_palate
from artnorm_torch.data.settings import without_unset
from artnorm_torch.errors import InputError, check_known

AUDIO_KEYS = ("channel", "audio_offset")
Palate = PalateOptions | Sequence[str] | str


class SpeakerSettings(ReadOptions, total=False):
    """One speaker's entry under a data config's `speakers`."""

    sex: str | None
    palate: Palate | None
    channel: int | None
    audio_offset: float | None


Speakers = Mapping[str, SpeakerSettings | None]


@dataclass(frozen=True)
class Shared:
    """What every kind of corpus is opened with.

    Attributes:
        audio: `channel` and `audio_offset`, each a value for all speakers or a mapping from some of them to theirs.
        selected: the speakers who are wanted, or none for all.
        cleans: whether `clean` is obeyed.
        whole: for a part of a combined corpus, that corpus's own, whose settings come first.
        prefix: what goes before this part's speakers' names there.
    """

    audio: Mapping[str, Any]
    selected: Sequence[str] = ()
    cleans: bool = True
    whole: "Shared | None" = None
    prefix: str = ""

    def audio_of(self, speaker: str, own: Mapping[str, Any] | None = None) -> dict[str, Any]:
        """A speaker's `channel` and `audio_offset`. Their `own` settings replace those for all."""
        result = {name: value for name, value in self.audio.items() if not isinstance(value, Mapping | None)}
        result |= {name: value for name, value in (own or {}).items() if name in AUDIO_KEYS}
        for name, value in self.audio.items():
            if isinstance(value, Mapping) and speaker in value:
                result[name] = value[speaker]
        return result | (self.whole.audio_of(self.prefix + speaker) if self.whole else {})

    def check_speakers(self, everyone: Collection[str], speakers: Speakers | None = None) -> None:
        """Refuse a setting for someone who is not in the corpus. A config may list the sex of more than are at hand."""
        named = {name: value for name, value in self.audio.items() if isinstance(value, Mapping)}
        named["speakers"] = {name: own for name, own in (speakers or {}).items() if set(own or ()) - {"sex"}}
        for name, settings in named.items():
            with prefixed(key_name(name)):
                check_known("speaker", settings, sorted(everyone))


@dataclass(frozen=True)
class Setup:
    """How one speaker's files are read.

    Attributes:
        options: `read_track`'s, given for this speaker.
        defaults: those given for the whole corpus, and not replaced.
        audio: `channel` and `audio_offset`.
    """

    options: Mapping[str, Any]
    defaults: Mapping[str, Any]
    audio: Mapping[str, Any]
    sex: str | None
    palate: Palate | None

    @classmethod
    def of(
        cls, speaker: str, shared: Shared, read: ReadOptions | None, speakers: Speakers | None, palate: Any = None
    ) -> "Setup":
        """From a data config's keys."""
        own: Mapping[str, Any] = (speakers or {}).get(speaker) or {}
        options = {name: value for name, value in own.items() if name in ReadOptions.__annotations__}
        defaults = {name: value for name, value in (read or {}).items() if name not in options}
        audio = shared.audio_of(speaker, own)
        return cls(without_unset(options), without_unset(defaults), audio, own.get("sex"), own.get("palate", palate))

    def read_palate(self, locate: Callable[[Sequence[str]], Path | None]) -> tuple[Tensor | None, list[Path]]:
        """The speaker's palate and its file, if `locate` finds one among the names that are given for it."""
        if not self.palate:
            return None, []
        settings: dict[str, Any] = dict(self.palate) if isinstance(self.palate, Mapping) else {"file": self.palate}
        names = settings.pop("file")
        path = locate([names] if isinstance(names, str) else names)
        if path is None:
            return None, []
        if settings.get("channel") is None:
            return read_palate(path, **settings), [path]
        # A trace is recorded as the speaker's other tracks are.
        return read_palate(path, defaults=self.defaults, **{**self.options, **without_unset(settings)}), [path]

    def speaker_in(self, folder: Path, listed: Speaker) -> tuple[Speaker, list[Path]]:
        """The speaker whom a table in `folder` has `listed`, with what the config says of them, and the files read."""
        palate, files = self.read_palate(lambda names: cell_path(folder, names[0]))
        return Speaker(self.sex or listed.sex, listed.palate if palate is None else palate), files


def note_fact(known: dict[str, str], speaker: str, name: str, value: str | None) -> None:
    """Add what a row says of its speaker to what is `known`. One row is enough to say it, and none may differ."""
    value = parse_sex(value) if name == "sex" else value
    if value and known.setdefault(name, value) != value:
        raise InputError(f"{speaker}'s {name} is {value}, but {known[name]} above")


def check_spellings(entries: Iterable[Entry]) -> None:
    """Refuse `Anna` beside `anna`, and one speaker's item `Hello` beside another's `hello`: they would not pair."""
    # For each name, whatever its case: its spellings, and the speakers whose rows have each.
    spellings: dict[tuple[str, str], dict[str, set[str]]] = defaultdict(lambda: defaultdict(set))
    for entry in entries:
        spellings["speaker", plain_name(entry.speaker)][entry.speaker].add(entry.speaker)
        spellings["item", entry.item.casefold()][entry.item].add(entry.speaker)
    for (column, _), users in spellings.items():
        if len(users) > 1 and not set.intersection(*users.values()):
            names = " and ".join(map(repr, users))
            raise InputError(f"the {column}s {names} differ only in letter case or punctuation; spell them alike")
