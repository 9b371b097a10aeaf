"""Transformer layers on packed frames: a batch's pieces lie end to end in one matrix, with no padding.

Only attention looks beyond a frame, and it takes each piece alone. So no piece depends on the rest of its batch.
"""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor, nn


def attend(attention: Any, frames: Tensor, counts: list[int]) -> Tensor:
    """A transformers `attention` module's output (N, D) for packed `frames` (N, D), in pieces of `counts` frames."""
    if frames.device.type != "meta" and torch.is_autocast_enabled(frames.device.type):
        frames = frames.to(torch.get_autocast_dtype(frames.device.type))  # once, and not for each projection
    projections = (attention.q_proj, attention.k_proj, attention.v_proj)
    heads = [project(frames).unflatten(1, (attention.num_heads, -1)).transpose(0, 1)[None] for project in projections]
    pieces = zip(*(part.split(counts, 2) for part in heads), strict=True)
    mixed = [nn.functional.scaled_dot_product_attention(*piece)[0].transpose(0, 1).flatten(1) for piece in pieces]
    return attention.out_proj(torch.cat(mixed))


def packed_states(
    pieces: list[Tensor], blocks: Sequence[Any], run: Callable[[Any, Tensor, list[int]], Tensor], layers: list[int]
) -> list[Tensor]:
    """Take `pieces` (T, D) through `blocks`, and return for each the outputs of `layers`, side by side.

    `run(block, frames, counts)` applies one block to packed frames. Layer 0 is the input.
    """
    counts = [len(piece) for piece in pieces]
    states = [torch.cat(pieces)]
    for block in blocks[: max(layers)]:
        states.append(run(block, states[-1], counts))
    return list(torch.cat([states[layer] for layer in layers], 1).split(counts))
