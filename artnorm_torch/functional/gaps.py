"""Missing markers: predicting them from those that are present, so that a map never has to see a gap."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor

from artnorm_torch.functional.devices import full_precision, is_on_hand, widened
from artnorm_torch.functional.metrics import covariance


def across_gaps(
    function: Callable[[Tensor], Tensor], positions: Tensor, mean: Tensor, scatter: Tensor | None = None
) -> Tensor:
    """`function` of `positions` (..., P, 2), in which a missing marker stays NaN and harms no other.

    Args:
        function: is given whole frames.
        mean: (P, 2), the usual posture, which stands in for a missing marker.
        scatter: the covariance (2P, 2P) of the coordinates. With it, the other markers predict the missing one.
    """
    if is_on_hand(positions) and positions.detach().sum().isfinite():
        return function(positions)
    missing = ~(positions[..., :1] + positions[..., 1:]).detach().isfinite()
    expected = mean
    if scatter is not None:
        centred = (positions - mean).masked_fill(missing, torch.nan)
        expected = mean + fill_gaps(centred.reshape(-1, len(scatter)), scatter).view(centred.shape)
    return function(torch.where(missing, expected, positions)).masked_fill(missing, torch.nan)


def completed(positions: Tensor) -> Tensor:
    """`positions` (N, P, 2) with each missing marker predicted from the others."""
    if not positions.sum().isnan():
        return positions
    flat = positions.flatten(1)
    mean = flat.nanmean(0)
    return (fill_gaps(flat - mean, covariance(flat)) + mean).view_as(positions)


def bridged(positions: Tensor, mean: Tensor, scatter: Tensor, reach: int) -> Tensor:
    """A track's `positions` (T, P, 2) with its gaps filled as in `across_gaps`, but without a jump at any edge.

    It has no gradient. A track whose gaps have no edges is returned as it is.

    Args:
        reach: the frames on either side of an edge over which the jump is spread.
    """
    missing = ~positions.isfinite().all(-1, keepdim=True)
    edges = (missing[1:] != missing[:-1]).flatten(1).any(1).cpu().numpy()
    if not edges.any():
        return positions
    centred = (positions - mean).masked_fill(missing, torch.nan).flatten(1)
    predicted = fill_gaps(centred, scatter)
    # Predicted steps add up to a path with no jump. Between edges it differs from the prediction by a constant.
    steps = fill_gaps(centred.diff(dim=0, prepend=centred[:1]), scatter)
    frames = np.arange(len(positions))
    edge_frames = np.flatnonzero(edges)
    is_far = edge_frames.searchsorted(frames - reach) == edge_frames.searchsorted(frames + reach)
    for column in centred.isnan().any(0).nonzero()[:, 0].tolist():
        is_anchor = is_far | centred[:, column].isfinite().cpu().numpy()
        is_anchor[0] |= not is_anchor.any()
        path = steps[:, column].cpu().double().numpy().cumsum()
        offsets = predicted[:, column].cpu().double().numpy() - path
        path += np.interp(frames, frames[is_anchor], offsets[is_anchor])
        predicted[:, column] = torch.from_numpy(path).to(predicted)
    return torch.where(missing, predicted.view_as(positions) + mean, positions)


def fill_gaps(centred: Tensor, scatter: Tensor) -> Tensor:
    """Replace each NaN in `centred` (N, D) by its expectation given the rest of its row.

    Rows are taken to be Gaussian with zero mean and the covariance `scatter` (D, D), which may be singular.
    """
    missing = centred.isnan()
    known = widened(centred.masked_fill(missing, 0))
    scatter = scatter.to(known.dtype)
    noise = (1e-3 * scatter.diagonal().mean() + 1e-6) * torch.eye(
        len(scatter), dtype=scatter.dtype, device=scatter.device
    )
    with full_precision(known):
        weights = _SolveOnPresent.apply(scatter + noise, known, ~missing & missing.any(1, keepdim=True))
        return torch.where(missing, weights @ scatter, known).to(centred.dtype)


class _SolveOnPresent(torch.autograd.Function):
    """Solves `matrix @ y = x` for each row x, on its `present` coordinates alone; the rest of y is 0.

    Rows with the same gaps share one solve. Finding them depends on the data, which `vmap` cannot trace, so the
    derivatives and the batching rule are written out. `matrix` (D, D) is symmetric.
    """

    @staticmethod
    def forward(matrix: Tensor, rows: Tensor, present: Tensor) -> Tensor:
        solutions = torch.zeros_like(rows)
        if rows.is_meta:
            return solutions
        for pattern, members in _patterns(present):
            kept = pattern.to(matrix.dtype)
            system = matrix * kept.outer(kept) + torch.diag(1 - kept)
            solutions[members] = torch.linalg.solve_ex(system, rows[members] * kept, left=False).result
        return solutions

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Tensor, Tensor, Tensor], output: Tensor) -> None:
        matrix, _, present = inputs
        ctx.save_for_backward(matrix, present, output)
        ctx.save_for_forward(matrix, present, output)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, Tensor, None]:
        matrix, present, solutions = ctx.saved_tensors
        for_rows = _SolveOnPresent.apply(matrix, gradient, present)
        return -for_rows.T @ solutions if ctx.needs_input_grad[0] else None, for_rows, None

    @staticmethod
    def jvp(ctx: Any, matrix_change: Tensor, rows_change: Tensor, _: None) -> Tensor:
        matrix, present, solutions = ctx.saved_tensors
        return _SolveOnPresent.apply(matrix, rows_change - solutions @ matrix_change, present)

    @staticmethod
    def vmap(info: Any, in_dims: tuple[int | None, ...], *inputs: Tensor) -> tuple[Tensor, int]:
        matrices, rows, present = (
            tensor.expand(info.batch_size, *tensor.shape) if dim is None else tensor.movedim(dim, 0)
            for tensor, dim in zip(inputs, in_dims, strict=True)
        )
        if in_dims[0] is None:
            return _SolveOnPresent.apply(inputs[0], rows.flatten(0, 1), present.flatten(0, 1)).view(rows.shape), 0
        return torch.stack([_SolveOnPresent.apply(*each) for each in zip(matrices, rows, present, strict=True)]), 0


def _patterns(flags: Tensor) -> list[tuple[Tensor, Tensor]]:
    """Each distinct row (D,) of `flags` (N, D) that has any set, with the indices of the rows that equal it."""
    indices = flags.any(1).nonzero()[:, 0]
    if not len(indices):
        return []
    flags = flags[indices]
    # Gaps come in runs, and `unique` is slow, so it sees only the first row of each run.
    starts_run = torch.nn.functional.pad((flags[1:] != flags[:-1]).any(1), (1, 0), value=True)
    patterns, pattern_of_run = flags[starts_run].unique(dim=0, return_inverse=True)
    pattern_of_row = pattern_of_run[starts_run.cumsum(0) - 1]
    members = indices[pattern_of_row.argsort()].split(pattern_of_row.bincount().tolist())
    return list(zip(patterns, members, strict=True))
