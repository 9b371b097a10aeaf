"""Figures of a calibration's cross-validation."""

import pandas as pd
import torch
from matplotlib.figure import Figure

from artnorm_torch.inversion.calibration import Calibration
from artnorm_torch.inversion.regression import PENALTIES

SECONDS_SHOWN = 6


def plot_scores(calibration: Calibration, scores: pd.DataFrame) -> Figure:
    """Held-out r for each marker in `scores`, and its mean against the penalty."""
    figure = Figure((9, 3.4), layout="constrained")
    by_marker, by_penalty = figure.subplots(1, 2, width_ratios=[3, 2])
    places = torch.arange(len(scores)).numpy()
    by_marker.bar(places - 0.2, scores["r_x"], 0.4, label="x (forward)")
    by_marker.bar(places + 0.2, scores["r_y"], 0.4, label="y (up)")
    by_marker.set_xticks(places, scores.index, parse_math=False)
    by_marker.set(ylabel="held-out r", ylim=(min(0, *scores["r_x"], *scores["r_y"]), 1))
    by_marker.legend(frameon=False, ncols=2, loc="lower center", bbox_to_anchor=(0.5, 1))
    by_penalty.semilogx(PENALTIES, calibration.correlations.cpu(), "o-")
    by_penalty.axvline(calibration.penalty, color="0.6", linestyle="--", label="chosen")
    by_penalty.set(xlabel="ridge penalty", ylabel="held-out mean r")
    by_penalty.legend(frameon=False)
    return figure


def plot_tracks(calibration: Calibration) -> Figure:
    """Estimated against measured positions, in the held-out utterance of median length."""
    markers = calibration.tracker.markers
    example = sorted(calibration.held_out, key=lambda own: len(own.inputs))[len(calibration.held_out) // 2]
    estimated, measured = (side[: round(SECONDS_SHOWN * calibration.rate)].cpu() for side in example)
    times = torch.arange(len(measured)) / calibration.rate
    figure = Figure((10, 1 + 1.3 * len(markers)), layout="constrained")
    grid = figure.subplots(len(markers), 2, sharex=True, squeeze=False)
    for column, axes in enumerate(grid.flat):
        axes.plot(times, measured[:, column], color="0.2", label="measured")
        axes.plot(times, estimated[:, column], color="tab:orange", label="estimated from audio")
        axes.set_ylabel(f"{markers[column // 2]} {'xy'[column % 2]} (mm)", parse_math=False)
    for axes in grid[-1]:
        axes.set_xlabel("time (s)")
    figure.legend(handles=grid[0, 0].lines, loc="outside lower center", ncols=2, frameon=False)
    figure.suptitle("An utterance that this estimate was not fitted on")
    return figure
