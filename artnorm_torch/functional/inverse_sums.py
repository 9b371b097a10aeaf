"""Sums weighted by inverse distance, a tile at a time, so that no queries × units matrix is held."""

import torch
from torch import Tensor

CPU_TILE = 2**20  # distances held at once: few enough for the cache, and enough that threads seldom wait on each other
GPU_TILE = 2**25
Gate = tuple[Tensor, Tensor]


def inverse_sums(
    queries: Tensor,
    units: Tensor,
    terms: Tensor,
    gate: Gate | None = None,
    power: int = 2,
    per_unit: bool = False,
    neighbours: int | None = None,
) -> Tensor:
    """`W @ terms` (N, C), or `W.T @ terms` (M, C) if `per_unit`. Not differentiable.

    With `e` the squared distances (N, M) from `queries` (N, D) to `units` (M, D), W is `e` to the minus `power`.
    A `gate` of a (N, G) and b (M, G) multiplies it by `a @ b.T`. It is 0 past each query's nearest `neighbours`.
    """
    left, right = distance_factors(queries, units)
    right = right.T.contiguous()
    height = max(32, (CPU_TILE if queries.is_cpu else GPU_TILE) // len(units))
    buffers = queries.new_empty(2 if gate else 1, min(height, len(queries)), len(units))
    width = terms.shape[1]
    terms = torch.nn.functional.pad(terms, (0, -width % 8))  # whole vector registers halve the product's time
    result = queries.new_zeros(len(units if per_unit else queries), terms.shape[1])
    # Every product writes to `out=` or in place, which also keeps autocast away from it.
    for start in range(0, len(queries), height):
        rows = slice(start, start + height)
        tiles = buffers[:, : len(queries) - start]
        weights = torch.mm(left[rows], right, out=tiles[0]).clamp_(min=torch.finfo(units.dtype).eps)
        if neighbours is not None and neighbours < len(units):
            nearest, indices = weights.topk(neighbours, largest=False, sorted=False)
            weights.fill_(torch.inf).scatter_(1, indices, nearest)
        if gate:
            weights = torch.mm(gate[0][rows], gate[1].T, out=tiles[1]).div_(weights.pow_(power))
        else:
            weights.pow_(-power)
        if per_unit:
            result.addmm_(weights.T, terms[rows])
        else:
            torch.mm(weights, terms, out=result[rows])
    return result[:, :width]


def distance_factors(queries: Tensor, units: Tensor) -> tuple[Tensor, Tensor]:
    """`a` (N, D + 2) and `b` (M, D + 2), such that `a @ b.T` holds the squared distances from queries to units."""
    left = torch.cat([with_ones(queries), queries.square().sum(1, keepdim=True)], 1)
    right = with_ones(torch.cat([-2 * units, units.square().sum(1, keepdim=True)], 1))
    return left, right


def with_ones(matrix: Tensor) -> Tensor:
    """`matrix` (N, D) and a column of ones."""
    return torch.nn.functional.pad(matrix, (0, 1), value=1.0)
