"""What `artnorm inspect` and `artnorm apply` take: a corpus, or loose track files."""

import glob
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from artnorm_torch.data.corpora.folders import Tree
from artnorm_torch.data.corpora.loading import adjusted, load_unclean
from artnorm_torch.data.corpora.sources import beside
from artnorm_torch.data.corpus import Corpus
from artnorm_torch.data.files.disk import expanded
from artnorm_torch.data.formats import SUFFIXES
from artnorm_torch.errors import InputError


def open_inputs(settings: Mapping[str, Any], speaker: str | None = None) -> Corpus:
    """The corpus of `data`, or of the files of `input` as `speaker`'s (by default, each its own), uncleaned."""
    if bool(settings.get("data")) == bool(settings["input"]):
        raise InputError("give either input=FILES or data=CONFIG data.root=FOLDER")
    options = {key: value for key, value in settings["read"].items() if value is not None}
    if settings.get("data"):
        if options or settings["common_names"]:
            raise InputError(
                "read and common_names are for input=FILES; for a corpus, set data.read and data.common_names"
            )
        return load_unclean(**settings["data"])
    paths = find_tracks(settings["input"])
    names = [path.name for path in paths]
    names = names if len(set(names)) == len(names) else list(map(str, paths))
    entries = [
        beside(path, options).entry(speaker or name, path.stem, path.stem, {})
        for path, name in zip(paths, names, strict=True)
    ]
    return adjusted(Corpus(entries), common_names=settings["common_names"])


def find_tracks(inputs: str | Sequence[str]) -> list[Path]:
    """The files that are named, that match a pattern, or that lie under a folder and have a track's suffix."""
    paths: list[Path] = []
    for name in inputs if isinstance(inputs, list | tuple) else [inputs]:
        path = expanded(str(name))
        if path.is_dir():
            found = sorted(Tree(path).matching([f"*{suffix}" for suffix in SUFFIXES]))
        elif path.exists() or glob.escape(str(path)) == str(path):
            found = [path]
        else:
            matches = map(Path, glob.glob(str(path), recursive=True))  # noqa: PTH207 (the pattern may be absolute)
            found = sorted(match for match in matches if match.is_file())
        if not found:
            raise InputError(f"{name}: no track file is there")
        paths += found
    return list(dict.fromkeys(paths))
