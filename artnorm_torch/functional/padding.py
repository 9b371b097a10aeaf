"""Padded batches of sequences."""

from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor
from torch.utils.checkpoint import checkpoint

from artnorm_torch.errors import InputError

PIECES_KEPT = 16  # with more, the backward pass computes each piece again, and nothing is kept for it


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


def inside(batch: Tensor, lengths: Tensor) -> Tensor:
    """Which steps (B, T) of `batch` (B, T, ...) are not padding."""
    return torch.arange(batch.shape[1], device=batch.device) < lengths.to(batch.device, non_blocking=True)[:, None]


def frames_at(batch: Tensor, lengths: Tensor, steps: Tensor) -> Tensor:
    """The frames (B, N, D) of `batch` (B, T, D) at `steps` (N,). Each sequence is held at its ends."""
    held = torch.minimum(steps, lengths.to(batch.device)[:, None] - 1).clamp(min=0)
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
