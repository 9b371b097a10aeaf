"""Inverse-distance interpolation over many units, with a backward pass that recomputes.

With `e` the squared distances from a query to the units, the output is `Σ w v / Σ w`, where `w = e⁻²`. It and its three
gradients are all one kind of sum, which `inverse_sums` takes tile by tile and `inverse_sums_triton` in one kernel.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from artnorm_torch.errors import InputError
from artnorm_torch.functional.inverse_sums import inverse_sums, with_ones


def soft_knn(
    queries: Tensor, units: Tensor, values: Tensor, neighbours: int | None = None, fused: bool = False
) -> Tensor:
    """Interpolate `values` (M, F) at finite `queries` (N, D) from `units` (M, D): all, or the nearest `neighbours`.

    Centre the inputs on the units, or small distances are lost to rounding. Differentiable once, in all three.
    `fused` takes the Triton kernel, which needs CUDA, float32 or less, and all units.
    """
    dtype = torch.promote_types(queries.dtype, units.dtype)
    work = torch.promote_types(dtype, torch.float32)
    sums: Callable[..., Tensor]
    if fused:
        if neighbours is not None or work != torch.float32:
            raise InputError("the fused kernel works in float32 on all units; use fused=False")
        from artnorm_torch.functional.inverse_sums_triton import inverse_sums_triton as sums
    else:
        sums = partial(inverse_sums, neighbours=neighbours)
        backend: Any = torch.backends.cuda if queries.is_cuda else torch.backends.mkldnn
        if backend.matmul.fp32_precision in ("tf32", "bf16"):  # would swamp the small distances, which weigh most
            work = torch.float64
    return _SoftKNN.apply(queries.to(work), units.to(work), values.to(work), sums).to(dtype)


class _SoftKNN(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, queries: Tensor, units: Tensor, values: Tensor, sums: Callable[..., Tensor]) -> Tensor:
        weighted, total = sums(queries, units, with_ones(values)).tensor_split([-1], 1)
        output = weighted / total
        ctx.save_for_backward(queries, units, values, output, total)
        ctx.sums = sums
        return output

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        queries, units, values, output, total = ctx.saved_tensors
        sums, gradient = partial(ctx.sums, queries, units), gradient / total
        # The loss changes with w by gradient · (v - output), and w changes with the query by 4 e⁻³ (unit - query).
        gate = torch.cat([gradient, -(gradient * output).sum(1, keepdim=True)], 1), with_ones(values)

        def pull(on: Tensor, toward: Tensor, per_unit: bool) -> Tensor:
            pulled = sums(with_ones(toward), gate=gate, per_unit=per_unit)
            return 4 * (pulled[:, :-1] - pulled[:, -1:] * on)

        for_queries, for_units, for_values, _ = ctx.needs_input_grad
        return (
            pull(queries, units, per_unit=False) if for_queries else None,
            pull(units, queries, per_unit=True) if for_units else None,
            sums(gradient, per_unit=True) if for_values else None,
            None,
        )
