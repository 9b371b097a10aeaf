"""The keys of `artnorm distill`."""

from dataclasses import dataclass, field, make_dataclass
from typing import Any

from artnorm_torch.cli.schema.common import TrainingCommand, fields_of
from artnorm_torch.evaluation.recognition.options import BenchmarkOptions
from artnorm_torch.inversion.distill_options import DistillOptions

Model: Any = make_dataclass("Model", fields_of(DistillOptions, without=["seed"]), namespace={"__module__": __name__})


@dataclass
class Benchmark(BenchmarkOptions):
    """The recognition benchmark, which `experiment=recognition` runs.

    Attributes:
        corpus: AN4's folder, or a manifest with the columns audio, speaker and text.
        lexicon: a file of words, each followed by its phones.
        test: a manifest of the test speakers. By default AN4's, or one speaker in nine.
    """

    corpus: str | None = None
    lexicon: str | None = None
    test: str | None = None


@dataclass
class Config(TrainingCommand):
    """Train a student on some `audio`.

    Attributes:
        audio: a folder, an audio file or a manifest.
        channel: of the audio, counted from 1.
        teacher: a saved front end or tracker. By default, the built-in tracker.
        whisper: a folder that holds openai/whisper-small, for the built-in tracker. By default it is downloaded.
        noises: recordings of noise to train in, given as `audio` is.
        holdout: the share of the audio, the last, that is validated on.
        workers: processes that corrupt clips ahead of the training.
        recognition: run the `benchmark`, on its corpus in place of `audio`.
    """

    audio: str | None = None
    channel: int | None = None
    teacher: str | None = None
    whisper: str | None = None
    noises: str | None = None
    model: Model = field(default_factory=Model)
    holdout: float = 0.05
    seed: int = DistillOptions.seed
    workers: int = 0
    recognition: bool = False
    benchmark: Benchmark = field(default_factory=Benchmark)
