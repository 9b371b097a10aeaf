"""Remixing clips, so that a student with little audio learns its sounds, and not its sentences by heart."""

import torch
from torch import Tensor

from artnorm_torch.features.chance import Chance

# Chosen on validation sentences; see docs/asr-results.md.
MOST_REMIXED = 0.9  # of the clips; the rest teach how one sound leads to the next
LITTLE_SECONDS = 600  # of audio; from here the share falls,
ENOUGH_SECONDS = 1800  # and from here it is 0
PIECE_SECONDS = 0.3
MOST_BLENDED = 0.5  # the other clip's largest weight
FLOOR = 1e-7  # of the mean power


def remixed_share(seconds: float) -> float:
    """The share of the clips to remix, for a student of so many `seconds` of audio."""
    shortage = (ENOUGH_SECONDS - seconds) / (ENOUGH_SECONDS - LITTLE_SECONDS)
    return MOST_REMIXED * min(max(shortage, 0.0), 1.0)


def spliced(clips: int, length: int, piece: int, generator: torch.Generator) -> tuple[Tensor, Tensor]:
    """New clips that are made of random pieces of the old ones, of which half run backwards.

    Args:
        clips, length: how many clips there are, and how many steps each has.
        piece: how many steps a piece has.

    Returns:
        For each step of each new clip, the old clip (clips, length) and the step in it (clips, length).
    """
    pieces = (clips, length // piece + 1, 1)
    sources = torch.randint(clips, pieces, generator=generator).expand(-1, -1, piece)
    starts = torch.randint(length - piece + 1, pieces, generator=generator)
    is_backwards = torch.rand(pieces, generator=generator) < 0.5
    forwards = torch.arange(piece)
    steps = starts + torch.where(is_backwards, forwards.flip(0), forwards)
    return sources.flatten(1)[:, :length], steps.flatten(1)[:, :length]


def blended(spectra: Tensor, paths: Tensor, chosen: Tensor, generator: torch.Generator) -> tuple[Tensor, Tensor]:
    """`spectra` (B, N, mels) and `paths` (B, T, dims), with each `chosen` clip (B, 1) moved towards its neighbour."""
    weights = Chance(len(paths), generator).uniform(0, MOST_BLENDED) * chosen[..., None]
    levels = (spectra + FLOOR).log()
    return levels.lerp(levels.roll(1, 0), weights).exp(), paths.lerp(paths.roll(1, 0), weights)
