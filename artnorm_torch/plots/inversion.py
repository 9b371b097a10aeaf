"""Figures of blind inversion."""

from collections import Counter

import numpy as np
import pandas as pd
import torch
from matplotlib import colormaps
from matplotlib.figure import Figure
from torch import Tensor

from artnorm_torch.data.corpus import Utterance
from artnorm_torch.data.labels import SILENCES
from artnorm_torch.data.track import Track
from artnorm_torch.evaluation.inversion.simulations import FRAME_RATE, Recovery
from artnorm_torch.inversion import Mimicri
from artnorm_torch.plots.figures import CARD_INCHES
from artnorm_torch.plots.scene import Scene
from artnorm_torch.plots.utterance import marker_rows, plot_rows

ROWS_SHOWN = 3
LABELS_SHOWN = 10
STRETCH_FRAMES = 60


def plot_paths(utterance: Utterance, paths: Track | Tensor, frame_rate: float) -> Figure:
    """An utterance's spectrogram over its `paths` (T, D) or, if those are a track, over it and the measured one."""
    if isinstance(paths, Track):
        scene = Scene.of(utterance, {"from audio, through the probe": paths}, "measured", None, None)
        return plot_rows(scene, marker_rows(scene, ROWS_SHOWN), CARD_INCHES[0], title=f"{scene.title}, held out")
    times = torch.arange(len(paths)) / frame_rate
    rows = {f"dimension {number}": {"": (times, path)} for number, path in enumerate(paths.T[:ROWS_SHOWN].cpu(), 1)}
    return plot_rows(Scene(utterance, {}, 0, len(paths) / frame_rate), rows, CARD_INCHES[0], unit="SD")


def plot_eigenvalues(model: Mimicri) -> Figure:
    figure = Figure((5, 3.5), layout="constrained")
    axes = figure.subplots()
    roughness = 1 - model.eigenvalues.cpu()
    axes.semilogy(range(1, len(roughness) + 1), roughness, "o")
    axes.axvline(model.dims + 0.5, color="0.6", linestyle="--", label="dimensions kept")
    axes.set(xlabel="dimension", ylabel="roughness (1 − eigenvalue)")
    axes.legend(frameon=False)
    return figure


def plot_map(paths: Tensor, labels: np.ndarray) -> Figure:
    """The continuity map: frames of `paths` (N, D) in two dimensions, which sounds lie where, and a second's path.

    With `labels` (N,) it shows the two dimensions in which the commonest of those differ most. "" is no label.
    """
    paths = torch.nn.functional.pad(paths.cpu(), (0, max(0, 2 - paths.shape[1])))
    common = [label for label, _ in Counter(labels).most_common() if label not in SILENCES][:LABELS_SHOWN]
    means = torch.stack([paths[labels == label].mean(0) for label in common]) if len(common) > 1 else None
    shown = [0, 1] if means is None else sorted(means.var(0).topk(2).indices.tolist())
    points = paths[:, shown]
    figure = Figure(CARD_INCHES, layout="constrained")
    axes = figure.subplots()
    axes.plot(*points.T, ".", color="0.6" if means is None else "0.85", markersize=3, markeredgewidth=0)
    if means is None:
        stretch = max(points.split(STRETCH_FRAMES), key=lambda own: float(own.diff(dim=0).norm(dim=1).sum()))
        axes.plot(
            *stretch.T, ".-", color="tab:orange", linewidth=1, markersize=4, label="the liveliest stretch, by frame"
        )
        axes.legend(frameon=False)
    for number, label in enumerate(common if means is not None else ()):
        color = colormaps["tab10"](number % 10)
        own = points[labels == label]
        axes.plot(*own.T, ".", color=color, markersize=4, markeredgewidth=0, alpha=0.5)
        box = {"boxstyle": "round,pad=0.15", "facecolor": "white", "edgecolor": color, "alpha": 0.9}
        x, y = own.median(0).values.tolist()
        axes.text(x, y, label, color=color, ha="center", va="center", bbox=box, parse_math=False)
    axes.set(xlabel=f"dimension {shown[0] + 1} (SD)", ylabel=f"dimension {shown[1] + 1} (SD)", title="Continuity map")
    return figure


def plot_simulation(recovery: Recovery, scores: pd.DataFrame) -> Figure:
    """The paper's figures: the points before and after the map, one path, and r against the number of cells."""
    figure = Figure((16, 3.4), layout="constrained")
    hidden, seen, recovered, path, curve = figure.subplots(1, 5)
    colours = recovery.true[..., 1].atan2(recovery.true[..., 0]).flatten()
    for axes, points, title in zip((hidden, seen, recovered), recovery, recovery._fields, strict=True):
        axes.scatter(*points.flatten(0, 1).numpy().T[[0, -1]], s=1, c=colours.numpy(), cmap="twilight")
        axes.set(title=f"{title} points", xlabel="first coordinate", ylabel="last coordinate")
        axes.locator_params(nbins=5)
    shown = int(recovery.collapsed.sum(1).argmax())
    times = torch.arange(recovery.true.shape[1]) / FRAME_RATE
    path.plot(times, recovery.true[shown, :, 0], color="0.2", label="true")
    path.plot(times, recovery.recovered[shown, :, 0], "--", color="tab:orange", label="recovered")
    path.set(title="one path", xlabel="time (s)", ylabel="first coordinate")
    path.legend()
    for column in scores.columns.intersection(["r", "r collapsed"]):
        curve.plot(scores["cells"].astype(str), scores[column], "o", alpha=0.5, label=column)
    curve.set(title="each seed", xlabel="cells", ylabel="correlation")
    curve.legend()
    return figure
