"""Training data as a stream of short clips, each read only when it is used."""

import heapq
import random
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

import torch
from torch import Tensor

CLIP_FRAMES = 1000


class Clip(NamedTuple):
    """A stretch of one recording, about `frames` long.

    `load(perturbed)` gives its features (V, T, D): those of the recording itself and then, if `perturbed`, those of
    any copies that should have the same path.
    """

    frames: int
    load: Callable[[bool], Tensor]

    @classmethod
    def holding(cls, views: Tensor) -> "Clip":
        return cls(views.shape[1], lambda perturbed: views if perturbed else views[:1])


def spans(length: int, longest: int) -> Iterable[tuple[int, int]]:
    """Starts and stops that cut `length` steps into equal pieces of at most `longest`."""
    count = -(-length // longest)
    return pairwise(length * piece // count for piece in range(count + 1)) if count else ()


def clips_of(features: Tensor, lengths: Tensor) -> list[Clip]:
    """The clips of a padded batch (B, T, D)."""
    return [
        Clip.holding(sequence[None, start:stop])
        for sequence, length in zip(features, lengths.tolist(), strict=True)
        for start, stop in spans(length, CLIP_FRAMES)
    ]


def draw(clips: Iterable[Clip], frames: int, seed: int) -> tuple[list[Clip], bool]:
    """Clips drawn at random, in one pass, until they hold `frames` frames; and whether that is all of them."""
    generator, held, whole = random.Random(seed), 0, True
    heap: list[tuple[float, int, Clip]] = []
    for index, clip in enumerate(clips):
        heapq.heappush(heap, (generator.random(), index, clip))
        held += clip.frames
        while held - heap[0][2].frames >= frames:
            held, whole = held - heapq.heappop(heap)[2].frames, False
    return [clip for _, _, clip in sorted(heap, key=lambda entry: entry[1])], whole


def batches(clips: Iterable[Clip], frames: int) -> Iterator[list[Clip]]:
    """Consecutive clips, in groups that hold about `frames` frames with their padding."""
    batch: list[Clip] = []
    longest = 0
    for clip in clips:
        longest = max(longest, clip.frames)
        if batch and longest * (len(batch) + 1) > frames:
            yield batch
            batch, longest = [], clip.frames
        batch.append(clip)
    if batch:
        yield batch


def collate(clips: Sequence[Clip], perturbed: bool = False) -> Tensor:
    """The clips' features (V, B, T, D), padded with NaN."""
    sequences = [clip.load(perturbed).transpose(0, 1) for clip in clips]
    return torch.nn.utils.rnn.pad_sequence(sequences, padding_value=torch.nan).permute(2, 1, 0, 3).contiguous()
