"""What the commands that carry on past bad files take: a corpus, or loose track files."""

import glob
import os
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from artnorm_torch.data.corpora.configs import resolve_config
from artnorm_torch.data.corpora.loading import CommonKeys, adjusted, open_corpus
from artnorm_torch.data.corpora.sources import Source, beside, unreachable
from artnorm_torch.data.corpora.speakers import AUDIO_KEYS
from artnorm_torch.data.corpora.tree import walk_tracks
from artnorm_torch.data.corpus import Corpus, LazyUtterance, Speaker
from artnorm_torch.data.files.disk import expanded
from artnorm_torch.data.files.walking import walk_pattern
from artnorm_torch.data.formats import SUFFIXES, ReadOptions
from artnorm_torch.data.keys import command_line_keys, section
from artnorm_torch.data.palates import palate_beside, read_palate
from artnorm_torch.data.settings import checked, without_unset
from artnorm_torch.errors import InputError

LOOSE_KEYS = ("common_names", "clean", *AUDIO_KEYS)


def open_inputs(
    settings: Mapping[str, Any], speaker: str | Callable[[Path], str] | None = None, cleans: bool = False
) -> Corpus:
    """The corpus of `data`, or of the files of `input`.

    A broken link or a folder that cannot be read is an entry whose `fault` is the cause, and which fails when read.

    Args:
        settings: a command's. With `input` go `read`, `palate` and the keys of `LOOSE_KEYS`, if it has them.
        speaker: whose the files of `input` are, or how to tell from a path. By default, each is its own.
        cleans: whether to obey the `clean` of `data`. That of `input` is always obeyed.
    """
    if bool(settings.get("data")) == bool(settings.get("input")):
        raise InputError("give either input=FILES or data=CONFIG data.root=FOLDER")
    with command_line_keys():
        with section("read"):
            read = checked(settings.get("read"), ReadOptions | None) or {}
        read = without_unset(read)
        common = checked({name: settings.get(name) for name in LOOSE_KEYS}, CommonKeys)
        if settings.get("data"):
            for name, value in {"read": read, "palate": settings.get("palate"), **common}.items():
                if without_unset(value) if isinstance(value, Mapping) else value:
                    raise InputError(f"{name} is for input=FILES; for a corpus, set data.{name}")
            return open_corpus(resolve_config(**settings["data"]), cleans)

        audio = {name: common[name] for name in AUDIO_KEYS}
        if any(isinstance(value, Mapping) for value in audio.values()):
            raise InputError("with input=FILES, channel and audio_offset are each one number")
        paths = find_tracks(settings["input"])
        have_own_names = len({path.name for path in paths}) == len(paths)
        names = [speaker(path) if callable(speaker) else speaker for path in paths]
        entries = [
            _entry(path, name or (path.name if have_own_names else str(path)), read, audio)
            for path, name in zip(paths, names, strict=True)
        ]
        speakers = _with_palates(entries, settings["palate"]) if "palate" in settings else None
        return adjusted(Corpus(entries, speakers), common["clean"], common["common_names"])


def input_files(corpus: Corpus) -> list[Path]:
    """Every file that `corpus` reads."""
    return [*corpus.files, *(path for entry in corpus.entries for path in getattr(entry, "files", ()))]


def find_tracks(inputs: str | Sequence[str]) -> list[Path]:
    """The files that are named, that match a pattern, or that lie under a folder and have a track's suffix."""
    paths: list[Path] = []
    for name in inputs if isinstance(inputs, list | tuple) else [inputs]:
        path = expanded(str(name))
        if path.is_dir():
            found = walk_tracks(path).with_suffix(SUFFIXES)
        elif os.path.lexists(path) or glob.escape(str(path)) == str(path):
            found = [path]
        else:
            found = walk_pattern(path)
        if not found:
            raise InputError(f"{name}: no track file is there")
        paths += found
    return list(dict.fromkeys(paths))


def _entry(path: Path, speaker: str, read: Mapping[str, Any], audio: Mapping[str, Any]) -> LazyUtterance:
    """A track with the audio and labels of the same name in its folder."""
    if not os.path.isfile(path):  # noqa: PTH113 (Path.is_file raises inside a folder that cannot be entered)
        return unreachable(path, speaker)
    sound = beside(path, ".wav", ".flac")
    labels = beside(path, ".TextGrid", ".textgrid", ".lab")
    return Source(path, {}, sound, labels, read, **audio).entry(speaker, path.stem, path.stem, {})


def _with_palates(entries: Sequence[LazyUtterance], palate: Mapping[str, Any]) -> dict[str, Speaker]:
    """Each speaker who has the palate that is named, or one beside their track."""
    options = {name: value for name, value in without_unset(palate).items() if name != "file"}
    tracks = {entry.speaker: entry.files[0] for entry in entries if not entry.fault}
    paths = {speaker: palate["file"] or palate_beside(track) for speaker, track in tracks.items()}
    with section("palate"):
        return {speaker: Speaker(palate=read_palate(path, **options)) for speaker, path in paths.items() if path}
