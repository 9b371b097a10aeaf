"""From phones to the movement of six markers, by plain phonetics. Nothing here was fitted to measured movement.

phone_targets.csv is model-labelled, from general phonetic knowledge. It gives each phone's targets in millimetres from
the typical posture, x forward and y up: the jaw's height, the gap between the lips, their rounding, and three points
on the tongue. A target with `!` is firm, one with `?` gives way to its neighbours, and an empty cell is left to them.
"""

import csv
from pathlib import Path

import numpy as np
import scipy.linalg
import scipy.ndimage
import torch
from torch import Tensor
from tracker.alignment import FRAME_RATE, SILENCE, Segment

MARKERS = ("UL", "LL", "JAW", "TT", "TM", "TR")
DIPHTHONGS = {"AY": ("AA", "AA", "EY"), "AW": ("AE", "AA", "OW"), "OY": ("AO", "AO", "IH"), "EY": ("EY", "EY", "IY")}
TYPICAL_GAP_MM = 9.0

# These settings were chosen on STEM-E2VA's sentences 1 to 8.
PULLS = {"!": 2.0, "?": 0.15}  # a plain target pulls with a weight of 1
REST_PULL = 0.01
SPEED_HZ = 6.0  # how fast an articulator follows a plain target
HOLD_FRAMES = 15  # the mouth comes to rest this far from speech
LEAD_FRAMES = 2  # movement comes before its sound
JAW_SWING = 0.6  # the jaw goes back by this much as it drops by 1
CARRIED = (0.7, 0.5, 0.3)  # how much of the jaw's movement the tongue's tip, middle and rear get
UPPER_LIP_SHARE = 0.25  # of the lips' own closing
UPPER_LIP_ROUNDING = 0.6  # of the lower lip's
TONGUE = np.array([[1, 0.3, 0], [0.15, 1, 0.15], [0, 0.3, 1]]) / 1.3  # it is one body: each point drags its neighbours


def read_targets() -> dict[str, np.ndarray]:
    """For each phone, its nine targets and their weights (2, 9)."""
    with Path(__file__).with_name("phone_targets.csv").open(newline="") as file:
        _, *rows = csv.reader(file)
    return {
        phone: np.array([(float(cell.rstrip("!?")), PULLS.get(cell[-1], 1)) if cell else (0, 0) for cell in cells]).T
        for phone, *cells in rows
    }


def movement(segments: list[Segment], targets: dict[str, np.ndarray]) -> Tensor:
    """The `MARKERS`' displacement (T, 6, 2) from the typical posture, in millimetres, at `FRAME_RATE`."""
    phones = []
    for phone, start, stop in segments:
        parts = DIPHTHONGS.get(phone, (phone,))
        phones += [parts[frame * len(parts) // (stop - start)] for frame in range(stop - start)]
    goals, pulls = np.stack([targets[phone] for phone in phones], 1)
    goals[:, 1] = TYPICAL_GAP_MM - goals[:, 1]  # now how far the lips close
    silent = np.array(phones) == SILENCE
    distance = scipy.ndimage.distance_transform_edt(silent)
    pulls[silent] *= (2 * distance[silent, None] / HOLD_FRAMES - 1).clip(0, 1)

    # The jaw moves first. Each other articulator then adds what the jaw has left it to do.
    jaw = _follow(goals[:, 0], pulls[:, 0])
    carried = [1, 0, *(share * axis for share in CARRIED for axis in (JAW_SWING, 1))]
    own = [_follow(goals[:, index] - share * jaw, pulls[:, index]) for index, share in enumerate(carried, 1)]
    closing, rounding, *tongue = own
    tongue = TONGUE @ (np.stack(tongue, 1) + np.outer(jaw, carried[2:])).reshape(-1, 3, 2)
    upper_lip = (UPPER_LIP_ROUNDING * rounding, -UPPER_LIP_SHARE * closing)
    lower_lip = (JAW_SWING * jaw + rounding, jaw + (1 - UPPER_LIP_SHARE) * closing)
    front = np.array([upper_lip, lower_lip, (JAW_SWING * jaw, jaw)]).transpose(2, 0, 1)
    positions = np.concatenate([front, tongue], 1)
    return torch.tensor(positions[(np.arange(len(positions)) + LEAD_FRAMES).clip(max=len(positions) - 1)]).float()


def _follow(goals: np.ndarray, pulls: np.ndarray) -> np.ndarray:
    """The path (T,) with the least sum of squared speeds and of squared misses, each weighted by its pull."""
    inertia = (FRAME_RATE / (2 * np.pi * SPEED_HZ)) ** 2
    diagonal = pulls + REST_PULL + 2 * inertia
    diagonal[[0, -1]] -= inertia
    return scipy.linalg.solveh_banded([diagonal, np.full(len(goals), -inertia)], pulls * goals, lower=True)
