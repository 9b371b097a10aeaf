"""Corpora on disk, described by the data configs."""

import inspect
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from importlib.resources import files
from pathlib import Path
from typing import Any

from omegaconf import OmegaConf

from artnorm_torch.data import cleaning
from artnorm_torch.data.corpora.archives import open_archives
from artnorm_torch.data.corpora.folders import open_folder
from artnorm_torch.data.corpora.manifest import open_manifest
from artnorm_torch.data.corpus import Corpus, Entry, Speaker, Utterance
from artnorm_torch.data.files.disk import expanded, reading
from artnorm_torch.data.markers import with_common_names
from artnorm_torch.data.simulator import simulate_corpus
from artnorm_torch.errors import InputError

SHIPPED = files("artnorm_torch.conf") / "data"


def load_corpus(config: str | Path | None = None, root: str | Path | None = None, **settings: Any) -> Corpus:
    """Open a corpus. Its recordings are read when they are used.

    Args:
        config: the name of a shipped data config, such as "stem_e2va", the path of your own YAML file, or the path
            of a CSV manifest.
        root: the corpus's folder.
        settings: replace the config's keys, or stand in for it. Every kind of corpus takes `select` (for
            `Corpus.select`), `clean` (for `cleaning.clean`) and `common_names` (true, or changes to the marker table).
    """
    settings = resolve_config(config, **settings) | ({} if root is None else {"root": root})
    selection, clean, names = (settings.pop(key, None) or {} for key in ("select", "clean", "common_names"))
    if (kind := settings.pop("kind", None)) not in KINDS:
        raise InputError(f"a data config's kind must be one of {', '.join(KINDS)}, not {kind}")
    if "root" in settings:
        if settings["root"] in ("???", None):
            raise InputError("give the corpus's folder as its root")
        settings["root"] = expanded(str(settings["root"]))
    if kind == "files":  # one speaker's faulty labels or palate must not stop work on the others
        settings["only"] = selection.get("speaker")
    corpus = _bound(KINDS[kind], f"a data config of kind {kind}", **settings)()
    return adjusted(corpus.select(**selection), clean, names)


def adjusted(
    corpus: Corpus, clean: Mapping[str, Any] | None = None, common_names: Mapping[str, str] | bool = False
) -> Corpus:
    """`corpus` with its tracks cleaned, and their markers given the common names, as they are read."""
    steps: list[Callable[[Utterance], Utterance]] = []
    if clean and any(value is not None for value in clean.values()):
        _bound(cleaning.clean, "the data config's clean", track=None, **clean)
        steps.append(partial(_cleaned, settings=clean))
    if common_names:
        steps.append(partial(_renamed, overrides=common_names if isinstance(common_names, Mapping) else {}))
    for step in steps:
        corpus = Corpus((_changed(entry, step) for entry in corpus.entries), corpus.speakers, corpus.files)
    return corpus


def load_unclean(config: str | Path | None = None, **settings: Any) -> Corpus:
    """`load_corpus` without any cleaning, so that tracks keep their own rates and gaps."""
    settings = resolve_config(config, **settings) | {"clean": None}
    if "parts" in settings:
        settings["parts"] = {name: part and {**part, "clean": None} for name, part in settings["parts"].items()}
    return load_corpus(**settings)


def resolve_config(config: str | Path | None = None, **settings: Any) -> dict[str, Any]:
    """`settings` laid over the named config. A mapping, such as `read`, replaces only the keys that it has."""
    if config is None:
        return settings
    if Path(config).suffix.lower() in (".csv", ".tsv"):
        return resolve_config("manifest", **settings | {"root": config})
    shipped = sorted(path.name.removesuffix(".yaml") for path in SHIPPED.iterdir())
    if config not in shipped and not expanded(config).is_file():
        raise InputError(
            f"{config} is not a YAML file, a CSV manifest, or one of the data configs {', '.join(shipped)}"
        )
    with reading(str(SHIPPED / f"{config}.yaml") if config in shipped else config) as path:
        base: Any = OmegaConf.to_container(OmegaConf.load(path))  # as the commands read it
        if not isinstance(base, dict):
            raise InputError("a data config is a YAML mapping with a `kind` or a `config`")
        if base.get("config") not in (None, *shipped):
            raise InputError(f"its `config` must be one of {', '.join(shipped)}")
        base = resolve_config(**base)
    both = [key for key in settings if isinstance(settings[key], Mapping) and isinstance(base.get(key), Mapping)]
    return base | settings | {key: {**base[key], **settings[key]} for key in both}


def combine(parts: Mapping[str, Mapping[str, Any]], shared_items: bool = False) -> Corpus:
    """The speakers of several corpora, under the common marker names.

    Args:
        parts: by name, each corpus's settings for `load_corpus`, and a `prefix` for its speakers if their names clash.
        shared_items: whether equal items of different parts are the same words. If not, the part's name leads them.
    """
    entries: list[Entry] = []
    speakers: dict[str, Speaker] = {}
    opened: list[Path] = []
    for name, part in parts.items():
        if not part:
            continue
        settings = resolve_config(**part)
        prefix, lead = settings.pop("prefix", ""), "" if shared_items else f"{name}/"
        settings["common_names"] = settings.get("common_names") or True
        corpus = load_corpus(**settings)
        if clashes := [speaker for speaker in corpus.speakers if prefix + speaker in speakers]:
            raise InputError(f"two parts have a speaker {clashes[0]}; give {name} a prefix for its speakers' names")
        speakers |= {prefix + speaker: facts for speaker, facts in corpus.speakers.items()}
        entries += [_relabelled(entry, prefix, lead, name) for entry in corpus.entries]
        opened += corpus.files
    return Corpus(entries, speakers, opened)


def _bound(function: Callable[..., Any], owner: str, **settings: Any) -> Callable[[], Any]:
    try:
        inspect.signature(function).bind(**settings)
    except TypeError as error:
        cause = str(error).replace("keyword argument", "key").replace("argument", "key")
        raise InputError(f"{owner}: {cause}") from error
    return partial(function, **settings)


def _changed(entry: Entry, change: Callable[[Utterance], Utterance]) -> Entry:
    """`entry` with `change` made now or, if it is lazy, when it is read."""
    return change(entry) if isinstance(entry, Utterance) else replace(entry, read=partial(_read, entry.read, change))


def _read(read: Callable[[], Utterance], change: Callable[[Utterance], Utterance]) -> Utterance:
    return change(read())


def _cleaned(utterance: Utterance, settings: Mapping[str, Any]) -> Utterance:
    return replace(utterance, track=cleaning.clean(utterance.track, **settings))


def _renamed(utterance: Utterance, overrides: Mapping[str, str]) -> Utterance:
    """The tag `renamed` keeps what was done, for reports of the pairing."""
    old, track = utterance.track.markers, with_common_names(utterance.track, overrides)
    changes = [f"{before}→{after}" for before, after in zip(old, track.markers, strict=True) if before != after]
    return replace(utterance, track=track, tags={**(utterance.tags or {}), "renamed": ", ".join(changes)})


def _relabelled(entry: Entry, prefix: str, lead: str, part: str) -> Any:
    tags = {**(entry.tags or {}), "corpus": part}
    entry = replace(
        entry, speaker=prefix + entry.speaker, item=lead + entry.item, group=f"{lead}{entry.group}", tags=tags
    )
    return (
        entry
        if isinstance(entry, Utterance)
        else _changed(entry, partial(_relabelled, prefix=prefix, lead=lead, part=part))
    )


KINDS: dict[str, Callable[..., Corpus]] = {
    "files": open_folder,
    "manifest": open_manifest,
    "token_archives": open_archives,
    "simulated": simulate_corpus,
    "combined": combine,
}
