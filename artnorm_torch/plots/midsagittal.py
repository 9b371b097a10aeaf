"""Markers seen from the side."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from scipy.interpolate import CubicSpline
from torch import Tensor

POINTS_DRAWN = 1500  # a marker


def draw_mouth(axes: Axes, positions: Tensor, markers: Sequence[str], palate: Tensor | None = None) -> None:
    """Draw each marker's cloud of `positions` (T, P, 2), named at its median, and a `palate` (N, 2) if there is one."""
    positions = positions.detach().cpu()
    shown = positions[:: max(1, len(positions) // POINTS_DRAWN)]
    for index, (name, median) in enumerate(zip(markers, positions.nanmedian(0).values.tolist(), strict=True)):
        axes.plot(*shown[:, index].T, ".", markersize=2.5, markeredgewidth=0, alpha=0.35, color=f"C{index}")
        axes.annotate(name, median, ha="center", va="center", fontsize=8, fontweight="bold", parse_math=False)
    if palate is not None:
        axes.plot(*palate.detach().cpu().T, color="black", linewidth=1.5)
    axes.set(xlabel="forward (mm)", ylabel="up (mm)", aspect="equal")


def curve_through(points: Tensor) -> np.ndarray:
    """A smooth curve (N, 2) through those of `points` (P, 2) that are not missing, in their order."""
    known = points[points.isfinite().all(1)].numpy()
    if len(known) < 3:
        return known
    # Each step counts by the root of its length, which keeps the curve from looping where two points lie close.
    steps = np.sqrt(np.linalg.norm(np.diff(known, axis=0), axis=1)) + 1e-3
    places = np.append(0, steps.cumsum())
    return CubicSpline(places, known, bc_type="natural")(np.linspace(0, places[-1], 40))
