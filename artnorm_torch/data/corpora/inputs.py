"""What the commands that carry on past bad files take: a corpus, or loose track files."""

import glob
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from artnorm_torch.data.corpora.configs import resolve_config
from artnorm_torch.data.corpora.loading import CommonKeys, adjusted, open_corpus
from artnorm_torch.data.corpora.sources import Source, beside, unreachable
from artnorm_torch.data.corpora.speakers import AUDIO_KEYS
from artnorm_torch.data.corpora.tree import walk_tracks
from artnorm_torch.data.corpus import Corpus, LazyUtterance
from artnorm_torch.data.files.disk import expanded
from artnorm_torch.data.files.walking import walk_pattern
from artnorm_torch.data.formats import SUFFIXES, ReadOptions
from artnorm_torch.data.keys import command_line_keys, section
from artnorm_torch.data.settings import checked
from artnorm_torch.errors import InputError


def open_inputs(settings: Mapping[str, Any], speaker: str | None = None, left_out: Sequence[Path] = ()) -> Corpus:
    """The corpus of `data`, or of the files of `input`, uncleaned.

    A broken link or a folder that cannot be read is an entry whose `fault` is the cause, and which fails when read.

    Args:
        settings: a command's. With `input` go `read`, `common_names`, `channel` and `audio_offset`, if it has them.
        speaker: whose the files of `input` are. By default, each is its own.
        left_out: folders to pass over.
    """
    if bool(settings.get("data")) == bool(settings.get("input")):
        raise InputError("give either input=FILES or data=CONFIG data.root=FOLDER")
    with command_line_keys():
        with section("read"):
            read = checked(settings.get("read"), ReadOptions | None) or {}
        read = {name: value for name, value in read.items() if value is not None}
        common = checked({name: settings.get(name) for name in ("common_names", *AUDIO_KEYS)}, CommonKeys)
        if settings.get("data"):
            for name, value in {"read": read, **common}.items():
                if value:
                    raise InputError(f"{name} is for input=FILES; for a corpus, set data.{name}")
            return open_corpus(resolve_config(**settings["data"]), left_out, cleans=False)

        audio = {name: common[name] for name in AUDIO_KEYS}
        if any(isinstance(value, Mapping) for value in audio.values()):
            raise InputError("with input=FILES, channel and audio_offset are each one number")
        paths = find_tracks(settings["input"], left_out)
        have_own_names = len({path.name for path in paths}) == len(paths)
        entries = [_entry(path, speaker or (path.name if have_own_names else str(path)), read, audio) for path in paths]
        return adjusted(Corpus(entries), common_names=common["common_names"])


def find_tracks(inputs: str | Sequence[str], left_out: Sequence[Path] = ()) -> list[Path]:
    """The files that are named, that match a pattern, or that lie under a folder and have a track's suffix."""
    paths: list[Path] = []
    for name in inputs if isinstance(inputs, list | tuple) else [inputs]:
        path = expanded(str(name))
        if path.is_dir():
            found = walk_tracks(path, left_out).with_suffix(SUFFIXES)
        elif os.path.lexists(path) or glob.escape(str(path)) == str(path):
            found = [path]
        else:
            found = walk_pattern(path, left_out)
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
