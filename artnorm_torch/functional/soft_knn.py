"""Inverse-distance interpolation over many units, tile by tile, with a backward pass that recomputes.

With `e` the squared distances from a query to the units, the output is `Σ w v / Σ w`, where `w = e⁻²`.
"""

from collections.abc import Iterator
from typing import Any

import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

CPU_TILE = 2**18  # distances held at once: they stay in the cache
GPU_TILE = 2**25


def soft_knn(queries: Tensor, units: Tensor, values: Tensor, neighbours: int | None = None) -> Tensor:
    """Interpolate `values` (M, F) at finite `queries` (N, D) from `units` (M, D): all, or the nearest `neighbours`.

    Distances come from a matrix product, so centre the inputs on the units. Differentiable once, in all three.
    """
    dtype = torch.promote_types(queries.dtype, units.dtype)
    backend: Any = torch.backends.cuda if queries.is_cuda else torch.backends.mkldnn
    # Short mantissas (half precision, TF32) would swamp the small distances, which carry all the weight.
    precise = torch.float64 if backend.matmul.fp32_precision in ("tf32", "bf16") else torch.float32
    work = torch.promote_types(dtype, precise)
    return _SoftKNN.apply(queries.to(work), units.to(work), values.to(work), neighbours).to(dtype)


class _SoftKNN(torch.autograd.Function):
    """Matrix products here write to `out=` or in place, which also keeps autocast away from them."""

    @staticmethod
    def forward(ctx: Any, queries: Tensor, units: Tensor, values: Tensor, neighbours: int | None) -> Tensor:
        values_and_one = _with_ones(values)
        sums = queries.new_empty(len(queries), values_and_one.shape[1])
        for rows, distances in _distance_tiles(queries, units, neighbours):
            torch.mm(distances.pow_(-2), values_and_one, out=sums[rows])
        total = sums[:, -1:]
        output = sums[:, :-1] / total
        ctx.save_for_backward(queries, units, values, output, total)
        ctx.neighbours = neighbours
        return output

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        queries, units, values, output, total = ctx.saved_tensors
        _, for_units, for_values, _ = ctx.needs_input_grad
        gradient = gradient / total
        # The loss changes with w by gradient · (v - output), and w changes with the query by 4 e⁻³ (unit - query).
        shifted = torch.cat([gradient, -(gradient * output).sum(1, keepdim=True)], 1)
        values_and_one, units_and_one = _with_ones(values).T.contiguous(), _with_ones(units)
        query_sums = queries.new_empty(len(queries), units_and_one.shape[1])
        unit_sums, value_gradient = torch.zeros_like(units_and_one), torch.zeros_like(values)
        buffer = None
        for rows, distances in _distance_tiles(queries, units, ctx.neighbours):
            buffer = torch.empty_like(distances) if buffer is None else buffer[: len(distances)]
            inverse = distances.reciprocal_()
            if for_values:
                value_gradient.addmm_(torch.square(inverse, out=buffer).T, gradient[rows])
            pull = torch.mm(shifted[rows], values_and_one, out=buffer).mul_(inverse.pow_(3))
            torch.mm(pull, units_and_one, out=query_sums[rows])
            if for_units:
                unit_sums.addmm_(pull.T, _with_ones(queries[rows]))
        return (
            4 * (query_sums[:, :-1] - query_sums[:, -1:] * queries),
            4 * (unit_sums[:, :-1] - unit_sums[:, -1:] * units) if for_units else None,
            value_gradient if for_values else None,
            None,
        )


def _distance_tiles(queries: Tensor, units: Tensor, neighbours: int | None) -> Iterator[tuple[slice, Tensor]]:
    """Squared distances for a few queries at a time, in one reused buffer; infinite past the nearest `neighbours`."""
    left = torch.cat([_with_ones(queries), queries.square().sum(1, keepdim=True)], 1)
    right = _with_ones(torch.cat([-2 * units, units.square().sum(1, keepdim=True)], 1)).T.contiguous()
    height = max(32, (CPU_TILE if queries.is_cpu else GPU_TILE) // len(units))
    buffer = queries.new_empty(min(height, len(queries)), len(units))
    for start in range(0, len(queries), height):
        block = left[start : start + height]
        distances = torch.mm(block, right, out=buffer[: len(block)]).clamp_(min=torch.finfo(units.dtype).eps)
        if neighbours is not None and neighbours < len(units):
            nearest, indices = distances.topk(neighbours, largest=False, sorted=False)
            distances.fill_(torch.inf).scatter_(1, indices, nearest)
        yield slice(start, start + height), distances


def _with_ones(matrix: Tensor) -> Tensor:
    return torch.nn.functional.pad(matrix, (0, 1), value=1.0)
