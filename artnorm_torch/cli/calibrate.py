"""`artnorm calibrate`: adapt the built-in tracker, or a saved one, to recordings that have tracks."""

from pathlib import Path
from typing import Any

import pandas as pd
from matplotlib.figure import Figure
from torch.utils.tensorboard import SummaryWriter

from artnorm_torch.cli.trackers import open_tracker
from artnorm_torch.data.corpora.inputs import open_inputs
from artnorm_torch.data.files.tables import write_table
from artnorm_torch.evaluation.inversion.markers import closure_miss, score_markers
from artnorm_torch.inversion import ArticulatoryFrontend, MarkerTracker
from artnorm_torch.inversion.calibration import Calibration, run_calibration
from artnorm_torch.plots.calibration import plot_scores, plot_tracks
from artnorm_torch.plots.figures import save_figure
from artnorm_torch.storage import save
from artnorm_torch.training.board import log_settings

MODEL = "tracker.safetensors"
SPACE = "space.safetensors"
RESULTS = (MODEL, SPACE, "scores.csv", "scores.png", "tracks.png", "events.out.tfevents.*")
OPTIONS = ("supervised", "keep_range", "check")


def run(settings: dict[str, Any], folder: Path) -> None:
    corpus = open_inputs(settings, "speaker", cleans=True)
    if settings["speaker"] is not None and settings["data"]:
        corpus = corpus.select(speaker=settings["speaker"])
    start = open_tracker(settings, MarkerTracker | ArticulatoryFrontend)
    calibration = run_calibration(start, corpus, **{name: settings[name] for name in OPTIONS})
    tracker = calibration.tracker
    save(tracker, folder / MODEL)
    if calibration.space is not None:
        save(calibration.space, folder / SPACE)

    scores = score_markers(calibration.held_out, tracker.markers)
    figures = {"scores": plot_scores(calibration, scores), "tracks": plot_tracks(calibration)}
    for name, figure in figures.items():
        save_figure(figure, folder / f"{name}.png")
    _log(calibration, scores, figures, settings, folder)
    table = pd.concat([scores, scores.mean().to_frame("mean").T]).rename_axis("marker").reset_index()
    write_table(table, folder / "scores.csv")

    unseen = "speech" if calibration.space is None else "speakers"
    print(f"Cross-validated on held-out {unseen}; movement is the estimates' range over the measured one")
    print(table.to_string(index=False, float_format="{:.2f}".format))
    miss = closure_miss(calibration.held_out, tracker.markers)
    if miss is not None:
        print(f"At their most closed, the estimated lips are within {abs(miss):.1f} mm of the measured ones")
    if calibration.space is not None:
        print(f"Positions are in the common space of {', '.join(corpus.speakers)}, saved as {folder / SPACE}")
    print(f"Use it with: artnorm track tracker={folder / MODEL} audio=...")


def _log(
    calibration: Calibration, scores: pd.DataFrame, figures: dict[str, Figure], settings: dict[str, Any], folder: Path
) -> None:
    """TensorBoard sorts its cards by name, so the figures and the curve come before each marker's scores."""
    with SummaryWriter(str(folder)) as writer:
        for name, figure in figures.items():
            writer.add_figure(f"held_out/{name}", figure, close=False)
        for step, r in enumerate(calibration.correlations.tolist()):
            writer.add_scalar("held_out/r_by_penalty", r, step)
        for name in ("r", "rmse_mm", "movement"):
            writer.add_scalar(f"mean/{name}", scores[name].mean())
            for marker, score in scores[name].items():
                writer.add_scalar(f"{name}/{marker}", score)
        log_settings(writer, {name: settings[name] for name in ("tracker", *OPTIONS)} | {"ridge": calibration.penalty})
