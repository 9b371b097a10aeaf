"""Corpora that are a tree of files whose paths say who spoke and what."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from typing import Any

from artnorm_torch.data.corpora.prompts import prompt_of, read_prompts
from artnorm_torch.data.corpora.sources import Source, Span, common_folder, unreachable
from artnorm_torch.data.corpora.speakers import Palate, Setup, Shared, Speakers
from artnorm_torch.data.corpora.tree import Fields, Patterns, Tree, fill, listed
from artnorm_torch.data.corpus import Corpus, LazyUtterance, Speaker
from artnorm_torch.data.files.disk import absolute, why_unreadable
from artnorm_torch.data.files.text import tidy
from artnorm_torch.data.formats import ReadOptions
from artnorm_torch.data.keys import key, key_name
from artnorm_torch.data.labels import find_tier, read_tiers
from artnorm_torch.errors import InputError

TagRules = Mapping[str, Mapping[str | int, Sequence[str] | str | None] | str | None]
PAUSES = ("", "sp", "sil", "#", "<p:>")
NOT_TAGS = ("speaker", "sex", "stem", "folder", "group")


def open_folder(
    shared: Shared,
    /,
    root: Path,
    tracks: Sequence[str] | str,
    name: str,
    item: str,
    group: str | None = None,
    exclude: Patterns = None,
    audio: Patterns = None,
    labels: Patterns = None,
    prompts: Patterns = None,
    cut: str | None = None,
    palate: Palate | None = None,
    tags: TagRules | None = None,
    read: ReadOptions | None = None,
    speakers: Speakers | None = None,
) -> Corpus:
    """The corpus of a `kind: files` data config, whose keys docs/corpora.md describes."""
    tree = Tree(root)
    lost = [path for path in tree.unreachable if not any(tree.matches(path, exclude, end) for end in ("", "/"))]
    paths = [path for path in tree.files if tree.matches(path, tracks) and not tree.matches(path, exclude)]
    if not paths:
        cause = why_unreadable(lost[0]) if lost else f"no file in {root} matches {' or '.join(listed(tracks))}"
        raise InputError(f"the corpus is empty: {cause}")
    named = {path: _fields(path, name, root) for path in paths}
    everyone = {fields["speaker"] for fields in named.values()}
    shared.check_speakers(everyone, speakers)
    # One speaker's faulty side files must not stop work on the others. If a name is unknown, all are opened, so that
    # `Corpus.select` can list them.
    wanted = set(shared.selected) if shared.selected and set(shared.selected) <= everyone else everyone

    home = common_folder(paths)
    prompt_lists = cache(read_prompts)
    entries: list[LazyUtterance] = []
    found: dict[str, Speaker] = {}
    opened = set(paths)
    palate_files: set[Path] = set()
    for path, fields in named.items():
        speaker = fields["speaker"]
        if speaker not in wanted:
            continue
        setup = _placed(Setup.of(speaker, shared, read, speakers, palate), tree, fields)
        found.setdefault(speaker, Speaker())
        if found[speaker].palate is None:
            is_own = setup.palate is not palate  # then it must be there
            outline, files = setup.read_palate(partial(_locate, tree, fields, is_own))
            found[speaker] = replace(found[speaker], palate=outline)
            palate_files.update(files)
        sound = tree.find(audio, fields)
        source = Source(path, setup.options, sound, tree.find(labels, fields), setup.defaults, **setup.audio)

        # A single template names a list that must be there, and several name the places where one may be.
        prompt_list = tree.place(prompts, fields) if isinstance(prompts, str) else tree.find(prompts, fields)
        if prompt_list:
            opened.add(prompt_list)
            prompt = prompt_of(prompt_lists(prompt_list), speaker, path.stem)
            if prompt is None:
                continue
            fields |= prompt
        elif path in palate_files or path in source.files[1:]:  # a palate's trace or a bite plate is no speech
            continue
        # Different speakers' sweeps of one number need not be the same words, so without a list nothing pairs.
        unlisted = {"prompt": f"{speaker}/{path.stem}"}
        for span, word in _pieces(source, cut):
            facts = _tagged(fields | word, tags or {})
            found[speaker] = replace(found[speaker], sex=found[speaker].sex or setup.sex or facts.get("sex"))
            own_item = fill(item, unlisted | facts)
            own_group = fill(group, unlisted | facts) if group else facts.get("group") or own_item
            own_tags = {tag: text for tag, text in facts.items() if tag not in NOT_TAGS}
            entries.append(source.entry(speaker, own_item, own_group, own_tags, span, home))
    if not entries:
        raise InputError(f"the corpus is empty: no track in {root}, such as {paths[0].name}, has a prompt or a label")
    if isinstance(palate, Mapping) and not palate_files and wanted == everyone:
        raise InputError(f"{key_name('palate.file')} is {palate['file']}, but no speaker has such a file in {root}")
    entries += [unreachable(path, _nearest_speaker(path.relative_to(root), everyone)) for path in lost]
    return Corpus(entries, found, opened | palate_files)


def _fields(path: Path, name: str, root: Path) -> dict[str, str]:
    """The named groups of `name`, which must match the end of the path, and the path's `stem` and `folder`."""
    try:
        pattern = re.compile(f"(?:^|/)(?:{name})$")
    except re.error as error:
        raise InputError(f"{key_name('name')} is not a regular expression: {error}") from error
    match = pattern.search(tidy(absolute(path).with_suffix("").as_posix()))
    if not match:
        raise InputError(
            f"{path}: its path does not fit the pattern {name}; change {key('name')}, or leave it out with "
            f"{key('exclude')}"
        )
    fields = {field: text for field, text in match.groupdict().items() if text is not None}
    if "speaker" not in fields:
        raise InputError(f"the pattern {name} must have a group (?P<speaker>...)")
    return fields | {"stem": path.stem, "folder": path.parent.relative_to(root).as_posix()}


def _pieces(source: Source, tier: str | None) -> Iterator[tuple[Span | None, dict[str, str]]]:
    """The whole recording or, with `tier`, each of its labels as a span and a `word`."""
    if tier is None:
        yield None, {}
        return
    if source.labels is None:
        raise InputError(f"{source.track}: it cannot be cut into words, as no label file was found for it")
    tiers = read_tiers(source.labels)
    labels = find_tier(tiers, tier)
    if labels is None:
        raise InputError(f"{source.labels}: it has no tier {tier!r}; its tiers are {', '.join(tiers) or 'none'}")
    for start, end, text in labels:
        if text.lower() not in PAUSES:
            yield (start, end), {"word": text.lower()}


def _tagged(fields: Fields, rules: TagRules) -> dict[str, str]:
    """Adds each tag: a template, or a table that lists, under each of its values, those of the field `from`."""
    facts = dict(fields)
    for tag, rule in rules.items():
        if isinstance(rule, str):
            facts[tag] = fill(rule, facts)
        elif rule:
            field = fill(f"{{{rule.get('from')}}}", facts)
            table = {value: " ".join(listed(members)).split() for value, members in rule.items()}
            values = (value for value, members in table.items() if value not in ("from", "else") and field in members)
            value = next(values, rule.get("else"))
            if value is not None:
                facts[tag] = str(value)
    return facts


def _placed(setup: Setup, tree: Tree, fields: Fields) -> Setup:
    """`setup` with the files that its options name found under the root."""

    def place(value: Any) -> Any:
        return tree.place(value, fields) if isinstance(value, Path) else value

    def place_all(options: Mapping[str, Any]) -> dict[str, Any]:
        return {
            name: place_all(value) if isinstance(value, Mapping) else place(value) for name, value in options.items()
        }

    return replace(setup, options=place_all(setup.options), defaults=place_all(setup.defaults))


def _locate(tree: Tree, fields: Fields, must_exist: bool, templates: Sequence[str]) -> Path | None:
    return tree.find(templates, fields) or (tree.place(templates[0], fields) if must_exist else None)


def _nearest_speaker(path: Path, everyone: set[str]) -> str:
    """Whom to list an unreachable folder under: the speaker in its path, or else its own name."""
    return next((part for part in path.parts if part in everyone), path.name)
