"""Transformer layers on packed frames: a batch's pieces lie end to end in one matrix, with no padding.

Only attention looks beyond a frame, and it takes each piece alone. So no piece depends on the rest of its batch.
"""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.attention import SDPBackend, sdpa_kernel

# cuDNN's attention is left out: it compiles a kernel for each new length, which takes far longer than the work.
GPU_ATTENTION = [SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH]


class Packing:
    """How packed frames fall into pieces of `counts` frames, and how they would lie in a padded batch.

    Attributes:
        is_real: which places (B, T) of that batch are not padding.
        frames: the packed frame at each place (B, T). In the padding, a piece's last is repeated.
        places: the place of each packed frame (N,), counted through the whole batch.
    """

    def __init__(self, counts: list[int], device: torch.device) -> None:
        self.counts = counts
        lengths = torch.tensor(counts)[:, None]
        steps = torch.arange(max(counts))
        is_real = steps < lengths
        frames = lengths.cumsum(0) - lengths + torch.minimum(steps, lengths - 1)
        places = is_real.flatten().nonzero()[:, 0]
        self.is_real, self.frames, self.places = (
            own.to(device, non_blocking=True) for own in (is_real, frames, places)
        )


def attend(attention: Any, frames: Tensor, packing: Packing) -> Tensor:
    """A transformers `attention` module's output (N, D) for packed `frames` (N, D)."""
    if frames.device.type != "meta" and torch.is_autocast_enabled(frames.device.type):
        frames = frames.to(torch.get_autocast_dtype(frames.device.type))  # once, and not for each projection
    projections = (attention.q_proj, attention.k_proj, attention.v_proj)
    heads = [project(frames).unflatten(1, (attention.num_heads, -1)) for project in projections]
    mix = _piece_by_piece if frames.is_cpu else _all_at_once
    return attention.out_proj(mix(heads, packing).flatten(1))


def packed_states(
    pieces: list[Tensor], blocks: Sequence[Any], run: Callable[[Any, Tensor, Packing], Tensor], layers: list[int]
) -> list[Tensor]:
    """Take `pieces` (T, D) through `blocks`, and return for each the outputs of `layers`, side by side.

    `run(block, frames, packing)` applies one block to packed frames. Layer 0 is the input.
    """
    packing = Packing([len(piece) for piece in pieces], pieces[0].device)
    states = [torch.cat(pieces)]
    for block in blocks[: max(layers)]:
        states.append(run(block, states[-1], packing))
    return list(torch.cat([states[layer] for layer in layers], 1).split(packing.counts))


def _piece_by_piece(heads: list[Tensor], packing: Packing) -> Tensor:
    """Attention (N, H, E) from queries, keys and values of that shape, with no work spent on padding."""
    pieces = zip(*(part.transpose(0, 1)[None].split(packing.counts, 2) for part in heads), strict=True)
    return torch.cat([nn.functional.scaled_dot_product_attention(*piece)[0].transpose(0, 1) for piece in pieces])


def _all_at_once(heads: list[Tensor], packing: Packing) -> Tensor:
    """The same in one padded batch, for a device on which a call costs more than its work."""
    queries, keys, values = (part[packing.frames].transpose(1, 2) for part in heads)
    with sdpa_kernel(GPU_ATTENTION):
        mixed = nn.functional.scaled_dot_product_attention(queries, keys, values, packing.is_real[:, None, None])
    return mixed.transpose(1, 2).flatten(0, 1)[packing.places]
