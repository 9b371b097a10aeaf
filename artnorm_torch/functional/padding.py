"""Padded batches of sequences."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import TypeVar

import torch
from torch import Tensor
from torch.utils.checkpoint import checkpoint

from artnorm_torch.errors import InputError

Item = TypeVar("Item")
MOST_CHANNELS = 8  # so few samples to an utterance are a sound file's channels
PIECES_KEPT = 16  # with more, the backward pass computes each piece again, and nothing is kept for it


def batches(items: Iterable[Item], length: Callable[[Item], float], limit: float) -> Iterator[list[Item]]:
    """Consecutive `items` in groups whose total `length`, once padded, is within `limit`. A longer item goes alone.

    >>> list(batches(["ab", "c", "def", "ghijk"], len, 4))
    [['ab', 'c'], ['def'], ['ghijk']]
    """
    batch: list[Item] = []
    longest = 0.0
    for item in items:
        longest = max(longest, length(item))
        if batch and longest * (len(batch) + 1) > limit:
            yield batch
            batch = []
            longest = length(item)
        batch.append(item)
    if batch:
        yield batch


def checked_lengths(batch: Tensor, lengths: Tensor | None) -> Tensor:
    """The lengths (B,) of `batch` (B, T, ...); None means all of it. Values on a GPU go unchecked: that would wait."""
    if lengths is None:
        return torch.full((batch.shape[0],), batch.shape[1], device=batch.device)
    lengths = torch.as_tensor(lengths)
    if lengths.is_floating_point():
        raise InputError(f"lengths must be whole numbers of samples or frames, not {lengths.dtype}")
    if lengths.shape != batch.shape[:1]:
        raise InputError(f"lengths must have shape ({batch.shape[0]},) like the batch, not {tuple(lengths.shape)}")
    readable = not torch.compiler.is_compiling() and type(lengths) is Tensor and lengths.is_cpu
    if readable and ((lengths < 0) | (lengths > batch.shape[1])).any():
        raise InputError(f"lengths must lie between 0 and the padded length, {batch.shape[1]}")
    return lengths


def checked_waveforms(waveforms: Tensor, lengths: Tensor | None) -> Tensor:
    """The lengths (B,) of `waveforms`, which must be floats (B, samples)."""
    if waveforms.ndim != 2 or not waveforms.is_floating_point():
        raise InputError(
            f"waveforms must be floats of shape (batch, samples), not {waveforms.dtype} {tuple(waveforms.shape)}"
        )
    if not torch.compiler.is_compiling() and 0 < waveforms.shape[1] <= MOST_CHANNELS < waveforms.shape[0]:
        raise InputError(f"waveforms must be (batch, samples), but {tuple(waveforms.shape)} is (samples, channels)")
    return checked_lengths(waveforms, lengths)


def inside(batch: Tensor, lengths: Tensor) -> Tensor:
    """Which steps (B, T) of `batch` (B, T, ...) are not padding."""
    return torch.arange(batch.shape[1], device=batch.device) < lengths.to(batch.device, non_blocking=True)[:, None]


def frames_at(batch: Tensor, lengths: Tensor, steps: Tensor) -> Tensor:
    """The frames (B, N, D) of `batch` (B, T, D) at `steps` (N,). Each sequence is held at its ends."""
    held = torch.minimum(steps, lengths.to(batch.device, non_blocking=True)[:, None] - 1).clamp(min=0)
    return batch.gather(1, held[..., None].expand(-1, -1, batch.shape[2]))


def in_pieces(function: Callable[[Tensor], Tensor], batch: Tensor, size: int, overlap: int = 0) -> Tensor:
    """Apply `function` to `batch` (B, T, ...) `size` steps at a time, and `overlap` more, to bound its memory.

    A compiled or exported graph takes the batch whole, since it cannot loop over a dynamic length.
    """
    if torch.compiler.is_compiling() or batch.shape[1] <= size + overlap:
        return function(batch)
    starts = range(0, batch.shape[1] - overlap, size)
    if len(starts) > PIECES_KEPT and torch.is_grad_enabled():
        function = partial(checkpoint, function, use_reentrant=False, preserve_rng_state=False)
    return torch.cat([function(batch[:, start : start + size + overlap]) for start in starts], 1)
