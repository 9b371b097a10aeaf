"""`artnorm distill`: train a small, quick copy of a front end or a tracker on your own audio."""

from pathlib import Path
from typing import Any

from artnorm_torch.cli.parts import TRAINING_RESULTS
from artnorm_torch.cli.recognition import BENCHMARK_RESULTS, run_benchmark
from artnorm_torch.cli.students import FRONTEND, TRACKER, make_student
from artnorm_torch.cli.trackers import saved_or_built_in
from artnorm_torch.data.corpora.audio_lists import list_segments
from artnorm_torch.errors import InputError
from artnorm_torch.training.distillation import CACHE

RESULTS = (FRONTEND, TRACKER, f"{CACHE}*", *TRAINING_RESULTS, *BENCHMARK_RESULTS)


def run(settings: dict[str, Any], folder: Path) -> None:
    if not 0 <= settings["holdout"] < 1:
        raise InputError(f"holdout is a share of the audio, from 0 to under 1, not {settings['holdout']}")
    audio = settings["audio"]
    corpus = settings["benchmark"]["corpus"]
    if settings["recognition"] and corpus and not audio:
        run_benchmark(settings, folder)
    elif audio and not settings["recognition"] and not corpus:
        segments = list_segments(audio, settings["channel"])
        make_student(settings, segments, saved_or_built_in(settings["teacher"], settings["whisper"]), folder)
    else:
        raise InputError("give either audio=FOLDER or, for the benchmark, experiment=recognition benchmark.corpus=...")
