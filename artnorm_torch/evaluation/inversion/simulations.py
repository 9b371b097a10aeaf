"""The simulations of the MIMICRI paper: smooth paths, the maps that hide them, and how recovery is scored."""

import math
from collections.abc import Callable, Sequence
from itertools import product
from typing import Any, NamedTuple

import torch
from torch import Tensor

from artnorm_torch.errors import InputError, check_known
from artnorm_torch.functional.devices import device_of
from artnorm_torch.functional.metrics import correlation
from artnorm_torch.inversion import Mimicri

CUTOFF_HZ = 12.0
FRAME_RATE = 50.0
FRAMES = 100
RADIUS = 0.6  # points beyond it collapse

Fitter = Callable[[Mimicri, Tensor], Mimicri]


def random_paths(seed: int, count: int = 100) -> Tensor:
    """Paths (count, 100, 2): a constant, sinusoids to 12 Hz and a trend, orthonormalized, with weights in ±0.5."""
    seconds = torch.arange(FRAMES, dtype=torch.float64)[:, None] / FRAME_RATE
    phase = 2 * math.pi * seconds * torch.arange(1, CUTOFF_HZ * FRAMES / FRAME_RATE + 1) * FRAME_RATE / FRAMES
    basis = torch.linalg.qr(torch.cat([torch.ones_like(seconds), phase.sin(), phase.cos(), seconds], 1)).Q
    return basis.float() @ (torch.rand(count, basis.shape[1], 2, generator=torch.Generator().manual_seed(seed)) - 0.5)


def polar(points: Tensor) -> Tensor:
    return torch.stack([points.norm(dim=-1), points[..., 1].atan2(points[..., 0])], -1)


def swiss_roll(points: Tensor) -> Tensor:
    radius, angle = polar(points).unbind(-1)
    turn = 1.5 * (2 * math.pi + angle)
    return torch.stack([turn * turn.cos(), 26 * radius, turn * turn.sin()], -1)


def many_to_one(points: Tensor, power: int = 1) -> Tensor:
    return torch.where(points.norm(dim=-1, keepdim=True) > RADIUS, 10.0, points**power)


MAPS: dict[str, Callable[[Tensor], Tensor]] = {
    "polar": polar,
    "swiss_roll": swiss_roll,
    "many_to_one": many_to_one,
    "many_to_one_cubed": lambda points: many_to_one(points, 3),
}


class Recovery(NamedTuple):
    """True paths (B, T, 2), what was observed of them, and the recovered paths after Procrustes alignment."""

    true: Tensor
    observed: Tensor
    recovered: Tensor

    @property
    def collapsed(self) -> Tensor:
        """Which frames (B, T) were mapped to one point."""
        return (self.observed == 10).all(-1)

    def correlation(self, frames: Tensor | None = None) -> float:
        """Pearson's r over `frames` (B, T), or all of them, averaged over the two coordinates."""
        true, recovered = (p.flatten(0, 1) if frames is None else p[frames] for p in (self.true, self.recovered))
        return float(correlation(true, recovered).mean())


def recover(model: Mimicri, name: str, seed: int) -> Recovery:
    """Run a fitted `model` on the paths of `seed`, seen through the map called `name`."""
    true = random_paths(seed)
    observed = MAPS[name](true)
    with torch.no_grad():
        return Recovery(true, observed, align(model(observed.to(device_of(model)))[0].cpu(), true))


def fit_simulation(name: str, seed: int, fit: Fitter = Mimicri.fit, **options: Any) -> Mimicri:
    """A model that `fit` has fitted to the paths of `seed`, seen through the map called `name`."""
    return fit(Mimicri(2, CUTOFF_HZ, FRAME_RATE, seed=seed, **options), MAPS[name](random_paths(seed)))


def align(paths: Tensor, target: Tensor) -> Tensor:
    """`paths` (..., d) shifted, scaled, rotated and perhaps reflected to lie nearest `target` (..., d)."""
    source = paths.flatten(0, -2).double()
    goal = target.flatten(0, -2).double()
    source = source - source.mean(0)
    left, singular, right = torch.linalg.svd(source.T @ goal)
    moved = source @ left @ right * singular.sum() / source.square().sum() + goal.mean(0)
    return moved.reshape(target.shape).to(target.dtype)


def signal_to_noise_db(r: float) -> float:
    """The paper's `r² / (1 − r²)`, in decibels."""
    return 10 * math.log10(r**2 / (1 - r**2))


def study(
    name: str, cells: Sequence[int | str], seeds: int, fresh: bool, fit: Fitter = Mimicri.fit, **options: Any
) -> tuple[list[dict[str, Any]], Recovery]:
    """A row of scores for each number of cells and each seed, and the last recovery.

    With `fresh`, models are scored on new paths; otherwise, as in the paper, on those they were fitted to.
    """
    check_known("map", [name], MAPS)
    if not cells or seeds < 1:
        raise InputError("a simulation needs at least one seed and one number of cells")
    rows = []
    first = options.pop("seed", 0)
    for count, seed in product(cells, range(first, first + seeds)):
        recovery = recover(fit_simulation(name, seed, fit, cells=count, **options), name, seed + fresh * 10_000)
        r = recovery.correlation()
        row = {"cells": count, "seed": seed, "r": r, "SNR (dB)": signal_to_noise_db(r)}
        if recovery.collapsed.any():
            row["r collapsed"] = recovery.correlation(recovery.collapsed)
        rows.append(row)
    return rows, recovery
