"""What the checks look at, and what they report."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import torch
from torch import Tensor

from artnorm_torch.checks.mistracks import without_mistracks
from artnorm_torch.data.markers import articulators
from artnorm_torch.features.takes import Take

SAMPLED_TAKES = 100
SAMPLED_FRAMES = 1000
LEAST_FRAMES = 90
SMOOTHING = 4  # frames, whose mean hides a sensor's noise but not speech
MOUTH_SHAPES = (2.0, 100.0)  # how many times further markers lie apart than they move, in any unit


class Problem(NamedTuple):
    """A fault of one speaker's data. `detail` names the file, where it is in one."""

    speaker: str
    kind: str
    detail: str


@dataclass(frozen=True, eq=False)
class Speech:
    """One speaker's utterances, and their `palate` (N, 2) if it was traced."""

    speaker: str
    takes: Sequence[Take]
    palate: Tensor | None = None

    @cached_property
    def sample(self) -> dict[str, Tensor]:
        """Some smoothed positions (N, 2) of each marker that is tracked and is not named as a head reference."""
        takes = self.takes[:: len(self.takes) // SAMPLED_TAKES + 1]
        names = articulators(dict.fromkeys(name for take in takes for name in take.track.markers))
        tracks = [take.track for take in takes]
        positions = torch.cat([each.positions if each.markers == names else each.matched(names) for each in tracks])
        if len(positions) >= 10 * SMOOTHING:
            step = len(positions) // SAMPLED_FRAMES + 1
            positions = positions.unfold(0, SMOOTHING, step).mean(-1)
        tracked = positions.isfinite().all(-1)
        positions = positions.masked_fill(~tracked[..., None], torch.nan)
        return {name: positions[:, index] for index, name in enumerate(names) if tracked[:, index].any()}

    @cached_property
    def places(self) -> dict[str, Tensor]:
        """Each marker's median position (2,)."""
        return {name: positions.nanmedian(0).values for name, positions in self.sample.items()}

    @cached_property
    def movements(self) -> dict[str, float]:
        """Each marker's median distance from its place."""
        return {name: float((self.sample[name] - place).norm(dim=1).nanmedian()) for name, place in self.places.items()}

    @cached_property
    def movement(self) -> float:
        """That of the marker which moves most."""
        return max(self.movements.values(), default=0.0)

    @cached_property
    def is_mouth(self) -> bool:
        """Whether the markers lie apart as in a mouth. The layout of z-scores, or of a few frames, says nothing."""
        is_enough = max(map(len, self.sample.values()), default=0) >= LEAST_FRAMES
        return is_enough and looks_like_a_mouth(self.layout(list(self.places)), self.movement)

    def layout(self, markers: Sequence[str]) -> Tensor:
        """The places (P, 2) of these markers."""
        return torch.stack([self.places[name] for name in markers])

    def covariance(self, markers: Sequence[str]) -> Tensor:
        """How these markers move together (P, P), in complex numbers, whatever the speaker's axes and size."""
        positions = torch.stack([self.sample[name] for name in markers], 1)
        tame = without_mistracks(positions)
        movement = torch.view_as_complex((tame - tame.nanmean(0)).nan_to_num())
        products = movement.T @ movement.conj()
        return products / products.norm()

    def shared_markers(self, other: "Speech") -> list[str]:
        """The markers that both speakers have."""
        return [name for name in self.places if name in other.places]


def looks_like_a_mouth(layout: Tensor, movement: float) -> bool:
    """Whether markers at `layout` (P, 2) lie well apart, beside their greatest `movement`."""
    return len(layout) > 1 and MOUTH_SHAPES[0] * movement < extent(layout) < MOUTH_SHAPES[1] * movement


def extent(layout: Tensor) -> float:
    """The distance between the two markers of `layout` (P, 2) that lie furthest apart."""
    return float(torch.pdist(layout).max())
