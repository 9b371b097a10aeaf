"""Training data as a stream of short clips, each read only when it is used."""

import heapq
import random
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from itertools import pairwise
from typing import Any, NamedTuple

import torch
from torch import Tensor

from artnorm_torch.functional.padding import batches
from artnorm_torch.functional.threads import in_threads

CLIP_FRAMES = 1000
BATCH_FRAMES = 4096

# Turns what some clips read into their features. It runs where the model is, while reading may run in a worker.
Encoder = Callable[[Sequence[Any]], list[Tensor]]


class Clip(NamedTuple):
    """A stretch of one recording, about `frames` long.

    `read(perturbed)` gives its features (V, T, D), or the audio that an `Encoder` makes them from. The V views are
    the recording itself and then, if `perturbed`, any copies that should have the same path. A clip that
    `is_on_disk` is read by our own code, so several threads may read such clips at once.
    """

    frames: int
    read: Callable[[bool], Any]
    is_on_disk: bool = False

    @classmethod
    def holding(cls, views: Tensor) -> "Clip":
        """The clip of features (V, T, D) that are in memory."""
        return cls(views.shape[1], partial(_held_views, views))


class WithKnownClips:
    """`clips`, in which some, by their place, are replaced by `known` ones that need no more reading or encoding."""

    def __init__(self, clips: Iterable[Clip], known: Mapping[int, Clip]) -> None:
        self.clips = clips
        self.known = known

    def __iter__(self) -> Iterator[Clip]:
        return (self.known.get(place, clip) for place, clip in enumerate(self.clips))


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


def draw(clips: Iterable[Clip], frames: int, seed: int) -> tuple[dict[int, Clip], bool]:
    """Clips drawn at random, in one pass, until they hold `frames` frames.

    Returns them in order, by their place, and whether they are all that there is.
    """
    generator = random.Random(seed)
    heap: list[tuple[float, int, Clip]] = []
    held = 0
    whole = True
    for place, clip in enumerate(clips):
        heapq.heappush(heap, (generator.random(), place, clip))
        held += clip.frames
        while held - heap[0][2].frames >= frames:
            held -= heapq.heappop(heap)[2].frames
            whole = False
    return {place: clip for _, place, clip in sorted(heap, key=lambda entry: entry[1])}, whole


def clip_batches(clips: Iterable[Clip]) -> Iterator[list[Clip]]:
    """Consecutive clips, in batches of about `BATCH_FRAMES` frames with their padding."""
    return batches(clips, lambda clip: clip.frames, BATCH_FRAMES)


def read_clips(clips: Sequence[Clip], perturbed: bool = False) -> list[Any]:
    """What each clip reads. Files are decoded side by side."""
    if all(clip.is_on_disk for clip in clips):
        return in_threads(lambda clip: clip.read(perturbed), clips)
    return [clip.read(perturbed) for clip in clips]


def features_of(readings: Sequence[Any], encoder: Encoder | None) -> list[Tensor]:
    """The features (V, T, D) of what some clips read. Those that read audio go through the `encoder` together."""
    audio = [reading for reading in readings if not isinstance(reading, Tensor)]
    encoded = iter(encoder(audio) if audio and encoder else ())
    return [reading if isinstance(reading, Tensor) else next(encoded) for reading in readings]


def padded(features: Sequence[Tensor]) -> Tensor:
    """Some clips' features (V, T, D) as one batch (V, B, T, D), padded with NaN."""
    sequences = [views.transpose(0, 1) for views in features]
    return torch.nn.utils.rnn.pad_sequence(sequences, padding_value=torch.nan).permute(2, 1, 0, 3).contiguous()


def _held_views(views: Tensor, perturbed: bool) -> Tensor:
    return views if perturbed else views[:1]
