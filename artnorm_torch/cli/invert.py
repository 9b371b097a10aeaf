"""`artnorm invert`: learn a front end from audio alone and, where there are tracks, score it."""

from functools import lru_cache, partial
from itertools import count
from pathlib import Path
from typing import Any

import pandas as pd
from torch import Tensor, nn

from artnorm_torch.cli.inversion_figures import first_seconds_of, show_frontend
from artnorm_torch.cli.parts import TRAINING_RESULTS, build_training, factory
from artnorm_torch.data.corpora.loading import load_corpus
from artnorm_torch.data.corpus import Corpus, Entry
from artnorm_torch.data.files.disk import expanded
from artnorm_torch.data.files.tables import write_table
from artnorm_torch.data.splits import held_out_count, hold_out
from artnorm_torch.errors import InputError
from artnorm_torch.evaluation.inversion import simulations
from artnorm_torch.evaluation.inversion.microphones import compare_microphones
from artnorm_torch.evaluation.inversion.probe import BLIND, probe_frontend
from artnorm_torch.functional.construction import build
from artnorm_torch.functional.padding import checked_lengths
from artnorm_torch.inversion.audio_clips import Audio, Recording, list_recordings
from artnorm_torch.inversion.clips import clips_of
from artnorm_torch.inversion.fitting import MimicriFit
from artnorm_torch.inversion.frontend import ArticulatoryFrontend, prepare_frontend
from artnorm_torch.inversion.mimicri import Mimicri
from artnorm_torch.plots.figures import save_figure
from artnorm_torch.plots.inversion import plot_simulation
from artnorm_torch.storage import describe, save
from artnorm_torch.training import migrations
from artnorm_torch.training.inversion import train_mimicri
from artnorm_torch.training.trainer import Training

MODEL = "frontend.safetensors"
RESULTS = (MODEL, "scores.csv", "paths.png", "map.png", "simulation.png", "fits", *TRAINING_RESULTS)
CORPUS_HOLDOUT = 0.33


class Study:
    """A run of many fits. Each has a trainer of its own, in a numbered folder under `fits`."""

    def __init__(self, settings: dict[str, Any], folder: Path) -> None:
        self.settings = settings
        self.folder = folder
        self.numbers = count(1)
        self.is_first_process = True

    def next_training(self) -> Training:
        """The next fit's trainer. It resumes if the run that `trainer.resume` names got as far as this fit."""
        place = Path("fits", str(next(self.numbers)))
        resume = self.settings["trainer"]["resume"]
        earlier = None if resume is None else expanded(resume) / place
        trainer = self.settings["trainer"] | {"resume": earlier if earlier and any(earlier.glob("*.ckpt")) else None}
        callbacks = (self.settings["callbacks"] or {}) | {"board": None}  # the study draws its own figure
        training = build_training(self.settings | {"trainer": trainer, "callbacks": callbacks}, self.folder / place)
        training.resume_folder = self.folder
        self.is_first_process = training.trainer.is_global_zero
        return training


def run(settings: dict[str, Any], folder: Path) -> None:
    if "invariance" in settings["model"]:
        settings["model"]["invariance"] = settings["model"]["invariance"] or {}
    if settings["simulation"] and settings["simulation"]["map"]:
        _simulate(settings, folder)
        return
    if bool(settings["data"]) == (settings["audio"] is not None):
        raise InputError("give either audio=FOLDER or a corpus, such as data=simulated")
    features = _features(settings)
    if settings["audio"] is not None:
        _learn_folder(settings, features, folder)
        return

    corpus = load_corpus(**settings["data"])
    if settings["speaker"] is not None:
        corpus = corpus.select(speaker=settings["speaker"])
    if settings["microphones"]:
        _compare_microphones(corpus, settings, features, folder)
    else:
        _learn_corpus(corpus, settings, features, folder)


def _features(settings: dict[str, Any]) -> nn.Module:
    """The feature module. A resumed run goes on with the features that it began with."""
    resume = settings["trainer"]["resume"]
    earlier = migrations.NAMED_FEATURES if resume and migrations.began_in_format_1(expanded(resume)) else {}
    features = build(factory(settings["features"], "features", sample_rate=settings["sample_rate"], **earlier))
    describe(features)  # features that cannot be saved are refused before the fit
    return features


def _learn_folder(settings: dict[str, Any], features: nn.Module, folder: Path) -> None:
    files = list(list_recordings(settings["audio"]))
    trained = len(files) - (held_out_count(settings["holdout"], len(files), "files") if settings.get("holdout") else 0)
    training = build_training(settings, folder)
    frontend = _fit(files[:trained], files[trained:], settings, features, training)
    _save(frontend, training)
    if training.trainer.is_global_zero:
        show_frontend(frontend, first_seconds_of(files[trained:] or files), None, folder, training.writer)


def _learn_corpus(corpus: Corpus, settings: dict[str, Any], features: nn.Module, folder: Path) -> None:
    holdout = settings.get("holdout", CORPUS_HOLDOUT)
    train, test = hold_out(corpus, holdout) if holdout else (corpus, None)
    training = build_training(settings, folder)
    rate = settings["sample_rate"]
    frontend = _fit(_recordings(train, rate), _recordings(test, rate) if test else [], settings, features, training)
    _save(frontend, training)
    if test and training.trainer.is_global_zero:
        _score(frontend, training.writer, train, test, folder)
    elif training.trainer.is_global_zero:
        show_frontend(frontend, corpus, None, folder, training.writer)


def _fit(
    audio: Audio, held_out: Audio, settings: dict[str, Any], features: nn.Module, training: Training
) -> ArticulatoryFrontend:
    options = settings["model"] | {"seed": settings["seed"], "features": features, "device": training.device}
    frontend, fit = prepare_frontend(audio, settings["sample_rate"], held_out=held_out, **options)
    train_mimicri(fit, training, settings["workers"])
    return frontend.eval()


def _save(frontend: ArticulatoryFrontend, training: Training) -> None:
    if training.trainer.is_global_zero:
        save(frontend, training.folder / MODEL)
        print(f"Saved {training.folder / MODEL}: {frontend.dims} dimensions at {frontend.frame_rate:g} Hz")


def _score(frontend: ArticulatoryFrontend, writer: Any, train: Corpus, test: Corpus, folder: Path) -> None:
    rows: list[dict[str, Any]] = []
    for speaker in (name for name in train.speakers if name in test.speakers):
        probed = probe_frontend(frontend, *(Corpus(part.select(speaker=speaker)) for part in (train, test)))
        rows.append({"speaker": speaker} | {method: result.correlation for method, result in probed.items()})
        if len(rows) == 1:
            show_frontend(frontend, test.select(speaker=speaker), probed[BLIND], folder, writer)
    if not rows:
        show_frontend(frontend, test, None, folder, writer)
        print("Not scored: no speaker has both training and held-out sentences.")
        return
    scores = pd.DataFrame(rows)
    if len(rows) > 1:
        scores.loc[len(scores)] = ["mean", *scores.drop(columns="speaker").mean()]
    _report(scores, "Correlation with measured movement on unseen sentences, through an affine probe", folder)


def _compare_microphones(corpus: Corpus, settings: dict[str, Any], features: nn.Module, folder: Path) -> None:
    study = Study(settings, folder)
    speaker = next(iter(corpus.speakers))

    def fit(part: Corpus) -> ArticulatoryFrontend:
        return _fit(_recordings(part, settings["sample_rate"]), [], settings, features, study.next_training())

    train, test = hold_out(corpus.select(speaker=speaker), settings.get("holdout", CORPUS_HOLDOUT) or 0)
    scores = pd.DataFrame(compare_microphones(fit, train, test))
    if study.is_first_process:
        _report(scores, f"Correlations on unseen sentences of {speaker}", folder)


def _simulate(settings: dict[str, Any], folder: Path) -> None:
    study = Study(settings, folder)
    simulation = settings["simulation"]
    options = settings["model"] | {"seed": settings["seed"]}
    if fixed := sorted(options.keys() & {"dims", "cutoff_hz"}):
        raise InputError(f"model.{fixed[0]} does not apply to the paper's simulations")

    def fit(model: Mimicri, features: Tensor) -> Mimicri:
        training = study.next_training()
        clips = clips_of(features.to(training.device), checked_lengths(features, None))
        train_mimicri(MimicriFit(model, clips), training)
        return model

    cells = [options.pop("cells")] if "cells" in options else simulation["cells"]
    rows, recovery = simulations.study(
        simulation["map"], cells, simulation["seeds"], simulation["fresh"], fit, **options
    )
    if not study.is_first_process:
        return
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
