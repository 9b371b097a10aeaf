"""`inverse_sums` as one Triton kernel, in which the weights never leave the registers."""

import torch
import triton
import triton.language as tl
from torch import Tensor

from artnorm_torch.errors import InputError
from artnorm_torch.functional.inverse_sums import Gate

BLOCK = 64
STAGES = 2
WIDEST = 32  # columns of terms or gates at once, so that any width fits in 99 kB of shared memory


def inverse_sums_triton(
    queries: Tensor, units: Tensor, terms: Tensor, gate: Gate | None = None, power: int = 2, per_unit: bool = False
) -> Tensor:
    """What `inverse_sums` gives over all units, in float32."""
    if not (queries.is_cuda or triton.knobs.runtime.interpret):
        raise InputError(f"the fused kernel needs a CUDA device, not {queries.device}; use fused=False")
    if per_unit:  # the weights are symmetric in queries and units
        return inverse_sums_triton(units, queries, terms, gate and (gate[1], gate[0]), power)
    result = terms.new_empty(len(queries), terms.shape[1])
    tensors = (tensor.contiguous() for tensor in (queries.T, units.T, terms, *(gate or (terms, terms)), result))
    sizes = kernel_sizes(queries.shape[1], terms.shape[1], gate[0].shape[1] if gate else 0, power)
    grid = triton.cdiv(len(queries), BLOCK), triton.cdiv(terms.shape[1], sizes["TERMS_AT_ONCE"])
    with torch.cuda.device_of(queries):
        kernel[grid](*tensors, len(queries), len(units), **sizes, num_stages=STAGES)
    return result


def kernel_sizes(dims: int, terms: int, gates: int, power: int) -> dict[str, int]:
    """The kernel's compile-time arguments. Matrix products need sides that are powers of two, and 16 at least."""
    return {
        "D": dims,
        "C": terms,
        "G": gates,
        "POWER": power,
        "TERMS_AT_ONCE": 16 if terms <= 16 else WIDEST,
        "GATES_AT_ONCE": 16 if gates <= 16 else WIDEST,
        "BLOCK": BLOCK,
    }


@triton.jit
def _load_block(matrix: tl.tensor, rows: tl.tensor, count: int, columns: tl.tensor, WIDTH: tl.constexpr) -> tl.tensor:
    within = (rows[:, None] < count) & (columns[None, :] < WIDTH)
    return tl.load(matrix + rows[:, None] * WIDTH + columns[None, :], within, 0.0)


@triton.jit
def kernel(
    queries: tl.tensor,  # (D, N)
    units: tl.tensor,  # (D, M)
    terms: tl.tensor,  # (M, C)
    query_gates: tl.tensor,  # (N, G)
    unit_gates: tl.tensor,  # (M, G)
    result: tl.tensor,  # (N, C)
    query_count: int,
    unit_count: int,
    D: tl.constexpr,
    C: tl.constexpr,
    G: tl.constexpr,
    POWER: tl.constexpr,
    TERMS_AT_ONCE: tl.constexpr,
    GATES_AT_ONCE: tl.constexpr,
    BLOCK: tl.constexpr,
) -> None:
    rows = tl.program_id(0).to(tl.int64) * BLOCK + tl.arange(0, BLOCK)
    columns = tl.program_id(1) * TERMS_AT_ONCE + tl.arange(0, TERMS_AT_ONCE)
    total = tl.full((BLOCK, TERMS_AT_ONCE), 0.0, tl.float32)
    for start in range(0, unit_count, BLOCK):
        others = start + tl.arange(0, BLOCK).to(tl.int64)  # past the last unit, terms load as 0 and add nothing
        distances = tl.full((BLOCK, BLOCK), 0.0, tl.float32)
        for dim in tl.static_range(D):
            query = tl.load(queries + dim * query_count + rows, rows < query_count, 0.0)
            unit = tl.load(units + dim * unit_count + others, others < unit_count, 0.0)
            difference = query[:, None] - unit[None, :]
            distances += difference * difference
        inverse = 1.0 / tl.maximum(distances, 1.1920929e-07)  # float32's epsilon
        weights = inverse
        if G > 0:
            gates = tl.full((BLOCK, BLOCK), 0.0, tl.float32)
            for first in range(0, G, GATES_AT_ONCE):
                some = first + tl.arange(0, GATES_AT_ONCE)
                own_gates = _load_block(query_gates, rows, query_count, some, G)
                other_gates = _load_block(unit_gates, others, unit_count, some, G)
                gates += tl.dot(own_gates, tl.trans(other_gates), input_precision="tf32x3")
            weights *= gates
        for _ in tl.static_range(POWER - 1):
            weights *= inverse
        total += tl.dot(weights, _load_block(terms, others, unit_count, columns, C), input_precision="tf32x3")
    within = (rows[:, None] < query_count) & (columns[None, :] < C)
    tl.store(result + rows[:, None] * C + columns[None, :], total, within)
