"""`artnorm normalize`: fit a map from one speaker to another, or from all speakers into one space."""

import json
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd
from torch import nn

from artnorm_torch.cli.parts import TRAINING_RESULTS, build_training, factory
from artnorm_torch.data.corpora.loading import load_corpus
from artnorm_torch.data.corpus import Corpus
from artnorm_torch.data.files.disk import writing
from artnorm_torch.data.files.tables import write_table
from artnorm_torch.errors import InputError
from artnorm_torch.evaluation.inspection import describe_pairing
from artnorm_torch.normalization.fitting import Fit, prepare_normalizer
from artnorm_torch.normalization.methods import METHODS, Method, find_method
from artnorm_torch.normalization.report import report_rows
from artnorm_torch.normalization.space import SpeakerSpace, prepare_speaker_space
from artnorm_torch.plots.figures import plot_text, save_figure
from artnorm_torch.plots.normalization import plot_before_and_after, plot_example
from artnorm_torch.storage import load, save
from artnorm_torch.training.board import log_text
from artnorm_torch.training.normalization import train_normalizers

MODEL = "normalizer.safetensors"
RESULTS = (MODEL, "midsagittal.png", "summary.json", "report.csv", *TRAINING_RESULTS)
SPEAKERS_ON_CARDS = 8
PARTS = ("transform", "objective", "optimizer")


def run(settings: dict[str, Any], folder: Path) -> None:
    given = {key for key in ("source", "target", "extend") if settings[key] is not None}
    if given not in (set(), {"source", "target"}, {"source", "extend"}):
        raise InputError("give source= and target= for a pair, source= and extend= for a newcomer, or none for a space")
    options = settings["method"] | {"holdout": settings["holdout"] or 0.0}
    parts = {key: options.pop(key) or None for key in PARTS}
    method = build_method(options.pop("name"), **parts)
    training = build_training(settings, folder)
    corpus = load_corpus(**settings["data"])
    for line in describe_pairing(corpus):
        print(line)

    model: nn.Module
    if "extend" in given:
        model, fits = _join_space(settings, corpus, method if any(parts.values()) else None)
    elif "target" in given:
        fits = [
            prepare_normalizer(corpus, settings["source"], settings["target"], method, settings["check"], **options)
        ]
        model = fits[0].normalizer
    else:
        model, fits = prepare_speaker_space(corpus, method, settings["check"], **options)
    train_normalizers(fits, corpus, training, parts)

    save(model, folder / MODEL)
    _draw(fits, corpus, folder, training.writer)
    with writing(folder / "summary.json") as partial:
        summaries = {fit.normalizer.source: fit.normalizer.summary for fit in fits}
        partial.write_text(json.dumps(summaries, indent=2, ensure_ascii=False), "utf-8")
    rows = [row for speaker, summary in summaries.items() for row in report_rows(speaker, summary)]
    write_table(pd.DataFrame(rows), folder / "report.csv")
    print(*(fit.normalizer.report() for fit in fits), f"Saved {folder / MODEL}", sep="\n\n")


def build_method(name: str | None, transform: Any, objective: Any, optimizer: Any) -> Method:
    """Our method of that `name`, with any parts that the config gives in place of its own."""
    if transform is None:
        method = find_method(str(name))
    else:
        ours = METHODS.get(str(name))
        inherited = ours.objective if ours and ours.objective else "articulatory"
        method = Method(factory(transform, "method.transform"), inherited, name=None if ours else name)
    if isinstance(objective, dict):
        loss = factory(objective, "method.objective")
        objective = loss() if isinstance(loss.func, type) else loss
    if objective is not None:
        method = replace(method, objective=objective, paired=True)
    if optimizer is not None:
        if method.objective is None:
            raise InputError(f"{name} is a closed form, so an optimizer needs a method.objective to work on")
        method = replace(method, optimizer=factory(optimizer, "method.optimizer"))
    return method


def _draw(fits: list[Fit], corpus: Corpus, folder: Path, writer: Any) -> None:
    """Save the speakers before and after, and make that, an example and the report TensorBoard's first cards."""
    save_figure(plot_before_and_after(fits), folder / "midsagittal.png", writer, "1_before_and_after")
    if writer is None:
        return
    for normalizer in (fit.normalizer for fit in fits[:SPEAKERS_ON_CARDS]):
        example = plot_example(normalizer, corpus.select(speaker=normalizer.source)[0])
        save_figure(example, None, writer, f"2_{normalizer.source}/example")
        save_figure(plot_text(normalizer.report()), None, writer, f"2_{normalizer.source}/report")
    log_text(writer, "report", "\n\n".join(fit.normalizer.report() for fit in fits))


def _join_space(settings: dict[str, Any], corpus: Corpus, method: Method | None) -> tuple[SpeakerSpace, list[Fit]]:
    path = settings["extend"]
    space = load(path)
    if not isinstance(space, SpeakerSpace):
        raise InputError(f"{path}: holds a {type(space).__name__}, and only a speaker space can be extended")
    fit = space.prepare_newcomer(corpus, settings["source"], method, settings["check"])
    space.normalizers.append(fit.normalizer)
    return space, [fit]
