"""Figures of normalizers and of their comparison."""

from collections.abc import Mapping, Sequence

import pandas as pd
import torch
from matplotlib.figure import Figure

from artnorm_torch.data.corpus import Speaker
from artnorm_torch.evaluation.normalization.statistics import SCORES, summarize
from artnorm_torch.functional.devices import device_of
from artnorm_torch.normalization.fitting import Fit
from artnorm_torch.normalization.normalizer import Normalizer
from artnorm_torch.normalization.pairing import SpeakerPair
from artnorm_torch.plots.midsagittal import draw_mouth


@torch.no_grad()
def plot_normalizer(
    normalizer: Normalizer, pair: SpeakerPair, speakers: Mapping[str, Speaker], stacked: bool = False
) -> Figure:
    """The source, the target, and the output over the target, at one scale: side by side, or `stacked`."""
    figure = Figure((4.6, 9) if stacked else (12, 3.4), layout="constrained")
    first, second, third = figure.subplots(*((3, 1) if stacked else (1, 3)))
    palates = {name: speaker.palate for name, speaker in speakers.items()}
    source = pair.source
    target = pair.target
    output = normalizer(source.positions.to(device_of(normalizer)))
    draw_mouth(first, source.positions, source.markers, palates.get(source.speaker), "C0")
    draw_mouth(second, target.positions, target.markers, palates.get(target.speaker), "C1")
    draw_mouth(third, target.positions, [""] * len(target.markers), palates.get(target.speaker), "C1", "target")
    draw_mouth(third, output, source.markers, color="C0", label="output")
    third.legend(loc="lower left")
    titles = f"source: {source.speaker}", f"target: {target.speaker}", f"output of {normalizer.method}"
    width, height = (max(getattr(axes.viewLim, side) for axes in figure.axes) for side in ("width", "height"))
    for axes, title in zip(figure.axes, titles, strict=True):
        x, y = (second if axes is third else axes).viewLim.get_points().mean(0)
        axes.set(xlim=(x - width / 2, x + width / 2), ylim=(y - height / 2, y + height / 2))
        axes.set_title(title, parse_math=False)
    return figure


@torch.no_grad()
def plot_space(fits: Sequence[Fit]) -> Figure:
    """Every speaker as recorded, and in the common space."""
    figure = Figure((12, 4.5), layout="constrained")
    before, after = figure.subplots(1, 2)
    for number, fit in enumerate(fits):
        frames = fit.pair.source
        color = f"C{number}"
        names = [""] * len(frames.markers) if number else frames.markers
        output = fit.normalizer(frames.positions.to(device_of(fit)))
        draw_mouth(before, frames.positions, names, color=color, label=frames.speaker)
        draw_mouth(after, output, names, color=color)
    before.set_title("as recorded")
    after.set_title(f"common space, by {fits[0].normalizer.method}")
    figure.legend(loc="outside right center", ncols=1 + len(fits) // 16)
    return figure


def plot_scores(results: pd.DataFrame) -> Figure:
    """Each score by method: every pair as a dot, and the mean with its 95% interval."""
    summary = summarize(results).set_index("method")
    scores = [score for score in SCORES if score in summary and score != "least_movement"]
    figure = Figure((12, 3.2 * ((len(scores) + 2) // 3)), layout="constrained")
    for number, score in enumerate(scores, 1):
        axes = figure.add_subplot((len(scores) + 2) // 3, 3, number)
        axes.plot(results[score], results["method"], ".", color="0.7")
        axes.errorbar(summary[score], summary.index, xerr=summary[f"{score}_ci"], fmt="o", capsize=3)
        axes.set(xlabel=SCORES[score], ylim=(len(summary) - 0.5, -0.5))
        axes.grid(axis="x", alpha=0.3)
    return figure


def plot_markers(results: pd.DataFrame) -> Figure:
    """Each marker's movement and speed correlation, by method."""
    figure = Figure((12, 3.6), layout="constrained")
    for axes, score in zip(figure.subplots(1, 2), ("movement", "speed_r"), strict=True):
        table = marker_table(results, score)
        axes.imshow(table, vmin=0, vmax=1.6, cmap="Greens", aspect="auto", alpha=0.6)
        axes.set_xticks(range(table.shape[1]), table.columns, parse_math=False)
        axes.set_yticks(range(len(table)), table.index)
        axes.set_title(SCORES[score])
        for row, values in enumerate(table.to_numpy()):
            for column, value in enumerate(values):
                axes.text(column, row, "" if pd.isna(value) else f"{value:.2f}", ha="center", va="center")
    return figure


def marker_table(results: pd.DataFrame, score: str) -> pd.DataFrame:
    """The mean `score` ("movement" or "speed_r") with a row for each method and a column for each marker."""
    columns = {name: name.removeprefix(f"{score}_") for name in results if name.startswith(f"{score}_")}
    return results.groupby("method", sort=False)[list(columns)].mean().rename(columns=columns)


def plot_tradeoff(results: pd.DataFrame) -> Figure:
    """Error against the judge: the front that `joint` traces over `acoustic_weight`, and the other methods."""
    figure = Figure((11, 4.5), layout="constrained")
    (whole, close) = figure.subplots(1, 2)
    scores = ["error_mm", "judge", "movement"]
    joint = results["method"] == "joint"
    front = results[joint].groupby("acoustic_weight")[scores].mean()
    for axes, title in ((whole, "all methods"), (close, "joint, by acoustic weight")):
        axes.plot(front["error_mm"], front["judge"], "o-", label=f"joint (movement {front['movement'].mean():.2f})")
        axes.set(xlabel=SCORES["error_mm"], ylabel=SCORES["judge"], title=title)
        axes.margins(0.1)
    for weight, row in front.iterrows():
        close.annotate(f"{weight:g}", (row["error_mm"], row["judge"]), (6, 4), textcoords="offset points")
    for method, row in results[~joint].groupby("method", sort=False)[scores].mean().iterrows():
        whole.plot(row["error_mm"], row["judge"], "s", label=f"{method} (movement {row['movement']:.2f})")
    whole.legend()
    return figure


def plot_learning_curves(results: pd.DataFrame) -> Figure:
    """Error and movement against the seconds of training speech."""
    figure = Figure((11, 4), layout="constrained")
    for axes, score in zip(figure.subplots(1, 2), ("error_mm", "movement"), strict=True):
        for method, rows in results.groupby("method", sort=False):
            curve = rows.groupby("seconds", dropna=False)[["training_seconds", score]].mean()
            axes.plot(curve["training_seconds"], curve[score], "o-", label=method)
        axes.set(xlabel="training speech a speaker (s)", ylabel=SCORES[score], xscale="log")
        axes.xaxis.set_major_formatter("{x:g}")
        axes.grid(alpha=0.3, which="both")
    figure.axes[1].legend(loc="center left")
    return figure
