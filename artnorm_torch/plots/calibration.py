"""Figures of a calibration's cross-validation."""

import pandas as pd
import torch
from matplotlib.figure import Figure

from artnorm_torch.data.track import Track
from artnorm_torch.inversion.calibration import Calibration
from artnorm_torch.inversion.regression import PENALTIES
from artnorm_torch.plots.figures import CARD_INCHES
from artnorm_torch.plots.scene import Scene
from artnorm_torch.plots.utterance import marker_rows, plot_rows


def plot_scores(calibration: Calibration, scores: pd.DataFrame) -> Figure:
    """Held-out r for each marker in `scores`, and its mean against the penalty."""
    figure = Figure(CARD_INCHES, layout="constrained")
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


def plot_tracks(calibration: Calibration, most: int | None = None) -> Figure:
    """Estimated against measured positions in one held-out utterance: all coordinates, or the `most` that move most."""
    markers = calibration.tracker.markers
    example = sorted(calibration.held_out, key=lambda own: len(own.inputs))[len(calibration.held_out) // 2]
    estimated, measured = (Track(side.cpu().unflatten(1, (-1, 2)), markers, calibration.rate) for side in example)
    scene = Scene.of(measured, {"estimated from audio": estimated}, "measured", None, None)
    return plot_rows(
        scene, marker_rows(scene, most), 10 if most is None else CARD_INCHES[0], title="A held-out utterance"
    )
