"""Corpora on disk, described by the data configs."""

import re
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from importlib.resources import files
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch
import yaml

from artnorm_torch.data.audio import read_audio
from artnorm_torch.data.corpus import Corpus, LazyUtterance, Utterance
from artnorm_torch.data.formats import read_track
from artnorm_torch.data.simulator import simulate_corpus
from artnorm_torch.data.track import Track


def load_corpus(config: str | Path | None = None, root: str | Path | None = None, **settings: Any) -> Corpus:
    """Open a corpus. Its recordings are read when they are used.

    Args:
        config: the name of a shipped data config, such as "stem_e2va", or the path of your own YAML file.
        root: the corpus's folder.
        settings: replace the config's keys, or stand in for it. `select` is passed to `Corpus.select`.
    """
    if config is not None:
        shipped = files("artnorm_torch.conf") / "data" / f"{config}.yaml"
        settings = yaml.safe_load((shipped if shipped.is_file() else Path(config)).read_text("utf-8")) | settings
    if root is not None:
        settings["root"] = root
    selection = settings.pop("select", None) or {}
    return KINDS[settings.pop("kind")](**settings).select(**selection)


def _named_files(
    root: str | Path,
    tracks: str,
    name: str,
    item: str,
    group: str,
    read: Mapping[str, Any],
    audio: Sequence[str] = (),
    speakers: Mapping[str, Mapping[str, Any]] | None = None,
) -> Corpus:
    root, entries, found = Path(root), [], {}
    for path in sorted(root.glob(tracks)):
        if not (match := re.fullmatch(name, path.stem)):
            raise ValueError(f"{path}: the name does not fit the pattern {name}")
        tags = {key: value for key, value in match.groupdict().items() if value is not None}
        speaker = tags.pop("speaker")
        found[speaker] = {"sex": tags.pop("sex", None)} | dict((speakers or {}).get(speaker, {}))
        sound = next((p for pattern in audio if (p := root / pattern.format(stem=path.stem)).is_file()), None)
        facts = {"speaker": speaker, "item": item.format(**tags), "group": group.format(**tags), "tags": tags}
        entries.append(LazyUtterance(**facts, read=partial(_read_utterance, facts, path, read, sound)))
    if not entries:
        raise ValueError(f"the corpus is empty: no file in {root} matches {tracks}")
    return Corpus(entries, found)


def _read_utterance(facts: dict[str, Any], path: Path, options: Mapping[str, Any], sound: Path | None) -> Utterance:
    waveform, sample_rate = read_audio(sound) if sound else (None, None)
    return Utterance(**facts, track=read_track(path, **options), waveform=waveform, sample_rate=sample_rate)


def _token_archives(root: str | Path, markers: Sequence[str], rate: float) -> Corpus:
    utterances = []
    for path in sorted(Path(root).glob("*.npz")):
        with np.load(path) as archive:
            pieces = torch.from_numpy(archive["positions"]).float().split(archive["lengths"].tolist())
            for token, positions in zip(archive["tokens"].tolist(), pieces, strict=True):
                task, vowel, _ = token.split("_")
                track = Track(positions, tuple(markers), rate)
                utterances.append(Utterance(path.stem, token, track, group=task, tags={"vowel": vowel}))
    return Corpus(utterances, pd.read_csv(Path(root) / "speakers.csv", index_col=0).to_dict("index"))


KINDS: dict[str, Callable[..., Corpus]] = {
    "files": _named_files,
    "token_archives": _token_archives,
    "simulated": simulate_corpus,
}
