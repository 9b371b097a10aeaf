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
from artnorm_torch.plots.figures import save_figure
from artnorm_torch.plots.normalization import marker_table, plot_markers, plot_scores

HEADINGS = {"articulatory_improvement": "art. gain", "acoustic_improvement": "ac. gain", "least_movement": "least"}


def run(settings: dict[str, Any], folder: Path) -> None:
    protocol = {key: settings[key] for key in ("methods", "folds", "train", "test", "seconds", "shared_text")}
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
    print(f"{len(pairs)} ordered pairs, on unseen groups: mean ±95% interval\n{_table(summary)}")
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
    device = choose_device({"gpu": "cuda"}.get(trainer["accelerator"], trainer["accelerator"]))
    return choose_device(f"{device.type}:{devices[0]}") if isinstance(devices, list) else device


def _table(summary: pd.DataFrame) -> str:
    columns = {"method": summary["method"].tolist()}
    for score in (score for score in SCORES if score in summary and score != "speed_r"):
        shape = "{:.0%} ±{:.0%}" if score.endswith("improvement") else "{:.2f} ±{:.2f}"
        columns[HEADINGS.get(score, score)] = list(map(shape.format, summary[score], summary[f"{score}_ci"]))
    return pd.DataFrame(columns).to_string(index=False)
