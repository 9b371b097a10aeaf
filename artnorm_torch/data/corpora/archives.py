"""Corpora of short tokens, packed end to end in a NumPy archive for each speaker."""

from collections.abc import Sequence
from pathlib import Path

import torch

from artnorm_torch.data.corpus import Corpus, Speaker, Utterance
from artnorm_torch.data.files.disk import reading
from artnorm_torch.data.files.records import read_records
from artnorm_torch.data.formats.matrix import read_archive
from artnorm_torch.data.track import Track
from artnorm_torch.errors import InputError

ARRAYS = ("tokens", "lengths", "positions")


def open_archives(root: Path, markers: Sequence[str], rate: float) -> Corpus:
    """Each SPEAKER.npz holds `tokens` (task_vowel_index), `lengths`, and `positions` (frames, markers, 2) in mm."""
    if not (paths := sorted(root.glob("[!.]*.npz"))):
        raise InputError(f"the corpus is empty: there is no .npz file in {root}")
    utterances = [utterance for path in paths for utterance in _tokens(path, tuple(markers), rate)]
    if not (root / "speakers.csv").is_file():
        return Corpus(utterances, files=paths)
    with reading(root / "speakers.csv") as path:
        rows = read_records(path, ["speaker"], {"gender": "sex"}).values()
        sexes = {row["speaker"].casefold(): Speaker(row.get("sex")) for row in rows}
    speakers = {path.stem: sexes.get(path.stem.casefold(), Speaker()) for path in paths}
    return Corpus(utterances, speakers, [*paths, root / "speakers.csv"])


def _tokens(path: Path, markers: tuple[str, ...], rate: float) -> list[Utterance]:
    with reading(path):
        archive = read_archive(path)
        if absent := [name for name in ARRAYS if name not in archive]:
            raise InputError(f"a token archive holds {', '.join(ARRAYS)}, but this has no {absent[0]}")
        tokens, lengths, positions = (archive[name] for name in ARRAYS)
        if len(tokens) != len(lengths) or lengths.sum() != len(positions):
            raise InputError(
                f"it has {len(tokens)} tokens and {len(positions)} frames, but {len(lengths)} lengths that add up to "
                f"{lengths.sum()}"
            )
        utterances = []
        for token, piece in zip(
            tokens.tolist(), torch.from_numpy(positions).float().split(lengths.tolist()), strict=True
        ):
            if token.count("_") != 2:
                raise InputError(f"the token {token} is not named task_vowel_index")
            task, vowel, _ = token.split("_")
            utterances.append(
                Utterance(path.stem, token, Track(piece, markers, rate), group=task, tags={"vowel": vowel})
            )
        return utterances
