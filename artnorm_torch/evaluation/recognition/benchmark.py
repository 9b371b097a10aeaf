"""The recognition benchmark: the same small recognizer on each row's features, tested on new speakers and in noise."""

import json
import math
import random
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property, partial
from itertools import count, islice, product
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from artnorm_torch.data.files.disk import reading, writing
from artnorm_torch.evaluation.recognition import noises
from artnorm_torch.evaluation.recognition.corpus import Transcribed, TranscribedCorpus
from artnorm_torch.evaluation.recognition.decoding import WordDecoder, best_phones, error_rate
from artnorm_torch.evaluation.recognition.feature_store import FeatureStore
from artnorm_torch.evaluation.recognition.options import BenchmarkOptions
from artnorm_torch.evaluation.recognition.recognizer import Example, Recognizer, train_recognizer
from artnorm_torch.evaluation.recognition.rows import (
    Source,
    filterbank_source,
    mfcc_source,
    student_source,
    teacher_source,
)
from artnorm_torch.evaluation.recognition.versions import Versions, recorded_noises
from artnorm_torch.functional.devices import device_of
from artnorm_torch.inversion import ArticulatoryFrontend, fit_frontend
from artnorm_torch.inversion.audio_clips import Recording
from artnorm_torch.storage import load, save

WIDTH = 112
BLOCKS = 4
LARGE_BLOCKS = 8
VALIDATION_COPIES = 3
Distil = Callable[[ArticulatoryFrontend, list[Recording], int], ArticulatoryFrontend]


class Trial(NamedTuple):
    """One recognizer: its `row`, the `share` of the transcripts that it trains on, and its `seed`."""

    row: str
    share: float
    seed: int


class Benchmark:
    """Trains and tests every recognizer. Whatever it finishes goes into `folder`, and is not done again.

    Args:
        teacher: on the device to work on.
        distil: makes the student of a teacher, some audio and a seed.
        student_weights: how many a student has.
    """

    def __init__(
        self,
        corpus: TranscribedCorpus,
        teacher: ArticulatoryFrontend,
        distil: Distil,
        student_weights: int,
        options: BenchmarkOptions,
        folder: Path,
    ) -> None:
        self.corpus = corpus
        self.given_teacher = teacher
        self.distil = distil
        self.student_weights = student_weights
        self.options = options
        self.folder = folder
        self.device = device_of(teacher)
        self.rate = teacher.sample_rate
        self.scored = getattr(corpus, options.scored)
        self.audio: list[Recording] = [partial(each.segment.read, self.rate) for each in corpus.training]
        recorded = recorded_noises(options.noises, self.rate) if options.noises else {}
        self.versions = Versions(self.rate, corpus.training, noises.SIMULATED | recorded, options.noise_db)
        self.trials = [Trial(*each) for each in product(options.rows, options.shares, range(options.seeds))]

    @cached_property
    def teacher(self) -> ArticulatoryFrontend:
        if not self.options.blind:
            return self.given_teacher
        path = self.folder / "teacher.safetensors"
        if not path.exists():
            save(fit_frontend(self.audio, self.rate, self.given_teacher.dims, self.given_teacher.features), path)
        return load(path).to(self.device)

    def run(self, report: Callable[[dict[str, Any]], None]) -> list[dict[str, Any]]:
        """Do the trials that are left, and `report` each one's result. Returns the results of all."""
        while left := [trial for trial in self.trials if not self._path(trial).exists()]:
            source = self._source(left[0])
            sharing = [trial for trial in left if trial.row in source.channels]
            if left[0].row == "student":
                sharing = [trial for trial in sharing if trial.seed == left[0].seed]
            with TemporaryDirectory(dir=self.folder, prefix="features-") as cache:
                store = FeatureStore(Path(cache, "features"), source.features, source.dims, self._heard(), self.device)
                for trial in sharing:
                    result = self._try(trial, store.readers(source.channels[trial.row]), source.frame_rate)
                    with writing(self._path(trial)) as path:
                        path.write_text(json.dumps(result))
                    report(result)
        return [_read_result(self._path(trial)) for trial in self.trials]

    def _path(self, trial: Trial) -> Path:
        return self.folder / f"{trial.row}_{trial.share:g}_{trial.seed}.json"

    def _source(self, trial: Trial) -> Source:
        if trial.row == "student":
            return student_source(self.distil(self.teacher, self.audio, trial.seed).to(self.device))
        if trial.row == "mfcc_paths":
            return mfcc_source(fit_frontend(self.audio, self.rate, device=self.device))
        if trial.row in ("teacher", "pca"):
            shuffled = random.Random(0).sample(self.corpus.training, len(self.corpus.training))
            return teacher_source(self.teacher, (each.segment.read(self.rate) for each in shuffled))
        return filterbank_source(self.rate, self.device)

    def _heard(self) -> Iterator[Tensor]:
        """Every version of every utterance. `_try` takes their features in the same order."""
        for utterance in self.corpus.training:
            yield from self.versions.for_training(utterance, self.options.copies)
        for utterance in self.corpus.validation:
            yield from self.versions.for_training(utterance, VALIDATION_COPIES)
        for utterance in self.scored:
            yield from self.versions.for_test(utterance)

    def _try(self, trial: Trial, readers: Iterator[Callable[[], Tensor]], frame_rate: float) -> dict[str, Any]:
        """Train one recognizer, and score it in each condition."""

        def examples(utterances: Sequence[Transcribed], copies: int) -> list[Example]:
            return [Example(list(islice(readers, copies)), self.corpus.phones(each)) for each in utterances]

        training = examples(self.corpus.training, self.options.copies)
        validation = examples(self.corpus.validation, VALIDATION_COPIES)
        scored = examples(self.scored, len(self.versions.conditions))
        chosen = random.Random(trial.seed).sample(range(len(training)), math.ceil(trial.share * len(training)))
        with torch.random.fork_rng():
            torch.manual_seed(trial.seed)
            model = self._recognizer(trial.row, training[0].copies[0]().shape[1], frame_rate).to(self.device)
            lessons = [training[index] for index in chosen]
            model, curve = train_recognizer(
                model, lessons, validation, self.options.validate_every, self.options.patience
            )

        decode = WordDecoder(
            self.corpus.lexicon, (word for index in chosen for word in self.corpus.training[index].words)
        )
        phones = {}
        words = {}
        for index, condition in enumerate(self.versions.conditions):
            scores = list(model.scores([example.copies[index] for example in scored]))
            phones[condition] = error_rate(map(best_phones, scores), [example.phones for example in scored])
            words[condition] = error_rate(map(decode, scores), [each.words for each in self.scored])
        return trial._asdict() | {"weights": count_weights(model), "curve": curve, "phones": phones, "words": words}

    def _recognizer(self, row: str, inputs: int, frame_rate: float) -> Recognizer:
        build = partial(Recognizer, inputs, frame_rate, self.corpus.classes)
        usual = build(WIDTH, BLOCKS)
        if row != "large":
            return usual
        wanted = count_weights(usual) + self.student_weights
        return next(model for width in count(16, 16) if count_weights(model := build(width, LARGE_BLOCKS)) >= wanted)


def count_weights(module: nn.Module) -> int:
    return sum(parameter.numel() for parameter in module.parameters())


def _read_result(path: Path) -> dict[str, Any]:
    with reading(path) as path:
        return json.loads(path.read_text())
