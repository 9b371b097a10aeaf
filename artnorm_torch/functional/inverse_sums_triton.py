"""`inverse_sums` as one Triton kernel, in which the weights never leave the registers.

A GPU's matrix units multiply only short numbers. So each float32 operand is split into parts that add up to it, and
the products of the parts are summed: the result is nearly as exact as float32's, at several times its speed.
"""

import torch
import triton
import triton.language as tl
from torch import Tensor

from artnorm_torch.errors import InputError
from artnorm_torch.functional.inverse_sums import Gate, distance_factors

SIZES = {"ROWS": 128, "OTHERS": 64, "COLUMNS": 16}  # of the block that one program holds at a time
LAUNCH = {"num_warps": 8, "num_stages": 3}
SHORT = torch.bfloat16  # the parts of weights and terms, which need float32's range
TF32_STEP = 2**13  # TensorFloat-32 drops the last 13 bits of a float32


def inverse_sums_triton(
    queries: Tensor, units: Tensor, terms: Tensor, gate: Gate | None = None, power: int = 2, per_unit: bool = False
) -> Tensor:
    """What `inverse_sums` gives over all units, in float32."""
    if not (queries.is_cuda or triton.knobs.runtime.interpret):
        raise InputError(f"the fused kernel needs a CUDA device, not {queries.device}; use fused=False")
    if per_unit:  # the weights are symmetric in queries and units
        return inverse_sums_triton(units, queries, terms, gate and (gate[1], gate[0]), power)

    points = [_tf32_parts(factor) for factor in distance_factors(queries, units)]
    gates = [_tf32_parts(factor) for factor in gate] if gate else points
    parts = _short_parts(terms)
    result = terms.new_empty(len(points[0]), parts.shape[2])
    widths = {"D": points[0].shape[2], "G": gates[0].shape[2] if gate else 0, "C": parts.shape[2]}
    grid = len(result) // SIZES["ROWS"], widths["C"] // SIZES["COLUMNS"]
    with torch.cuda.device_of(queries):
        kernel[grid](*points, *gates, parts, result, len(parts), POWER=power, **widths, **SIZES, **LAUNCH)
    return result[: len(queries), : terms.shape[1]]


def _in_whole_blocks(matrix: Tensor) -> Tensor:
    """`matrix` padded with zeros. A point of the padding has terms of 0, so it adds nothing."""
    rows, columns = matrix.shape
    return torch.nn.functional.pad(matrix, (0, -columns % SIZES["COLUMNS"], 0, -rows % SIZES["ROWS"]))


def _tf32_parts(matrix: Tensor) -> Tensor:
    """(N, 2, K): the nearest TensorFloat-32 numbers, and what they leave over."""
    matrix = _in_whole_blocks(matrix)
    high = ((matrix.view(torch.int32) + TF32_STEP // 2) & -TF32_STEP).view(torch.float32)
    return torch.stack([high, matrix - high], 1).contiguous()


def _short_parts(matrix: Tensor) -> Tensor:
    """(N, 3, K): three 16-bit parts, the largest first."""
    rest = _in_whole_blocks(matrix)
    parts = []
    for _ in range(3):
        parts.append(rest.to(SHORT))
        rest = rest - parts[-1]
    return torch.stack(parts, 1).contiguous()


@triton.jit
def _products(
    left: tl.tensor, right: tl.tensor, rows: tl.tensor, others: tl.tensor, WIDTH: tl.constexpr, COLUMNS: tl.constexpr
) -> tl.tensor:
    """`left[rows] @ right[others].T`, from their `_tf32_parts`."""
    total = tl.full((rows.shape[0], others.shape[0]), 0.0, tl.float32)
    for first in range(0, WIDTH, COLUMNS):
        columns = first + tl.arange(0, COLUMNS)
        own = left + rows[:, None] * 2 * WIDTH + columns[None, :]
        other = right + others[None, :] * 2 * WIDTH + columns[:, None]
        own_high, own_low = tl.load(own), tl.load(own + WIDTH)
        other_high, other_low = tl.load(other), tl.load(other + WIDTH)
        total = tl.dot(own_low, other_high, total, input_precision="tf32")
        total = tl.dot(own_high, other_low, total, input_precision="tf32")
        total = tl.dot(own_high, other_high, total, input_precision="tf32")
    return total


@triton.jit
def _weighted(weights: tl.tensor, terms: tl.tensor, WIDTH: tl.constexpr) -> tl.tensor:
    """`weights @ terms`, where `terms` points to the first of the `_short_parts`. Small products are added first."""
    high, middle, low = tl.load(terms), tl.load(terms + WIDTH), tl.load(terms + 2 * WIDTH)
    weights_high = weights.to(high.dtype)
    weights_low = (weights - weights_high.to(tl.float32)).to(high.dtype)
    total = tl.dot(weights_high, low)
    total = tl.dot(weights_low, middle, total)
    total = tl.dot(weights_low, high, total)
    total = tl.dot(weights_high, middle, total)
    return tl.dot(weights_high, high, total)


@triton.jit
def kernel(
    queries: tl.tensor,  # (N, 2, D)
    units: tl.tensor,  # (M, 2, D)
    query_gates: tl.tensor,  # (N, 2, G)
    unit_gates: tl.tensor,  # (M, 2, G)
    terms: tl.tensor,  # (M, 3, C)
    result: tl.tensor,  # (N, C)
    unit_count: int,
    POWER: tl.constexpr,
    D: tl.constexpr,
    G: tl.constexpr,
    C: tl.constexpr,
    ROWS: tl.constexpr,
    OTHERS: tl.constexpr,
    COLUMNS: tl.constexpr,
) -> None:
    rows = tl.program_id(0).to(tl.int64) * ROWS + tl.arange(0, ROWS)
    columns = tl.program_id(1) * COLUMNS + tl.arange(0, COLUMNS)
    total = tl.full((ROWS, COLUMNS), 0.0, tl.float32)
    for start in range(0, unit_count, OTHERS):
        others = start + tl.arange(0, OTHERS).to(tl.int64)
        distances = _products(queries, units, rows, others, D, COLUMNS)
        root = tl.math.rsqrt(tl.maximum(distances, 1.1920929e-07))  # float32's epsilon
        inverse = root * root  # quicker than a division
        weights = inverse
        if G > 0:
            weights *= _products(query_gates, unit_gates, rows, others, G, COLUMNS)
        for _ in tl.static_range(POWER - 1):
            weights *= inverse
        total += _weighted(weights, terms + others[:, None] * 3 * C + columns[None, :], C)
    tl.store(result + rows[:, None] * C + columns[None, :], total)
