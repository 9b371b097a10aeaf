"""Figures of a student, and of the recognizers that it is tested in."""

import pandas as pd
import torch
from matplotlib.figure import Figure
from torch import Tensor

from artnorm_torch.functional.metrics import correlation
from artnorm_torch.plots.figures import CARD_INCHES

DIMS_SHOWN = 3
DECIBELS_SHOWN = 55
ERROR_TICKS = (1, 2, 3, 5, 7, 10, 15, 20, 30, 50, 100)


def plot_example(
    spectra: Tensor, centres: Tensor, teacher: Tensor, student: Tensor, frame_rate: float, title: str
) -> Figure:
    """The mel `spectra` (N, mels) that a student hears, over the first dimensions of two paths (T, dims).

    Args:
        centres: of the bands, in Hz.
    """
    shown = min(DIMS_SHOWN, teacher.shape[1])
    figure = Figure(CARD_INCHES, layout="constrained")
    picture, *rows = figure.subplots(1 + shown, sharex=True, height_ratios=[1.8] + [1] * shown)
    decibels = 10 * (spectra / spectra.max().clamp(min=1e-20) + 1e-10).log10()
    extent = (0, len(teacher) / frame_rate, -0.5, len(centres) - 0.5)
    picture.imshow(
        decibels.T.numpy(), "Greys", aspect="auto", origin="lower", extent=extent, vmin=-DECIBELS_SHOWN, vmax=0
    )
    ticks = [hertz for hertz in (250, 1000, 4000) if hertz < centres[-1]]
    picture.set_yticks([int((centres - hertz).abs().argmin()) for hertz in ticks], map(str, ticks))
    picture.set_ylabel("Hz")
    times = torch.arange(len(teacher)) / frame_rate
    for dim, axes in enumerate(rows):
        axes.plot(times, teacher[:, dim], color="0.2", label="teacher, from the clean speech")
        axes.plot(times, student[:, dim], color="tab:orange", label="student, from the corrupted speech")
        axes.set_ylabel(f"dim. {dim + 1}")
    rows[-1].set_xlabel("time (s)")
    figure.legend(handles=rows[0].lines, loc="outside lower center", ncols=2, frameon=False)
    r = correlation(student, teacher).nanmean()
    figure.suptitle(f"{title}, corrupted: r = {r:.2f} over all {teacher.shape[1]} dimensions")
    return figure


def plot_curves(curves: pd.DataFrame) -> Figure:
    """Each recognizer's validation `error` by `step`: a panel for each `share` of the transcripts, a colour a `row`."""
    shares = curves["share"].unique()
    colours = {row: f"C{index}" for index, row in enumerate(curves["row"].unique())}
    figure = Figure((2 + 4.5 * len(shares), 4.5), layout="constrained")
    lines = {}
    for share, axes in zip(shares, figure.subplots(1, len(shares), sharey=True, squeeze=False)[0], strict=True):
        for (row, _), curve in curves[curves["share"] == share].groupby(["row", "seed"], sort=False):
            lines[row] = axes.plot(curve["step"], curve["error"], color=colours[row], linewidth=1)[0]
        axes.set(title=f"{100 * share:g}% of the transcripts", xlabel="step", yscale="log")
        axes.set_yticks(ERROR_TICKS, map(str, ERROR_TICKS))
        axes.minorticks_off()
        axes.set_ylim(0.9 * max(curves["error"].min(), 1), 1.1 * max(curves["error"].max(), 1))
    figure.supylabel("phone errors on held-out speakers (%)", fontsize="medium")
    figure.legend(lines.values(), lines, loc="outside right upper", frameon=False)
    return figure
