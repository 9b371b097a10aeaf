"""`artnorm invert`: learn a front end from audio alone and, where there are tracks, score it."""

from functools import lru_cache, partial
from pathlib import Path
from typing import Any

import pandas as pd
from torch import Tensor

from artnorm_torch.data.corpora.loading import load_corpus
from artnorm_torch.data.corpus import Corpus, Entry
from artnorm_torch.data.files.tables import write_table
from artnorm_torch.errors import InputError
from artnorm_torch.evaluation.inversion import simulations
from artnorm_torch.evaluation.inversion.microphones import compare_microphones
from artnorm_torch.evaluation.inversion.probe import BLIND, hold_out, probe_frontend
from artnorm_torch.inversion.frontend import ArticulatoryFrontend, Recording, fit_frontend, prepare_frontend
from artnorm_torch.plots.figures import save_figure
from artnorm_torch.plots.inversion import plot_paths, plot_simulation
from artnorm_torch.storage import save
from artnorm_torch.training.board import log_settings, log_speech
from artnorm_torch.training.inversion import train_mimicri
from artnorm_torch.training.trainer import Training

MODEL = "frontend.safetensors"


def run(settings: dict[str, Any], folder: Path) -> None:
    options = {key: value for key, value in settings["model"].items() if value is not None} | {"seed": settings["seed"]}
    if settings["simulation"]:
        _simulate(settings["simulation"], options, folder)
        return
    if (settings.get("data") is None) == (settings["audio"] is None):
        raise InputError("give either audio=FOLDER or a corpus, such as data=simulated")
    rate = settings["sample_rate"]
    options |= {"sample_rate": rate, "features": settings["features"]["name"], "layer": settings["features"]["layer"]}
    training = Training(folder, **settings["trainer"])
    if settings["audio"] is not None:
        _train(str(settings["audio"]), options, training)
        return

    corpus = load_corpus(**settings["data"])
    if settings["speaker"] is not None:
        corpus = corpus.select(speaker=settings["speaker"])
    if settings["microphones"]:
        parts = hold_out(corpus.select(speaker=next(iter(corpus.speakers))), settings["holdout"])
        rows = compare_microphones(lambda part: fit_frontend(_recordings(part, rate), **options), *parts)
        _report(pd.DataFrame(rows), f"Correlations on unseen sentences of {next(iter(corpus.speakers))}", folder)
        return
    train, test = hold_out(corpus, settings["holdout"]) if settings["holdout"] else (corpus, None)
    frontend = _train(_recordings(train, rate), options, training)
    if frontend and test:
        _score(frontend, training.writer, train, test, folder)


def _train(audio: str | list[Recording], options: dict[str, Any], training: Training) -> ArticulatoryFrontend | None:
    """The saved front end; None if the run stopped early or this process is not the first."""
    frontend, fit = prepare_frontend(audio, device=training.device, **options)
    finished = train_mimicri(fit, training)
    if not training.trainer.is_global_zero:
        return None
    if not finished:
        print(f"Stopped before the end. {training.how_to_resume}")
        return None
    save(frontend, training.folder / MODEL)
    print(f"Saved {training.folder / MODEL}: {frontend.dims} dimensions at {frontend.frame_rate:g} Hz")
    log_settings(training.writer, frontend.mimicri.arguments() | {key: options[key] for key in ("features", "layer")})
    training.writer.flush()
    return frontend.to(training.device).eval()


def _score(frontend: ArticulatoryFrontend, writer: Any, train: Corpus, test: Corpus, folder: Path) -> None:
    rows: list[dict[str, Any]] = []
    for speaker in (name for name in train.speakers if name in test.speakers):
        probed = probe_frontend(frontend, *(Corpus(part.select(speaker=speaker)) for part in (train, test)))
        rows.append({"speaker": speaker} | {method: result.correlation for method, result in probed.items()})
        if len(rows) == 1:
            figure = plot_paths(probed[BLIND], frontend.frame_rate, speaker)
            writer.add_figure("paths", figure, close=False)
            save_figure(figure, folder / "paths.png")
            log_speech(writer, test.select(speaker=speaker)[0])
    if not rows:
        print("Not scored: no speaker has both training and held-out sentences.")
        return
    scores = pd.DataFrame(rows)
    means = scores.drop(columns="speaker").mean()
    for method, mean in means.items():
        writer.add_scalar(f"r/{method}", mean)
    writer.flush()
    if len(rows) > 1:
        scores.loc[len(scores)] = ["mean", *means]
    _report(scores, "Correlation with measured movement on unseen sentences, through an affine probe", folder)


def _simulate(simulation: dict[str, Any], options: dict[str, Any], folder: Path) -> None:
    if fixed := sorted(options.keys() & {"dims", "cutoff_hz"}):
        raise InputError(f"model.{fixed[0]} does not apply to the paper's simulations")
    cells = [options.pop("cells")] if "cells" in options else simulation["cells"]
    rows, recovery = simulations.study(simulation["map"], cells, simulation["seeds"], simulation["fresh"], **options)
    scores = pd.DataFrame(rows)
    write_table(scores, folder / "scores.csv")
    save_figure(plot_simulation(recovery, scores), folder / "simulation.png")
    summary = scores.drop(columns="seed").groupby("cells", sort=False).agg(["min", "max"])
    print(f"{simulation['map']}, {simulation['seeds']} seeds\n{summary.round(4).to_string()}\nWrote {folder}")


def _report(scores: pd.DataFrame, title: str, folder: Path) -> None:
    write_table(scores, folder / "scores.csv")
    print(f"{title}\n{scores.to_string(index=False, float_format='{:.3f}'.format)}")


def _recordings(corpus: Corpus, sample_rate: int) -> list[Recording]:
    """Calls that read each utterance's audio, so that the corpus stays on disk."""
    return [partial(_waveform, entry, sample_rate) for entry in corpus.entries]


@lru_cache(1)  # the clips of a long utterance come one after another
def _waveform(entry: Entry, sample_rate: int) -> Tensor:
    return entry.read().audio_at(sample_rate)
