"""An inspection as text, tables and a plot."""

import math
from collections.abc import Mapping
from pathlib import Path

import pandas as pd
from matplotlib.figure import Figure

from artnorm_torch.checks.speech import Problem
from artnorm_torch.data.files.tables import write_table
from artnorm_torch.evaluation.inspection import Inspection, Mouth
from artnorm_torch.plots.figures import save_figure
from artnorm_torch.plots.midsagittal import draw_mouth

PROBLEMS_SHOWN = 12  # of each kind
SPEAKERS_IN_MATRIX = 12
MOUTHS_A_PAGE = 24


def summary(found: Inspection) -> str:
    """The speakers, the markers of a lone speaker or the items that several share, and the problems."""
    speakers = pd.DataFrame(found.speakers)
    parts = [_text(speakers.loc[:, (speakers != "").any()])]
    if len(speakers) == 1:
        parts.append(_text(pd.DataFrame(found.markers).drop(columns="speaker")))
    else:
        mouths = list(found.mouths.values())
        shared = found.shared_items()
        common = [name for name in mouths[0].markers if all(name in mouth.markers for mouth in mouths)]
        parts.append(f"Markers that every speaker has: {' '.join(common) or 'none'}")
        if len(speakers) <= SPEAKERS_IN_MATRIX:
            parts.append(f"Shared items:\n{shared.to_string()}")
        else:
            parts.append(f"Shared items: any two speakers have at least {shared.min(axis=None)}")

    lines = [f"Problems: {len(found.problems) or 'none found'}"]
    for kind in dict.fromkeys(problem.kind for problem in found.problems):
        problems = [problem for problem in found.problems if problem.kind == kind]
        lines += [f"  {speaker}: {kind}: {detail}" for speaker, _, detail in problems[:PROBLEMS_SHOWN]]
        if len(problems) > PROBLEMS_SHOWN:
            lines.append(f"  {kind}: {len(problems) - PROBLEMS_SHOWN} more in problems.csv")
    return "\n\n".join([*parts, "\n".join(lines)])


def write_report(found: Inspection, folder: Path) -> None:
    """Five tables, and midsagittal.png (then midsagittal_2.png, … for many speakers)."""
    tables = {
        "speakers": pd.DataFrame(found.speakers),
        "markers": pd.DataFrame(found.markers),
        "utterances": pd.DataFrame(found.utterances),
        "problems": pd.DataFrame(found.problems, columns=Problem._fields),
        "shared_items": found.shared_items().reset_index(names=""),
    }
    for name, table in tables.items():
        write_table(table.round(4), folder / f"{name}.csv")
    mouths = list(found.mouths.items())
    for page, first in enumerate(range(0, len(mouths), MOUTHS_A_PAGE), 1):
        figure = plot_mouths(dict(mouths[first : first + MOUTHS_A_PAGE]))
        save_figure(figure, folder / f"midsagittal{f'_{page}' if page > 1 else ''}.png")


def plot_mouths(mouths: Mapping[str, Mouth]) -> Figure:
    """A panel for each speaker, all at one scale, each centred on its own data."""
    columns = min(len(mouths), 4 if len(mouths) > 6 else 3)
    rows = math.ceil(len(mouths) / columns)
    size = 6 if len(mouths) == 1 else 4
    figure = Figure((size * columns, 0.8 * size * rows), layout="constrained")
    for index, (speaker, mouth) in enumerate(mouths.items(), 1):
        axes = figure.add_subplot(rows, columns, index)
        draw_mouth(axes, mouth.positions, mouth.markers, mouth.palate)
        axes.set_title(speaker, parse_math=False)
    boxes = [axes.dataLim for axes in figure.axes]
    half = 0.55 * max(10, *(max(box.width, box.height / 0.75) for box in boxes if math.isfinite(box.width)))
    for axes, box in zip(figure.axes, boxes, strict=True):
        if math.isfinite(box.width):
            forward, up = box.get_points().mean(0)
            axes.set(xlim=(forward - half, forward + half), ylim=(up - 0.75 * half, up + 0.75 * half))
    return figure


def _text(table: pd.DataFrame) -> str:
    return table.to_string(index=False, float_format="{:.1f}".format)
