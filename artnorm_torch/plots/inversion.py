"""Figures of blind inversion."""

import pandas as pd
import torch
from matplotlib.collections import EllipseCollection
from matplotlib.figure import Figure
from torch import Tensor

from artnorm_torch.evaluation.inversion.probe import Probed, mean_correlation
from artnorm_torch.evaluation.inversion.simulations import FRAME_RATE, Recovery
from artnorm_torch.inversion import Mimicri
from artnorm_torch.inversion.calibration import Example


def plot_paths(probed: Probed, frame_rate: float, title: str, seconds: float = 6.0) -> Figure:
    """Recovered against measured movement of each marker, in the first test utterance."""
    example = next(example for example in probed.examples if len(example.inputs))
    recovered, measured = (side[: round(seconds * frame_rate)].cpu() for side in example)
    times = torch.arange(len(measured)) / frame_rate
    figure = Figure((10, 1 + 1.3 * len(probed.markers)), layout="constrained")
    grid = figure.subplots(len(probed.markers), 2, sharex=True, squeeze=False)
    for column, axes in enumerate(grid.flat):
        axes.plot(times, measured[:, column], color="0.2", label="measured")
        axes.plot(times, recovered[:, column], color="tab:orange", label="recovered from audio")
        axes.set_ylabel(f"{probed.markers[column // 2]} {'xy'[column % 2]} (mm)", parse_math=False)
    for axes in grid[-1]:
        axes.set_xlabel("time (s)")
    figure.legend(handles=grid[0, 0].lines, loc="outside lower center", ncols=2, frameon=False)
    r = mean_correlation([Example(recovered, measured)])
    figure.suptitle(f"{title}: an unseen sentence, about its mean (r = {r:.2f})", parse_math=False)
    return figure


def plot_eigenvalues(model: Mimicri) -> Figure:
    figure = Figure((5, 3.5), layout="constrained")
    axes = figure.subplots()
    roughness = 1 - model.eigenvalues.cpu()
    axes.semilogy(range(1, len(roughness) + 1), roughness, "o")
    axes.axvline(model.dims + 0.5, color="0.6", linestyle="--", label="dimensions kept")
    axes.set(xlabel="dimension", ylabel="roughness (1 − eigenvalue)")
    axes.legend(frameon=False)
    return figure


def plot_map(centres: Tensor, variances: Tensor, means: Tensor) -> Figure:
    """The first two dimensions of the cells' Gaussians, `centres` (K, d) and `variances` (K,), over `means` (N, d)."""
    centres, means = (torch.nn.functional.pad(points.cpu(), (0, 1))[:, :2] for points in (centres, means))
    figure = Figure((5, 5), layout="constrained")
    axes = figure.subplots()
    widths = 2 * variances.sqrt().cpu()
    axes.plot(*means[:4000].T, ".", color="0.75", markersize=1, zorder=0)
    style = {"facecolors": "none", "edgecolors": "tab:blue", "alpha": 0.15, "offset_transform": axes.transData}
    axes.add_collection(EllipseCollection(widths, widths, 0, units="xy", offsets=centres, **style))
    axes.plot(*centres.T, ".", color="tab:blue", markersize=3)
    axes.set(xlabel="dimension 1 (SD)", ylabel="dimension 2 (SD)", aspect="equal", title="Frames, and cells to 1 SD")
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
