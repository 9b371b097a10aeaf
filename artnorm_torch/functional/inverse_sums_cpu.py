"""`inverse_sums` as one CPU kernel, whose weights never leave the first cache. One compilation serves every width."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numba
import numpy as np
import torch
from torch import Tensor

from artnorm_torch.functional.inverse_sums import Gate, inverse_sums
from artnorm_torch.functional.threads import in_threads
from artnorm_torch.functional.vector_product import LANES, ROWS, multiply

TILE = 32  # of the other points, whose weights for `LANES` points are held at once
PAIRS_A_TASK = 2**21  # the fewest, about a millisecond's work: a second thread may take that long to get a core
TASKS_A_THREAD = 8
LEAST_DISTANCE = np.finfo(np.float32).eps
ZERO = np.float32(0)
ONE = np.float32(1)


def inverse_sums_cpu(
    queries: Tensor, units: Tensor, terms: Tensor, gate: Gate | None = None, power: int = 2, per_unit: bool = False
) -> Tensor:
    """`inverse_sums` of float32 tensors on the CPU, over all units, on as many threads as torch has."""
    if power not in (2, 3):  # derivatives beyond the first
        return inverse_sums(queries, units, terms, gate, power, per_unit)
    gate = gate or (queries[:, :0], units[:, :0])
    sides = [(_array(queries), _array(gate[0])), (_array(units), _array(gate[1]))]
    (points, gates), (others, other_gates) = sides[::-1] if per_unit else sides
    tiles = _tiles(others, other_gates, _array(terms))
    result = torch.empty(len(points), terms.shape[1], dtype=torch.float32)
    sums = result.numpy()

    blocks = len(points) // (LANES * TASKS_A_THREAD * torch.get_num_threads())
    height = LANES * max(1, blocks, PAIRS_A_TASK // (LANES * max(1, len(others))))
    tasks = [slice(start, start + height) for start in range(0, len(points), height)]
    in_threads(lambda rows: _sum(points[rows], gates[rows], *tiles, power, sums[rows]), tasks)
    return result


def _array(tensor: Tensor) -> np.ndarray:
    return np.ascontiguousarray(tensor.detach().numpy())


def _compiled(function: Callable[..., Any]) -> Any:
    kernel = numba.njit(function, fastmath={"arcp", "afn", "contract"}, error_model="numpy", nogil=True)
    with suppress(RuntimeError):  # where no folder can be written to, each process compiles it anew
        kernel.enable_caching()
    return kernel


@_compiled
def _tiles(others: np.ndarray, gates: np.ndarray, terms: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The other points as (-2u, |u|², 1), their gates, and their terms, in whole tiles. Padding has terms of 0."""
    count, width = others.shape
    tiles = (count + TILE - 1) // TILE
    extended = np.zeros((tiles, TILE, width + 2), np.float32)
    tiled_gates = np.zeros((tiles, TILE, gates.shape[1]), np.float32)
    tiled_terms = np.zeros((tiles, (terms.shape[1] + ROWS - 1) // ROWS * ROWS, TILE), np.float32)
    for index in range(tiles * TILE):
        tile, place = divmod(index, TILE)
        if index >= count:
            extended[tile, place, width] = 1  # a distance of 1, so that its weight is finite
            continue
        for dim in range(width):
            extended[tile, place, dim] = -2 * others[index, dim]
            extended[tile, place, width] += others[index, dim] * others[index, dim]
        extended[tile, place, width + 1] = 1
        for column in range(gates.shape[1]):
            tiled_gates[tile, place, column] = gates[index, column]
        for column in range(terms.shape[1]):
            tiled_terms[tile, column, place] = terms[index, column]
    return extended, tiled_gates, tiled_terms


@_compiled
def _aligned(rows: int) -> np.ndarray:
    """Zeros (rows, LANES) that start on a cache line, so that no vector lies across two."""
    memory = np.zeros(rows * LANES + 16, np.float32)
    start = -(np.int64(memory.ctypes.data) // 4) % 16
    return memory[start : start + rows * LANES].reshape((rows, LANES))


@_compiled
def _sum(
    points: np.ndarray,
    gates: np.ndarray,
    others: np.ndarray,
    other_gates: np.ndarray,
    terms: np.ndarray,
    power: int,
    result: np.ndarray,
) -> None:
    """Fill `result` (N, C) for `points` (N, D), from what `_tiles` gives. Each lane of a vector holds one point."""
    width = points.shape[1]
    is_gated = gates.shape[1] > 0
    extended = _aligned(width + 2)  # (q, 1, |q|²), whose product with an extended other point is their distance
    own_gates = _aligned(gates.shape[1])
    sums = _aligned(terms.shape[1])
    weights = _aligned(TILE).reshape(-1)
    factors = _aligned(TILE).reshape(-1)
    for first in range(0, len(points), LANES):
        lanes = min(LANES, len(points) - first)
        for lane in range(lanes):
            square = ZERO
            for dim in range(width):
                extended[dim, lane] = points[first + lane, dim]
                square += extended[dim, lane] * extended[dim, lane]
            extended[width, lane] = 1
            extended[width + 1, lane] = square
            for column in range(gates.shape[1]):
                own_gates[column, lane] = gates[first + lane, column]

        sums.fill(0)
        for tile in range(len(others)):
            multiply(weights, others[tile], extended, False)
            if is_gated:
                multiply(factors, other_gates[tile], own_gates, False)
            for pair in range(TILE * LANES):
                inverse = ONE / (LEAST_DISTANCE if weights[pair] < LEAST_DISTANCE else weights[pair])
                weight = inverse * factors[pair] if is_gated else inverse
                weights[pair] = weight * inverse * (inverse if power == 3 else ONE)
            multiply(sums, terms[tile], weights, True)

        for lane in range(lanes):
            for column in range(result.shape[1]):
                result[first + lane, column] = sums[column, lane]
