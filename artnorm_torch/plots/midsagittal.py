"""Markers seen from the side."""

from collections.abc import Sequence

from matplotlib.axes import Axes
from torch import Tensor

POINTS_DRAWN = 1500  # a marker


def draw_mouth(
    axes: Axes,
    positions: Tensor,
    markers: Sequence[str],
    palate: Tensor | None = None,
    color: str | None = None,
    label: str | None = None,
) -> None:
    """Draw each marker's cloud of `positions` (T, P, 2), named at its median, and a `palate` (N, 2) if there is one.

    Every marker has its own colour unless `color` is given. `label` names the whole for a legend.
    """
    positions = positions.detach().cpu()
    shown = positions[:: max(1, len(positions) // POINTS_DRAWN)]
    for index, (name, median) in enumerate(zip(markers, positions.nanmedian(0).values.tolist(), strict=True)):
        axes.plot(*shown[:, index].T, ".", markersize=2.5, markeredgewidth=0, alpha=0.35, color=color or f"C{index}")
        axes.annotate(name, median, ha="center", va="center", fontsize=8, fontweight="bold", parse_math=False)
    if palate is not None:
        axes.plot(*palate.detach().cpu().T, color=color or "black", linewidth=1.5)
    if label is not None:
        axes.plot([], [], "o", color=color, label=label.replace("$", r"\$"))
    axes.set(xlabel="forward (mm)", ylabel="up (mm)", aspect="equal")
