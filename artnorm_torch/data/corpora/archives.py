"""Corpora of short tokens, packed end to end in a NumPy archive for each speaker."""

from collections.abc import Sequence
from pathlib import Path

import torch

from artnorm_torch.data.corpus import Corpus, Speaker, Utterance
from artnorm_torch.data.files.disk import naming
from artnorm_torch.data.files.records import read_records
from artnorm_torch.data.files.walking import walk
from artnorm_torch.data.formats.matrix import read_archive
from artnorm_torch.data.track import Track
from artnorm_torch.errors import InputError

ARRAYS = {"tokens": ("U", 1), "lengths": ("iu", 1), "positions": ("fiu", 3)}  # each one's kind and dimensions


def open_archives(root: Path, markers: Sequence[str], rate: float) -> Corpus:
    """Each SPEAKER.npz holds `tokens` (task_vowel_index), `lengths`, and `positions` (frames, markers, 2) in mm."""
    paths = walk(root, enters=lambda _: False).with_suffix([".npz"])
    if not paths:
        raise InputError(f"the corpus is empty: there is no .npz file in {root}")
    utterances = [utterance for path in paths for utterance in _tokens(path, tuple(markers), rate)]
    if not (root / "speakers.csv").is_file():
        return Corpus(utterances, files=paths)
    with naming(root / "speakers.csv") as table:
        rows = read_records(table, ["speaker"], ["sex"]).values()
        sexes = {row["speaker"].casefold(): Speaker(row.get("sex")) for row in rows}
    speakers = {path.stem: sexes.get(path.stem.casefold(), Speaker()) for path in paths}
    return Corpus(utterances, speakers, [*paths, table])


def _tokens(path: Path, markers: tuple[str, ...], rate: float) -> list[Utterance]:
    with naming(path):
        archive = read_archive(path)
        for name, (kinds, dimensions) in ARRAYS.items():
            if name not in archive or archive[name].dtype.kind not in kinds or archive[name].ndim != dimensions:
                raise InputError(f"a token archive holds {', '.join(ARRAYS)}, but this has no {name} of the right kind")
        tokens, lengths, positions = (archive[name] for name in ARRAYS)
        if len(tokens) != len(lengths) or lengths.sum() != len(positions) or (lengths < 0).any():
            raise InputError(
                f"it has {len(tokens)} tokens and {len(positions)} frames, but {len(lengths)} lengths that add up to "
                f"{lengths.sum()}"
            )
        pieces = torch.from_numpy(positions).float().split(lengths.tolist())
        utterances = []
        for token, piece in zip(tokens.tolist(), pieces, strict=True):
            if token.count("_") != 2:
                raise InputError(f"the token {token} is not named task_vowel_index")
            task, vowel, _ = token.split("_")
            track = Track(piece, markers, rate)
            utterances.append(Utterance(path.stem, token, track, group=task, tags={"vowel": vowel}))
        return utterances
