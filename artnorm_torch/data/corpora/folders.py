"""Corpora that are a tree of files whose paths say who spoke and what."""

import glob
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from fnmatch import fnmatchcase
from functools import cache
from pathlib import Path, PurePosixPath
from typing import Any

from artnorm_torch.data.corpora.prompts import prompt_of, read_prompts
from artnorm_torch.data.corpora.sources import Source
from artnorm_torch.data.corpus import Corpus, LazyUtterance, Speaker
from artnorm_torch.data.files.disk import absolute, expanded, files_under, reading
from artnorm_torch.data.files.text import tidy
from artnorm_torch.data.labels import find_tier, read_tiers
from artnorm_torch.data.palates import read_palate
from artnorm_torch.errors import InputError

Patterns = str | Sequence[str] | None
Fields = Mapping[str, str]


class Tree:
    """The files under a folder, found by patterns in any letter case, in which `*` crosses folders too."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self.by_name: dict[str, list[tuple[str, Path]]] = defaultdict(list)
        for path in files_under(root, skipped=["outputs"]):  # our own runs write there
            self.by_name[_folded(path.name)].append((_folded(path.relative_to(root).as_posix()), path))

    def matching(self, patterns: Patterns) -> set[Path]:
        """The files that match any of the patterns."""
        folded = [_folded(pattern) for pattern in _listed(patterns)]
        files = (file for files in self.by_name.values() for file in files)
        return {path for relative, path in files if any(fnmatchcase(relative, pattern) for pattern in folded)}

    def find(self, templates: Patterns, fields: Fields) -> Path | None:
        """The first file that a template gives once it is filled; only its folders may hold `*`."""
        for template in _listed(templates):
            pattern = PurePosixPath(_folded(_fill(template, {key: glob.escape(text) for key, text in fields.items()})))
            for relative, path in self.by_name.get(_folded(PurePosixPath(_fill(template, fields)).name), ()):
                if fnmatchcase(relative, str(pattern)):
                    return path
        return None

    def place(self, template: str, fields: Fields) -> Path:
        """A file that must exist, under the root or by its full path."""
        return self.find(template, fields) or self.root / expanded(_fill(str(template), fields))


def open_folder(
    root: Path,
    tracks: Patterns,
    name: str,
    item: str,
    group: str | None = None,
    exclude: Patterns = None,
    audio: Patterns = None,
    labels: Patterns = None,
    prompts: Patterns = None,
    cut: str | None = None,
    palate: Mapping[str, Any] | None = None,
    tags: Mapping[str, str | Mapping[str, Any]] | None = None,
    read: Mapping[str, Any] | None = None,
    speakers: Mapping[str, Mapping[str, Any]] | None = None,
    only: Patterns = None,
) -> Corpus:
    """The corpus of a `kind: files` data config, whose keys docs/corpora.md describes, for `only` these speakers."""
    tree, prompt_lists = Tree(root), cache(read_prompts)
    if not (paths := sorted(tree.matching(tracks) - tree.matching(exclude))):
        raise InputError(f"the corpus is empty: no file in {root} matches {' or '.join(_listed(tracks))}")
    if numbers := [key for key in speakers or {} if not isinstance(key, str)]:
        raise InputError(f"the speaker {numbers[0]} is a number in the data config; put the name in quotes")
    entries: list[LazyUtterance] = []
    found: dict[str, Speaker] = {}
    named, opened = {path: _fields(path, name) for path in paths}, set(paths)
    everyone = {fields["speaker"] for fields in named.values()}
    if strays := [key for key, own in (speakers or {}).items() if key not in everyone and set(own or ()) - {"sex"}]:
        raise InputError(
            f"the data config has options for {strays[0]}, but the speakers are {', '.join(sorted(everyone))}"
        )
    # If a name is unknown, all are opened, so that `Corpus.select` can list them.
    wanted = set(_listed(only)) if only and set(_listed(only)) <= everyone else everyone
    for path, fields in named.items():
        if (speaker := fields["speaker"]) not in wanted:
            continue
        fields |= {"stem": path.stem, "folder": path.parent.relative_to(root).as_posix()}
        if prompts:
            prompt_list = tree.find(prompts, fields) or tree.place(_listed(prompts)[0], fields)
            opened.add(prompt_list)
            if (prompt := prompt_of(prompt_lists(prompt_list), speaker, path.stem)) is None:
                continue
            fields |= prompt
        own = dict((speakers or {}).get(speaker) or {})
        sex, own_palate = own.pop("sex", None), own.pop("palate", palate)
        options = _placed(
            {key: value for key, value in {**(read or {}), **own}.items() if value is not None}, tree, fields
        )
        source = Source(path, options, tree.find(audio, fields), tree.find(labels, fields))
        for span, word in _pieces(source, cut):
            facts = _tagged(fields | word, tags or {})
            if speaker not in found:
                found[speaker] = Speaker(sex or facts.get("sex"), _palate(own_palate, options, tree, fields))
            kept = {
                key: text for key, text in facts.items() if key not in ("speaker", "sex", "stem", "folder", "group")
            }
            part = _fill(group, facts) if group else facts.get("group") or _fill(item, facts)
            entries.append(source.entry(speaker, _fill(item, facts), part, kept, span))
    if not entries:
        raise InputError(f"the corpus is empty: no track in {root}, such as {paths[0].name}, has a prompt or a label")
    return Corpus(entries, found, opened)


def _fields(path: Path, name: str) -> dict[str, str]:
    """The named groups of `name`, which must match the end of the path, without its suffix."""
    try:
        pattern = re.compile(f"(?:^|/)(?:{name})$")
    except re.error as error:
        raise InputError(f"the data config's name is not a regular expression: {error}") from error
    if not (match := pattern.search(tidy(absolute(path).with_suffix("").as_posix()))):
        raise InputError(f"{path}: its path does not fit the pattern {name}; change `name`, or list it under `exclude`")
    fields = {key: text for key, text in match.groupdict().items() if text is not None}
    if "speaker" not in fields:
        raise InputError(f"the pattern {name} must have a group (?P<speaker>...)")
    return fields


def _pieces(source: Source, tier: str | None) -> Iterator[tuple[tuple[float, float] | None, dict[str, str]]]:
    """The whole recording or, with `tier`, each of its labels as a span and a `word`."""
    if tier is None:
        yield None, {}
        return
    if source.labels is None:
        raise InputError(f"{source.track}: it cannot be cut into words, as no label file was found for it")
    tiers = read_tiers(source.labels)
    if (labels := find_tier(tiers, tier)) is None:
        raise InputError(f"{source.labels}: it has no tier {tier!r}, only {', '.join(tiers)}")
    for start, end, text in labels:
        if text.lower() not in ("", "sp", "sil", "#", "<p:>"):
            yield (start, end), {"word": text.lower()}


def _tagged(fields: Fields, tags: Mapping[str, str | Mapping[str, Any]]) -> dict[str, str]:
    """Adds each tag: a template, or a table that lists, under each of its values, those of the field `from`."""
    facts = dict(fields)
    for tag, rule in tags.items():
        if isinstance(rule, str):
            facts[tag] = _fill(rule, facts)
            continue
        key = _fill(f"{{{rule.get('from')}}}", facts)
        values = (value for value, keys in rule.items() if value not in ("from", "else") and key in str(keys).split())
        if (value := next(values, rule.get("else"))) is not None:
            facts[tag] = str(value)
    return facts


def _placed(options: dict[str, Any], tree: Tree, fields: Fields) -> dict[str, Any]:
    """`read_track`'s options, with the files that they name found under the root."""
    placed = {
        key: tree.place(options[key], fields)
        for key in ("markers", "bite_plate")
        if isinstance(options.get(key), str | Path)
    }
    if isinstance(plate := options.get("bite_plate"), Mapping) and "file" in plate:
        return options | placed | {"bite_plate": {**plate, "file": tree.place(plate["file"], fields)}}
    return options | placed


def _palate(palate: Mapping[str, Any] | str | None, options: dict[str, Any], tree: Tree, fields: Fields) -> Any:
    settings = dict(palate) if isinstance(palate, Mapping) else {"file": palate}
    if (path := tree.find(settings.pop("file", None), fields)) is None:
        return None
    with reading(path):
        return read_palate(path, **(options if "channel" in settings else {}) | settings)


def _fill(template: str, fields: Fields) -> str:
    try:
        return str(template).format(**fields)
    except (KeyError, IndexError) as error:
        raise InputError(
            f"the data config's {template!r} needs {error}, but there is only {', '.join(fields)}"
        ) from error


def _listed(patterns: Patterns) -> list[str]:
    return [str(patterns)] if isinstance(patterns, str | int | Path) else list(map(str, patterns or ()))


def _folded(text: str) -> str:
    return tidy(text).lower()
