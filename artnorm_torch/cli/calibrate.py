"""`artnorm calibrate`: adapt the built-in tracker, or a saved one, to recordings that have tracks."""

from pathlib import Path
from typing import Any

import pandas as pd
from torch.utils.tensorboard import SummaryWriter

from artnorm_torch.cli.parts import choose_device
from artnorm_torch.cli.trackers import saved_or_built_in
from artnorm_torch.data.corpora.inputs import open_inputs
from artnorm_torch.data.files.tables import write_table
from artnorm_torch.evaluation.inversion.markers import closure_miss, score_markers
from artnorm_torch.inversion.calibration import Calibration, run_calibration
from artnorm_torch.plots.calibration import plot_scores, plot_tracks
from artnorm_torch.plots.figures import plot_text, save_figure
from artnorm_torch.storage import save
from artnorm_torch.training.board import log_settings, log_text

MODEL = "tracker.safetensors"
SPACE = "space.safetensors"
RESULTS = (MODEL, SPACE, "scores.csv", "scores.png", "tracks.png", "events.out.tfevents.*")
OPTIONS = ("supervised", "keep_range", "check")


def run(settings: dict[str, Any], folder: Path) -> None:
    corpus = open_inputs(settings, "speaker", cleans=True)
    if settings["speaker"] is not None and settings["data"]:
        corpus = corpus.select(speaker=settings["speaker"])
    device = choose_device(settings["device"])
    start = saved_or_built_in(settings["tracker"], settings["whisper"]).to(device)
    calibration = run_calibration(start, corpus, **{name: settings[name] for name in OPTIONS})
    tracker = calibration.tracker
    save(tracker, folder / MODEL)
    if calibration.space is not None:
        save(calibration.space, folder / SPACE)

    scores = score_markers(calibration.held_out, tracker.markers)
    table = pd.concat([scores, scores.mean().to_frame("mean").T]).rename_axis("marker").reset_index()
    write_table(table, folder / "scores.csv")
    report = table.to_string(index=False, float_format="{:.2f}".format)
    _show(calibration, scores, report, settings, folder)

    unseen = "speech" if calibration.space is None else "speakers"
    print(f"Cross-validated on held-out {unseen}; movement is the estimates' range over the measured one")
    print(report)
    miss = closure_miss(calibration.held_out, tracker.markers)
    if miss is not None:
        print(f"At their most closed, the estimated lips are within {abs(miss):.1f} mm of the measured ones")
    if calibration.space is not None:
        print(f"Positions are in the common space of {', '.join(corpus.speakers)}, saved as {folder / SPACE}")
    print(f"Use it with: artnorm track tracker={folder / MODEL} audio=...")


def _show(calibration: Calibration, scores: pd.DataFrame, report: str, settings: dict[str, Any], folder: Path) -> None:
    """Save the figures, and make them TensorBoard's first cards."""
    save_figure(plot_tracks(calibration), folder / "tracks.png")
    with SummaryWriter(str(folder)) as writer:
        save_figure(plot_tracks(calibration, most=4), None, writer, "1_example")
        save_figure(plot_scores(calibration, scores), folder / "scores.png", writer, "2_held_out_r")
        save_figure(plot_text(report), None, writer, "3_scores")
        log_text(writer, "scores", report)
        for step, r in enumerate(calibration.correlations.tolist()):
            writer.add_scalar("val/r_by_penalty", r, step)
        log_settings(writer, {name: settings[name] for name in ("tracker", *OPTIONS)} | {"ridge": calibration.penalty})
