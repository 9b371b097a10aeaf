"""`inverse_sums` as one Triton kernel, in which the weights never leave the registers."""

import torch
import triton
import triton.language as tl
from torch import Tensor

from artnorm_torch.errors import InputError

BLOCK = 64


def inverse_sums_triton(
    queries: Tensor, units: Tensor, terms: Tensor, gate: tuple[Tensor, Tensor] | None = None, per_unit: bool = False
) -> Tensor:
    """What `inverse_sums` gives over all units, in float32."""
    if not (queries.is_cuda or triton.knobs.runtime.interpret):
        raise InputError(f"the fused kernel needs a CUDA device, not {queries.device}; use fused=False")
    if per_unit:  # the weights are symmetric in queries and units
        queries, units, gate = units, queries, gate and (gate[1], gate[0])
    result = terms.new_empty(len(queries), terms.shape[1])
    tensors = (tensor.contiguous() for tensor in (queries.T, units.T, terms, *(gate or (terms, terms)), result))
    sizes = kernel_sizes(queries.shape[1], terms.shape[1], gate[0].shape[1] if gate else 0)
    with torch.cuda.device_of(queries):
        kernel[(triton.cdiv(len(queries), BLOCK),)](*tensors, len(queries), len(units), **sizes)
    return result


def kernel_sizes(dims: int, terms: int, gates: int) -> dict[str, int]:
    """The kernel's compile-time arguments. Matrix products need sides that are powers of two, and 16 at least."""
    padded_terms, padded_gates = (max(16, triton.next_power_of_2(size)) for size in (terms, gates))
    return {"D": dims, "C": terms, "G": gates, "PADDED_C": padded_terms, "PADDED_G": padded_gates, "BLOCK": BLOCK}


@triton.jit
def _load_rows(matrix: tl.tensor, rows: tl.tensor, count: int, WIDTH: tl.constexpr, PADDED: tl.constexpr) -> tl.tensor:
    columns = tl.arange(0, PADDED)[None, :]
    return tl.load(matrix + rows[:, None] * WIDTH + columns, (rows[:, None] < count) & (columns < WIDTH), 0.0)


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
    PADDED_C: tl.constexpr,
    PADDED_G: tl.constexpr,
    BLOCK: tl.constexpr,
) -> None:
    rows = tl.program_id(0).to(tl.int64) * BLOCK + tl.arange(0, BLOCK)
    own_gates = _load_rows(query_gates, rows, query_count, G, PADDED_G)
    total = tl.full((BLOCK, PADDED_C), 0.0, tl.float32)
    for start in range(0, unit_count, BLOCK):
        others = start + tl.arange(0, BLOCK).to(tl.int64)  # past the last unit, terms load as 0 and add nothing
        distances = tl.full((BLOCK, BLOCK), 0.0, tl.float32)
        for dim in tl.static_range(D):
            query = tl.load(queries + dim * query_count + rows, rows < query_count, 0.0)
            unit = tl.load(units + dim * unit_count + others, others < unit_count, 0.0)
            difference = query[:, None] - unit[None, :]
            distances += difference * difference
        inverse = 1.0 / tl.maximum(distances, 1.1920929e-07)  # float32's epsilon
        weights = inverse * inverse
        if G > 0:
            other_gates = _load_rows(unit_gates, others, unit_count, G, PADDED_G)
            weights *= inverse * tl.dot(own_gates, tl.trans(other_gates), input_precision="tf32x3")
        total += tl.dot(weights, _load_rows(terms, others, unit_count, C, PADDED_C), input_precision="tf32x3")
    columns = tl.arange(0, PADDED_C)[None, :]
    tl.store(result + rows[:, None] * C + columns, total, (rows[:, None] < query_count) & (columns < C))
