"""Dynamic time warping, in time and memory that are linear in the length."""

import itertools

import numpy as np
from dtaidistance import dtw_ndim

EXACT_FRAMES = 2000  # the exact path takes 8 bytes for each pair of frames
POOLING = 4


def warping_path(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Pairs of indices (K, 2) that align finite `first` (T, D) with `second` (U, D) at least squared distance.

    Exact while T × U is at most `EXACT_FRAMES` squared. Longer sequences are aligned at a coarser rate first, cut
    where that path runs, and then aligned piece by piece.
    """
    if len(first) * len(second) <= EXACT_FRAMES**2:
        first, second = (np.array(frames, dtype=np.float64, order="C") for frames in (first, second))
        return np.array(dtw_ndim.warping_path(first, second, use_c=True))
    coarse = POOLING * warping_path(_pooled(first), _pooled(second))
    cuts = np.r_[coarse[:: EXACT_FRAMES // POOLING - 1], [[len(first) - 1, len(second) - 1]]]
    pieces = [
        start + warping_path(first[start[0] : end[0] + 1], second[start[1] : end[1] + 1])[:-1]
        for start, end in itertools.pairwise(cuts)
    ]
    return np.concatenate([*pieces, cuts[-1:]])


def _pooled(frames: np.ndarray) -> np.ndarray:
    starts = np.arange(0, len(frames), POOLING)
    return np.add.reduceat(frames, starts) / np.diff(starts, append=len(frames))[:, None]
