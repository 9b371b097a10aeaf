"""`artnorm distill experiment=recognition`: what the student, its teacher and their controls do for a recognizer."""

import shutil
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any

import pandas as pd

from artnorm_torch.cli.parts import choose_device
from artnorm_torch.cli.students import FRONTEND, make_student
from artnorm_torch.cli.trackers import saved_or_built_in
from artnorm_torch.data.files.disk import expanded, writing
from artnorm_torch.data.files.tables import write_table
from artnorm_torch.errors import InputError, StoppedEarly
from artnorm_torch.evaluation.recognition.benchmark import Benchmark, count_weights
from artnorm_torch.evaluation.recognition.corpus import read_corpus
from artnorm_torch.evaluation.recognition.options import BASELINE, BenchmarkOptions
from artnorm_torch.integrations.features import open_frontend
from artnorm_torch.integrations.resumable import model_digest
from artnorm_torch.inversion import ArticulatoryFrontend
from artnorm_torch.inversion.audio_clips import Audio
from artnorm_torch.inversion.distill_options import DistillOptions
from artnorm_torch.inversion.distillation import untrained_student
from artnorm_torch.inversion.teaching import Pieces
from artnorm_torch.plots.distillation import plot_curves
from artnorm_torch.plots.figures import save_figure
from artnorm_torch.storage import fingerprint, load
from artnorm_torch.training.checkpoints import CHECKPOINT

STAMP = "fingerprint.txt"
WORK = "benchmark_trials"  # the folder of the front ends and of each recognizer's result
BENCHMARK_RESULTS = (WORK, "results.csv", "curves.csv", "curves.png")
MAY_CHANGE = ("rows", "seeds", "shares", "noises")  # on resuming; the noises count by what they hold


def run_benchmark(settings: dict[str, Any], folder: Path) -> None:
    trainer = settings["trainer"]
    if trainer["devices"] != 1:
        raise InputError("the benchmark runs on one device: give trainer.devices=1")
    chosen = dict(settings["benchmark"])
    corpus = read_corpus(chosen.pop("corpus"), chosen.pop("lexicon"), chosen.pop("test"), settings["channel"])
    options = BenchmarkOptions(**chosen)
    device = choose_device(trainer["accelerator"])
    teacher = open_frontend(saved_or_built_in(settings["teacher"], settings["whisper"])).to(device)
    weights = count_weights(untrained_student(teacher, DistillOptions(**settings["model"])))
    benchmark = Benchmark(corpus, teacher, partial(_student, settings, folder), weights, options, folder / WORK)
    _take_up(trainer["resume"], folder, _fingerprint(benchmark, settings))

    for name in ("training", "validation", "test"):
        part = getattr(corpus, name)
        print(f"{name}: {len(part)} utterances of {len({each.speaker for each in part})} speakers")
    print(f"If this run stops, continue it with the same settings and trainer.resume={folder}", flush=True)
    _report(benchmark.run(_print_trial), options, folder)


def _student(
    settings: dict[str, Any], folder: Path, teacher: ArticulatoryFrontend, audio: Audio, seed: int
) -> ArticulatoryFrontend:
    """The student of one seed. Its run has a folder of its own, and goes on from any checkpoint there."""
    own = folder / WORK / f"student_{seed}"
    if not (own / FRONTEND).exists():
        trainer = settings["trainer"] | {"resume": own if (own / CHECKPOINT).exists() else None}
        try:
            make_student(settings | {"trainer": trainer, "seed": settings["seed"] + seed}, audio, teacher, own)
        except (StoppedEarly, InterruptedError) as stop:
            raise type(stop)(str(stop).replace(str(own), str(folder))) from stop
    return load(own / FRONTEND)


def _fingerprint(benchmark: Benchmark, settings: dict[str, Any]) -> str:
    """Of all that a result depends on. It reads all the audio, so a bad file is found before any training."""
    corpus = benchmark.corpus
    teacher = benchmark.given_teacher
    parts = (corpus.training, corpus.validation, corpus.test)
    noises = [each for each in (settings["noises"], benchmark.options.noises) if each]
    described = [
        [[[each.segment.name, each.words] for each in part] for part in parts],
        corpus.lexicon,
        benchmark.versions.conditions,
        model_digest(teacher),
        [fingerprint([], Pieces(each, teacher, channel=1)) for each in noises],
        {name: value for name, value in vars(benchmark.options).items() if name not in MAY_CHANGE},
        [settings[name] for name in ("model", "holdout", "seed")],
    ]
    return fingerprint(described, (each.segment.read(teacher.sample_rate) for part in parts for each in part))


def _take_up(resume: str | None, folder: Path, stamp: str) -> None:
    """Bring the finished work of the run to `resume` into `folder`. Work on other data or settings is refused."""
    work = folder / WORK
    earlier = work if resume is None else expanded(resume) / WORK
    if resume is not None and not (earlier / STAMP).exists():
        raise InputError(f"cannot resume: {resume} is not the folder of a benchmark")
    for place in (earlier, work):
        if (place / STAMP).exists() and (place / STAMP).read_text() != stamp:
            raise InputError(f"cannot resume: {place.parent} holds a benchmark of other data or settings")
    with writing(work / STAMP) as path:
        path.write_text(stamp)
    if not earlier.samefile(work):
        shutil.copytree(earlier, work, ignore=shutil.ignore_patterns("features-*"), dirs_exist_ok=True)


def _print_trial(result: dict[str, Any]) -> None:
    trial = f"{result['row']}, {100 * result['share']:g}% of the transcripts, seed {result['seed']}"
    print(f"{trial}: {min(result['curve']):.1f}% phone errors in validation, {len(result['curve'])} rounds", flush=True)


def _report(results: list[dict[str, Any]], options: BenchmarkOptions, folder: Path) -> None:
    scores = []
    curves = []
    for result in results:
        trial = {name: result[name] for name in ("row", "share", "seed", "weights")}
        for condition, phones in result["phones"].items():
            scores.append(trial | {"condition": condition, "phones": phones, "words": result["words"][condition]})
        for number, error in enumerate(result["curve"], 1):
            curves.append(trial | {"step": number * options.validate_every, "error": error})
    table = pd.DataFrame(scores)
    write_table(table, folder / "results.csv")
    write_table(pd.DataFrame(curves), folder / "curves.csv")
    save_figure(plot_curves(pd.DataFrame(curves)), folder / "curves.png")

    print(f"\nOn the {options.scored} speakers, with noise at {options.noise_db:g} dB. Means of {options.seeds} seeds.")
    for share, unit in product(options.shares, ("phones", "words")):
        means = table[table["share"] == share].pivot_table(unit, "row", "condition", sort=False)
        print(f"\nErrors in {unit} (%), with {100 * share:g}% of the transcripts")
        print(means.rename_axis(index=None, columns=None).to_string(float_format="{:.1f}".format))
        if unit == "phones" and {"student", BASELINE} <= set(means.index):
            ratios = means.loc["student"] / means.loc[BASELINE]
            print("The student's over the filterbanks':", ", ".join(f"{name} {r:.2f}" for name, r in ratios.items()))
    print(f"\nWrote {folder}")
