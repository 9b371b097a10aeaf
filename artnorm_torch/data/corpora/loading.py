"""Corpora on disk, described by the data configs."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from importlib import import_module
from inspect import signature
from pathlib import Path
from typing import Any, TypedDict

from artnorm_torch.data import cleaning
from artnorm_torch.data.corpora.configs import resolve_config
from artnorm_torch.data.corpora.speakers import AUDIO_KEYS, Shared
from artnorm_torch.data.corpora.tree import listed
from artnorm_torch.data.corpus import Corpus, Entry, LazyUtterance, Speaker, Utterance
from artnorm_torch.data.files.disk import expanded, prefixed
from artnorm_torch.data.keys import key, key_name, section
from artnorm_torch.data.markers import with_common_names
from artnorm_torch.data.settings import checked, checked_arguments, without_unset
from artnorm_torch.errors import InputError, check_known

# The module and the function that open each kind, whose arguments are its keys. Each is imported when it is needed.
KINDS = {
    "files": ("corpora.folders", "open_folder"),
    "manifest": ("corpora.manifest", "open_manifest"),
    "table": ("corpora.stacked", "open_stacked"),
    "token_archives": ("corpora.archives", "open_archives"),
    "simulated": ("simulator", "simulate_corpus"),
    "combined": ("corpora.loading", "combine"),
}


class CommonKeys(TypedDict, total=False):
    """The keys that every kind of data config takes. Each does nothing by default."""

    select: Mapping[str, Sequence[str] | str | None] | None
    clean: Mapping[str, Any] | None
    common_names: bool | Mapping[str, str] | None
    channel: int | Mapping[str | int, int | None] | None
    audio_offset: float | Mapping[str | int, float | None] | None


def load_corpus(config: str | Path | None = None, root: str | Path | None = None, **settings: Any) -> Corpus:
    """Open a corpus that a data config describes; docs/corpora.md lists the configs and their keys.

    Args:
        config: the name of a shipped data config, such as "stem_e2va" or "table", the path of your own YAML file, or
            the path of a manifest.
        root: the corpus's folder, or its table.
        settings: replace the config's keys, or stand in for it. Every kind of corpus takes `select` (for
            `Corpus.select`), `clean` (for `cleaning.clean`), `common_names` (true, or changes to the marker table),
            `channel` (the audio's, counted from 1) and `audio_offset` (seconds to add to the tracks' times). The last
            two are one value, or a mapping from speakers to theirs.

    Returns:
        The corpus. Its recordings are read when they are used.

    Example:
        >>> corpus = an.load_corpus("simulated", speakers=2, sentences=3, audio_offset={"M1": 0.3})
        >>> corpus, corpus.select(speaker="M1")[0].track.start
        (Corpus(6 utterances of F1, M1), 0.3)
    """
    corpus = open_corpus(resolve_config(config, **settings | ({} if root is None else {"root": root})))
    for entry in corpus.entries:
        if isinstance(entry, LazyUtterance) and entry.fault:
            with section("data"):
                raise InputError(f"{entry.fault}; mend that, or leave it out with {key('exclude')}")
    return corpus


def open_corpus(settings: Mapping[str, Any], cleans: bool = True) -> Corpus:
    """The corpus of a resolved config, with an entry that fails for each broken link or folder that cannot be read.

    Args:
        cleans: whether to obey `clean`. If not, tracks keep their own rates and gaps.
    """
    with section("data"):
        return _open(settings, Shared({}, cleans=cleans))


def adjusted(
    corpus: Corpus, clean: Mapping[str, Any] | None = None, common_names: Mapping[str, str] | bool | None = False
) -> Corpus:
    """`corpus` with its tracks cleaned, and their markers given the common names, as they are read."""
    entries: Iterable[Entry] = corpus.entries
    if clean and any(value is not None for value in clean.values()):
        with section("clean"):
            steps = checked_arguments(cleaning.clean, clean)
        entries = [_changed(entry, partial(_cleaned, steps=steps)) for entry in entries]
    if common_names:
        overrides = common_names if isinstance(common_names, Mapping) else {}
        entries = [_changed(entry, partial(_renamed, overrides=overrides)) for entry in entries]
    return Corpus(entries, corpus.speakers, corpus.files)


def combine(shared: Shared, /, parts: Mapping[str, Mapping[str, Any] | None], shared_items: bool = False) -> Corpus:
    """The speakers of several corpora, under the common marker names.

    Args:
        parts: by name, each corpus's settings for `load_corpus`, and a `prefix` for its speakers if their names clash.
        shared_items: whether equal items of different parts are the same words. If not, the part's name leads them.
    """
    entries: list[Entry] = []
    speakers: dict[str, Speaker] = {}
    files: list[Path] = []
    for name, part in parts.items():
        if not part:
            continue
        with section("parts", name):
            settings = resolve_config(**part)
            with section("prefix"):
                prefix = checked(settings.pop("prefix", None), str | None) or ""
            settings["common_names"] = settings.get("common_names") or True
            corpus = _open(settings, replace(shared, whole=shared, prefix=prefix))
            for speaker, facts in corpus.speakers.items():
                if prefix + speaker in speakers:
                    raise InputError(f"two parts have a speaker {speaker}; give one's names a prefix: {key('prefix')}")
                speakers[prefix + speaker] = facts
        lead = "" if shared_items else f"{name}/"
        entries += [_relabelled(entry, prefix, lead, name) for entry in corpus.entries]
        files += corpus.files
    shared.check_speakers(speakers)
    return Corpus(entries, speakers, files)


def _open(settings: Mapping[str, Any], shared: Shared) -> Corpus:
    own = dict(settings)
    with prefixed(key_name("kind")):
        check_known("kind of data config", [str(own.get("kind"))], KINDS)
    module, name = KINDS[own.pop("kind")]
    opener = getattr(import_module(f"artnorm_torch.data.{module}"), name)
    common = checked({name: own.pop(name, None) for name in CommonKeys.__annotations__}, CommonKeys)
    with section("clean"):
        checked_arguments(cleaning.clean, common["clean"] or {})
    own = checked_arguments(opener, own, others=list(common))
    if "root" in own:
        own["root"] = expanded(own["root"])

    selection = without_unset(common["select"] or {})
    audio = {name: common[name] for name in AUDIO_KEYS}
    shared = replace(shared, audio=audio, selected=listed(selection.get("speaker")))
    takes_shared = "shared" in signature(opener).parameters
    corpus = opener(shared, **own) if takes_shared else _with_audio_settings(opener(**own), shared)
    return adjusted(_selected(corpus, selection), common["clean"] if shared.cleans else None, common["common_names"])


def _selected(corpus: Corpus, selection: Mapping[str, Any]) -> Corpus:
    """What is out of reach stays, since it may hold some of what is selected."""
    tags = dict.fromkeys(tag for entry in corpus.entries for tag in entry.tags or ())
    with prefixed(key_name("select")):
        check_known("key", selection, ["speaker", "item", "group", *tags])
    chosen = set(corpus.select(**selection).entries)
    entries = [entry for entry in corpus.entries if entry in chosen or getattr(entry, "fault", None)]
    return Corpus(entries, corpus.speakers, corpus.files)


def _with_audio_settings(corpus: Corpus, shared: Shared) -> Corpus:
    """For the kinds that read no audio file."""
    shared.check_speakers(corpus.speakers)
    entries = []
    for entry in corpus.entries:
        audio = shared.audio_of(entry.speaker)
        if audio.get("channel") not in (None, 1):
            raise InputError(f"{key_name('channel')} is {audio['channel']}, but {entry.speaker} has no such audio")
        offset = audio.get("audio_offset")
        entries.append(_changed(entry, partial(_shifted, seconds=offset)) if offset else entry)
    return Corpus(entries, corpus.speakers, corpus.files)


def _changed(entry: Entry, change: Callable[[Utterance], Utterance]) -> Entry:
    """`entry` with `change` made now or, if it is lazy, when it is read."""
    return change(entry) if isinstance(entry, Utterance) else replace(entry, read=partial(_read, entry.read, change))


def _read(read: Callable[[], Utterance], change: Callable[[Utterance], Utterance]) -> Utterance:
    return change(read())


def _shifted(utterance: Utterance, seconds: float) -> Utterance:
    return replace(utterance, track=replace(utterance.track, start=utterance.track.start + seconds))


def _cleaned(utterance: Utterance, steps: Mapping[str, Any]) -> Utterance:
    return replace(utterance, track=cleaning.clean(utterance.track, **steps))


def _renamed(utterance: Utterance, overrides: Mapping[str, str]) -> Utterance:
    """The tag `renamed` keeps what was done, for reports of the pairing."""
    track = with_common_names(utterance.track, overrides)
    pairs = zip(utterance.track.markers, track.markers, strict=True)
    changes = [f"{before}→{after}" for before, after in pairs if before != after]
    return replace(utterance, track=track, tags={**(utterance.tags or {}), "renamed": ", ".join(changes)})


def _relabelled(entry: Entry, prefix: str, lead: str, part: str) -> Any:
    """`entry` under its names in a combined corpus, both now and when it is read."""
    names: dict[str, Any] = {
        "speaker": prefix + entry.speaker,
        "item": lead + entry.item,
        "group": f"{lead}{entry.group}",
    }
    entry = replace(entry, **names, tags={**(entry.tags or {}), "corpus": part})
    if isinstance(entry, Utterance):
        return entry
    return _changed(entry, partial(_relabelled, prefix=prefix, lead=lead, part=part))
