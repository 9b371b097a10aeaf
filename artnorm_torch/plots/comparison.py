"""Figures of a comparison of methods."""

import pandas as pd
from matplotlib.figure import Figure

from artnorm_torch.evaluation.normalization.statistics import SCORES, summarize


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
