"""Which frames of two speakers show the same sound."""

import itertools
from collections import defaultdict
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from artnorm_torch.errors import InputError
from artnorm_torch.functional.dtw import warping_path
from artnorm_torch.normalization.frames import Frames, Span
from artnorm_torch.normalization.options import Options
from artnorm_torch.normalization.regression import Regression

BY_TEXT = "shared items, by dynamic time warping"
BY_SOUND = "acoustic neighbours, since no item is shared"
NEIGHBOURS = 8
CONTEXT = 4  # frames either side
SEARCHED_FRAMES = 10_000  # of each speaker
FITTED_PAIRS = 50_000


class Pairing(NamedTuple):
    """Indices (K,) into the source's and the target's frames, and how they were found."""

    source: Tensor
    target: Tensor
    kind: str

    def thinned(self, most: int) -> "Pairing":
        """At `most` this many pairs, evenly spread."""
        kept = _evenly(len(self.source), most)
        return Pairing(self.source[kept], self.target[kept], self.kind)


@dataclass(frozen=True, eq=False)
class SpeakerPair:
    """Two speakers' frames, cut down to the markers that both have, in the source's order.

    Attributes:
        given: a pairing that is known already.
        training: for held-out frames, the same speakers' training pair, whose models they are scored with.
    """

    source: Frames
    target: Frames
    given: Pairing | None = None
    training: "SpeakerPair | None" = None
    regressions: dict[Options, Regression] = field(default_factory=dict, init=False, repr=False)

    def __post_init__(self) -> None:
        source = self.source
        target = self.target
        markers = [name for name in source.markers if name in target.markers]
        if not markers:
            raise InputError(
                f"{source.speaker} ({', '.join(source.markers)}) and {target.speaker} ({', '.join(target.markers)}) "
                "have no shared marker; markers are matched by name"
            )
        object.__setattr__(self, "source", source.select(markers))
        object.__setattr__(self, "target", target.select(markers))

    @cached_property
    def found(self) -> Pairing | None:
        """By text where any is shared, and otherwise by sound."""
        return self.given or pair_by_text(self.source, self.target) or pair_by_sound(self.source, self.target)

    @property
    def pairing(self) -> Pairing:
        """`found`, or an error that says why there is none."""
        if self.found is None:
            raise InputError(
                f"{self.source.speaker} and {self.target.speaker} share no item, and without audio from both their "
                "frames cannot be paired; only shift and zscore need no pairs"
            )
        return self.found

    @cached_property
    def sample(self) -> Pairing:
        """The pairs that a fit looks at."""
        return self.pairing.thinned(FITTED_PAIRS)

    def reversed(self) -> "SpeakerPair":
        """From the target to the source, with the same pairs of frames."""
        return SpeakerPair(
            self.target, self.source, Pairing(self.pairing.target, self.pairing.source, self.pairing.kind)
        )

    def positions(self, pairing: Pairing) -> tuple[Tensor, Tensor]:
        """The source's and the target's positions (K, P, 2) in `pairing`."""
        return self.source.positions[pairing.source], self.target.positions[pairing.target]


def pair_by_text(source: Frames, target: Frames) -> Pairing | None:
    """Align utterances of the same item: by MFCCs where both have audio, and otherwise by the shared markers.

    Repeats are paired in turn, so that each is used and the cost stays linear. None if no item is shared.
    """
    repeats: dict[str, tuple[list[Span], list[Span]]] = defaultdict(lambda: ([], []))
    for side, frames in enumerate((source, target)):
        for span in frames.spans:
            repeats[span.item][side].append(span)
    audible = [frames.audible.numpy() for frames in (source, target)]
    sounds = [frames.standard_mfccs.numpy() for frames in (source, target)]
    postures = [frames.standard_positions.numpy() for frames in (source, target)]
    paths = []
    for _, (firsts, seconds) in sorted(repeats.items()):
        turns = zip(itertools.cycle(firsts), itertools.cycle(seconds))
        for first, second in itertools.islice(turns, max(len(firsts), len(seconds))):
            one, other = sounds if audible[0][first.start] and audible[1][second.start] else postures
            path = warping_path(one[first.start : first.stop], other[second.start : second.stop])
            paths.append(path + np.array([first.start, second.start]))
    if not paths:
        return None
    indices = torch.from_numpy(np.concatenate(paths))
    return Pairing(indices[:, 0], indices[:, 1], BY_TEXT)


def pair_by_sound(source: Frames, target: Frames) -> Pairing | None:
    """Pair each speaker's frames with their nearest in the other's, by the cosine of MFCCs in context.

    None unless both have audio.
    """
    source_frames, source_sounds = _sounds(source)
    target_frames, target_sounds = _sounds(target)
    if not len(source_frames) or not len(target_frames):
        return None
    forward = _neighbours(source_sounds, target_sounds)
    backward = _neighbours(target_sounds, source_sounds)
    first, second = torch.cat([forward, backward.flip(0)], 1)
    return Pairing(source_frames[first], target_frames[second], BY_SOUND)


def _sounds(frames: Frames) -> tuple[Tensor, Tensor]:
    """Some audible frames (N,) of the spans, and for each a unit vector (N, 39) of the MFCCs around it."""
    indices = torch.cat([torch.arange(span.start, span.stop) for span in frames.spans])
    indices = indices[frames.audible[indices]]
    indices = indices[_evenly(len(indices), SEARCHED_FRAMES)]
    offsets = torch.tensor([-CONTEXT, 0, CONTEXT])[:, None] + torch.tensor([-1, 0, 1])
    around = frames.standard_mfccs[(indices[:, None, None] + offsets).clamp(0, len(frames.mfccs) - 1)]
    return indices, torch.nn.functional.normalize(around.mean(2).flatten(1))


def _neighbours(queries: Tensor, keys: Tensor) -> Tensor:
    """Pairs (2, K) of a query and one of its nearest keys."""
    count = min(NEIGHBOURS, len(keys))
    nearest = torch.cat([(block @ keys.T).topk(count).indices for block in queries.split(256)])
    return torch.stack([torch.arange(len(queries)).repeat_interleave(count), nearest.flatten()])


def _evenly(count: int, most: int) -> Tensor:
    return torch.arange(count) if count <= most else torch.arange(most) * count // most
