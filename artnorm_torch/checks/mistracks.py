"""Finding samples that a tracker put where no articulator goes."""

import torch
from torch import Tensor

REACH_MM = 25.0  # a marker may always stray this far from its median position
REACH_FACTOR = 6.0  # or this many times its median distance from there, if that is more


def find_mistracks(positions: Tensor, usual: Tensor | None = None) -> Tensor:
    """Mark (T, P) the wild samples among one speaker's `positions` (T, P, 2). Missing ones are not marked.

    They are judged against that speaker's `usual` positions (N, P, 2): by default, against themselves.
    """
    usual = positions if usual is None else usual
    centre = usual.nanmedian(0).values
    reach = (REACH_FACTOR * (usual - centre).norm(dim=-1).nanmedian(0).values).clamp(min=REACH_MM)
    return (positions - centre).norm(dim=-1) > reach


def without_mistracks(positions: Tensor) -> Tensor:
    """One speaker's `positions` (T, P, 2), with NaN in place of the wild samples."""
    return positions.masked_fill(find_mistracks(positions)[..., None], torch.nan)
