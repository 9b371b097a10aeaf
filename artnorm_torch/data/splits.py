"""Keeping part of a corpus out of a fit."""

from artnorm_torch.data.corpus import Corpus
from artnorm_torch.errors import InputError


def hold_out(corpus: Corpus, share: float) -> tuple[Corpus, Corpus]:
    """The corpus to train on, and the one held out, which is the last `share` of the sorted groups."""
    groups = corpus.groups
    count = held_out_count(share, len(groups), "sentences")
    return corpus.select(group=groups[:-count]), corpus.select(group=groups[-count:])


def held_out_count(share: float, total: int, what: str) -> int:
    """How many of `total` things a `share` holds out. At least one is held out, and at least one is left."""
    if not 0 < share < 1 or total < 2:
        raise InputError(f"cannot hold out a share of {share} of {total} {what}; holdout=0 trains on all")
    return min(max(round(share * total), 1), total - 1)
