"""Inverse-distance interpolation over many units, in memory that does not grow with queries × units.

With `e` the squared distances from a query to the units, the output is `Σ w v / Σ w`, where `w = e⁻²`. Such a sum's
gradients are sums of the same kind, with a higher power of `e`. So one kernel serves derivatives of every order.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch import Tensor

from artnorm_torch.errors import InputError
from artnorm_torch.functional.devices import is_on_hand, is_plain
from artnorm_torch.functional.inverse_sums import Gate, inverse_sums, with_ones

LEAST_CPU_PAIRS = 50_000  # of queries and units; fewer would not repay loading the CPU kernel
Kernel = Callable[[Tensor, Tensor, Tensor, Gate | None, int, bool], Tensor]


def soft_knn(
    queries: Tensor, units: Tensor, values: Tensor, neighbours: int | None = None, fused: bool = False
) -> Tensor:
    """Interpolate `values` (M, F) at finite `queries` (N, D) from `units` (M, D). Returns (N, F).

    Centre the inputs on the units, or small distances are lost to rounding.

    Args:
        neighbours: use only this many nearest units. None uses all.
        fused: take the Triton kernel, which needs CUDA, float32 or less, and all units. The CPU has a kernel
            of its own, which is taken without asking.
    """
    dtype = torch.promote_types(queries.dtype, units.dtype)
    kernel, work = _choose_kernel(queries, len(units), torch.promote_types(dtype, torch.float32), neighbours, fused)
    sums = _Sums.apply(queries.to(work), units.to(work), with_ones(values.to(work)), None, None, 2, False, kernel)
    weighted, total = sums.tensor_split([-1], 1)
    return (weighted * total.reciprocal()).to(dtype)  # whose backward pass is quicker than a division's


def _choose_kernel(
    queries: Tensor, units: int, dtype: torch.dtype, neighbours: int | None, fused: bool
) -> tuple[Kernel, torch.dtype]:
    """The kernel, and the precision that it must work in."""
    can_fuse = dtype == torch.float32 and neighbours is None
    if fused and not can_fuse:
        raise InputError("the fused kernel works in float32 on all units; use fused=False")
    if fused:
        from artnorm_torch.functional.inverse_sums_triton import inverse_sums_triton

        return inverse_sums_triton, dtype
    if can_fuse and is_on_hand(queries) and len(queries) * units >= LEAST_CPU_PAIRS:
        from artnorm_torch.functional.inverse_sums_cpu import inverse_sums_cpu

        return inverse_sums_cpu, dtype
    backend: Any = torch.backends.cuda if queries.is_cuda else torch.backends.mkldnn
    if backend.matmul.fp32_precision in ("tf32", "bf16"):  # would swamp the small distances, which weigh most
        dtype = torch.float64
    return partial(inverse_sums, neighbours=neighbours), dtype


class _Sums(torch.autograd.Function):
    """`inverse_sums`, differentiable in all five tensors."""

    @staticmethod
    def forward(
        queries: Tensor,
        units: Tensor,
        terms: Tensor,
        query_gates: Tensor | None,
        unit_gates: Tensor | None,
        power: int,
        per_unit: bool,
        kernel: Kernel,
    ) -> Tensor:
        gate = None if query_gates is None or unit_gates is None else (query_gates, unit_gates)
        return kernel(queries, units, terms, gate, power, per_unit)

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
        ctx.save_for_backward(*inputs[:5])
        ctx.power, ctx.per_unit, ctx.kernel = inputs[5:]

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        queries, units, terms, query_gates, unit_gates = ctx.saved_tensors
        # The loss changes with the weight of query i and unit j by `outer[0][i] · outer[1][j]`.
        outer = (terms, gradient) if ctx.per_unit else (gradient, terms)

        def sums(terms: Tensor, gate: tuple[Any, Any], per_unit: bool, power: int = ctx.power) -> Tensor:
            # Unless a higher derivative is wanted, nothing needs recording.
            is_final = not torch.is_grad_enabled() and is_plain(gradient) and is_plain(queries)
            return (_Sums.forward if is_final else _Sums.apply)(
                queries, units, terms, *gate, power, per_unit, ctx.kernel
            )

        def pull(on: Tensor, toward: Tensor, per_unit: bool) -> Tensor:
            """A weight e⁻ᵖ changes with either of its points by 2p e⁻ᵖ⁻¹ times the way to the other."""
            gate = _products(query_gates, outer[0]), _products(unit_gates, outer[1])
            pulled = sums(with_ones(toward), gate, per_unit, ctx.power + 1)
            return torch.addcmul(pulled[:, :-1], pulled[:, -1:], on, value=-1).mul_(2 * ctx.power)

        wanted = ctx.needs_input_grad
        return (
            pull(queries, units, per_unit=False) if wanted[0] else None,
            pull(units, queries, per_unit=True) if wanted[1] else None,
            sums(gradient, (query_gates, unit_gates), not ctx.per_unit) if wanted[2] else None,
            sums(unit_gates, outer, per_unit=False) if wanted[3] else None,
            sums(query_gates, outer, per_unit=True) if wanted[4] else None,
            None,
            None,
            None,
        )

    @staticmethod
    def vmap(info: Any, in_dims: tuple[int | None, ...], *inputs: Any) -> tuple[Tensor, int]:
        def member(index: int) -> list[Any]:
            return [x if dim is None else x.select(dim, index) for x, dim in zip(inputs, in_dims, strict=True)]

        return torch.stack([_Sums.apply(*member(index)) for index in range(info.batch_size)]), 0


def _products(gates: Tensor | None, more: Tensor) -> Tensor:
    """Each row's products (N, G·C) of `gates` (N, G) with `more` (N, C), which join two gates into one."""
    return more if gates is None else (gates[:, :, None] * more[:, None]).flatten(1)
