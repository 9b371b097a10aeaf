"""What a fitted map does to each marker, measured in the same way for any transform."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor

from artnorm_torch.functional.metrics import variance
from artnorm_torch.functional.procrustes import turn
from artnorm_torch.functional.slopes import slopes

MEASURES = ("angle_degrees", "gain_x", "gain_y", "from_others")
FRAMES_MEASURED = 2000
STEP_MM = 0.5
NOTABLE_SHARE = 0.005


def measure_map(transform: Callable[[Tensor], Tensor], positions: Tensor, markers: Sequence[str]) -> dict[str, Any]:
    """Each marker's `MEASURES` under `transform`, near whole `positions` (N, P, 2), and their median angle.

    The gains are the factors on a marker's own forward and upward movement, once it is turned by its angle.
    `from_others` is the share of the output marker's variance that comes from the movement of the other markers.
    """
    positions = positions[:: len(positions) // FRAMES_MEASURED + 1]
    count = len(markers)
    matrix = slopes(transform, positions.mean(0), STEP_MM).view(count, 2, count, 2)
    own = matrix.diagonal(dim1=0, dim2=2).movedim(-1, 0)  # (P, input axis, output axis)
    angles = torch.atan2(own[:, 0, 1] - own[:, 1, 0], own[:, 0, 0] + own[:, 1, 1])
    gains = turn(own.mT, torch.stack([angles.cos(), angles.sin()])[..., None]).diagonal(dim1=1, dim2=2)
    shares = _shares_from_others(transform, positions)
    table = torch.column_stack([angles.rad2deg(), gains, shares]).double().round(decimals=3) + 0.0  # which drops a -0
    return {
        "angle_degrees": table[:, 0].median().item(),
        "markers": {
            name: dict(zip(MEASURES, row, strict=True)) for name, row in zip(markers, table.tolist(), strict=True)
        },
    }


def report_rows(speaker: str, summary: dict[str, Any]) -> list[dict[str, Any]]:
    """A row for each marker of a normalizer with this `summary`. One saved in format 1 has none."""
    return [
        {"speaker": speaker, "marker": marker, **measures} for marker, measures in summary.get("markers", {}).items()
    ]


def report_text(title: str, summary: dict[str, Any]) -> str:
    """A normalizer's `summary`, for people to read."""
    lines = [title]
    if "pairing" in summary:
        lines.append(f"  pairing: {summary['pairing']}")
    for side in (side for side in ("source", "target") if side in summary):
        counts = (f"{count} {name.replace('_', ' ')}" for name, count in summary[side].items())
        lines.append(f"  {side}: {', '.join(counts)}")
    if "validation" in summary:
        lines.append(
            "  validation: best at step {best_step}, with a loss of {loss:.4g}".format(**summary["validation"])
        )
    if "holds" in summary:
        lines.append(f"  holds: {summary['holds']}")
    if "markers" in summary:
        lines += _marker_lines(summary)
    return "\n".join(lines)


def _marker_lines(summary: dict[str, Any]) -> list[str]:
    markers = summary["markers"]
    width = max(len("marker"), *map(len, markers))
    row = "  {angle_degrees:5.1f}°  {gain_x:6.2f}  {gain_y:6.2f}  {from_others:18.0%}"
    lines = [f"  {'marker':<{width}}   angle  gain x  gain y  from other markers"]
    lines += [f"  {name:<{width}}{row.format(**measures)}" for name, measures in markers.items()]
    if any(measures["from_others"] > NOTABLE_SHARE for measures in markers.values()):
        lines.append("  Movement from other markers is predicted, not measured: do not use this map for measurement.")
    return lines


def _shares_from_others(transform: Callable[[Tensor], Tensor], positions: Tensor) -> Tensor:
    """For each marker (P,), the share of its output's variance that goes when the other markers are held still."""
    output = transform(positions)
    moves = torch.eye(positions.shape[1], dtype=torch.bool, device=positions.device)[..., None]
    alone = [transform(torch.where(one, positions, positions.mean(0)))[:, index] for index, one in enumerate(moves)]
    own = torch.stack(alone, 1)
    borrowed = variance(output - own).sum(-1)
    return borrowed / (borrowed + variance(own).sum(-1) + 1e-6)
