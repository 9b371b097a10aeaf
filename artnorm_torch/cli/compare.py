"""`artnorm compare`: score every method on every ordered pair of speakers."""

import math
from pathlib import Path
from typing import Any

import pandas as pd
import torch

from artnorm_torch.cli.parts import choose_device
from artnorm_torch.data.corpora.loading import load_corpus
from artnorm_torch.data.files.tables import write_table
from artnorm_torch.errors import InputError
from artnorm_torch.evaluation.comparison import compare
from artnorm_torch.evaluation.inspection import describe_pairing
from artnorm_torch.evaluation.normalization.statistics import SCORES, sex_anova, summarize, tukey
from artnorm_torch.plots.comparison import marker_table, plot_markers, plot_scores
from artnorm_torch.plots.figures import save_figure

RESULTS = ("results.csv", "summary.csv", "tukey.csv", "anova.csv", "scores.png", "markers.png")
# The scores that are printed, in two tables: each one's heading, and how its mean and interval are written.
MILLIMETRES = "{:.2f} ±{:.2f}"
PERCENT = "{:.0%} ±{:.0%}"
FAITHFULNESS = {
    "marker_mm": ("mm a marker", MILLIMETRES),
    "error_mm": ("error_mm", MILLIMETRES),
    "movement": ("movement", "{:.2f} ±{:.2f}"),
    "from_others": ("made up", "{:.0%}"),
    "closure_mm": ("closure mm", "{:.1f}"),
    "above_palate": ("through palate", "{:.1%}"),
}
PAPERS_SCORES = {
    "judge": ("judge", "{:.2f} ±{:.2f}"),
    "least_movement": ("least movement", "{:.2f} ±{:.2f}"),
    "articulatory_improvement": ("art. gain", PERCENT),
    "acoustic_improvement": ("ac. gain", PERCENT),
}
LEGEND = """\
mm a marker: a marker's mean distance from the target's. error_mm: the distance over all markers at once.
movement: the share of the target's range that is kept; shrinking it lowers both errors for free.
made up: the share of a marker's movement that is predicted from other markers, not measured. A method with
any, such as joint, suits conversion and features, but gives false effects in a study of articulation.
closure mm: how far lip closure is from the target's. through palate: frames with the tongue over 1 mm above it."""


def run(settings: dict[str, Any], folder: Path) -> None:
    protocol = {key: settings[key] for key in ("methods", "folds", "train", "test", "seconds", "shared_text", "check")}
    corpus = load_corpus(**settings["data"])
    for line in describe_pairing(corpus):
        print(line)
    trainer = settings["trainer"]
    options = settings["options"] | {"steps": min(settings["options"]["steps"], trainer["max_steps"] or math.inf)}
    results = compare(corpus, progress=trainer["enable_progress_bar"], device=_device(trainer), **protocol, **options)
    results = results.assign(acoustic_weight=settings["options"]["acoustic_weight"], seconds=settings["seconds"])
    summary = summarize(results)
    differences = tukey(results)
    anova = sex_anova(results)
    for name, table in {"results": results, "summary": summary, "tukey": differences, "anova": anova}.items():
        if table is not None:
            write_table(table, folder / f"{name}.csv")
    save_figure(plot_scores(results), folder / "scores.png")
    save_figure(plot_markers(results), folder / "markers.png")

    pairs = results.drop_duplicates(["source", "target"])
    print(f"{len(pairs)} ordered pairs, on unseen groups: mean ±95% interval\n{_table(summary, FAITHFULNESS)}")
    print(f"\n{LEGEND}\n\n{_table(summary, PAPERS_SCORES)}")
    for score in ("movement", "speed_r"):
        table = marker_table(results, score).dropna(how="all").rename_axis(None)
        print(f"\nEach marker's {SCORES[score]}\n{table.to_string(float_format='{:.2f}'.format, na_rep='-')}")
    print(f"\nTraining frames were paired by {'; '.join(pairs['pairing'].unique())}.")
    left_out = pairs.groupby("source")[["source_missing_samples", "source_mistracked_samples"]].max().sum()
    print("Left out of the scores: {} missing and {} mistracked samples.".format(*left_out))
    print(f"Tukey's HSD: {(differences['p'] < 0.05).sum()} of {len(differences)} differences have p < 0.05.")
    if anova is None:
        print("No ANOVA by sex: it needs two speakers or more of each.")
    else:
        print(f"ANOVA by source and target sex: {(anova['p'] < 0.05).sum()} of {len(anova)} effects have p < 0.05.")
    print(f"Wrote {folder}")


def _device(trainer: dict[str, Any]) -> torch.device:
    """The one device that a trainer with these settings would take."""
    devices = trainer["devices"]
    if devices not in (1, "auto") and not (isinstance(devices, list) and len(devices) == 1):
        raise InputError("a comparison runs on one device: give trainer.devices=1")
    device = choose_device(trainer["accelerator"])
    return choose_device(f"{device.type}:{devices[0]}") if isinstance(devices, list) else device


def _table(summary: pd.DataFrame, scores: dict[str, tuple[str, str]]) -> str:
    columns = {"method": summary["method"].tolist()}
    for score, (heading, shape) in scores.items():
        if score in summary:
            columns[heading] = list(map(shape.format, summary[score], summary[f"{score}_ci"]))
    return pd.DataFrame(columns).to_string(index=False)
