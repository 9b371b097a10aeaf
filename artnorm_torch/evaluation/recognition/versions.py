"""The audio that the recognizers hear: each utterance as it was recorded, and in noise. Every row gets the same."""

import random
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import torch
from torch import Tensor

from artnorm_torch.data.corpora.audio_lists import list_segments
from artnorm_torch.data.files.audio import resample_audio
from artnorm_torch.errors import InputError
from artnorm_torch.evaluation.recognition import noises
from artnorm_torch.evaluation.recognition.corpus import Transcribed
from artnorm_torch.features.corruptions import MOST_TALKERS, NOISE_DB

CLEAN = "clean"
BABBLE = "babble"
SPEEDS = (0.9, 1.0, 1.1)
BABBLE_SPEEDS = (0.4, 0.5, 0.8, 1.25, 2.0, 2.5, 4.0, 5.0)
RECORDED_SECONDS = 60  # are taken from each file of noise


@dataclass
class Versions:
    """Makes the versions of utterances. Each follows from its utterance's name alone.

    Attributes:
        sample_rate: of the waveforms, in Hz.
        talkers: the training utterances, of which babble is made.
        test_noises: by name.
        test_db: the ratio of speech to noise in the test.
    """

    sample_rate: int
    talkers: Sequence[Transcribed]
    test_noises: dict[str, noises.Noise]
    test_db: float

    @property
    def conditions(self) -> list[str]:
        """The names of what `for_test` gives."""
        return [CLEAN, BABBLE, *self.test_noises]

    def for_training(self, utterance: Transcribed, copies: int) -> Iterator[Tensor]:
        """The recording, and then other copies, at other speeds and in the kinds of noise that a student trains in."""
        speech = utterance.segment.read(self.sample_rate)
        chance, generator = _seeded(f"training {utterance.segment.name}")
        kinds = [noises.shaped] * 4 + [self._babble, partial(self._babble, odd=True)]
        yield speech
        for _ in range(copies - 1):
            copy = self._at_speed(speech, chance.choice(SPEEDS))
            noise = chance.choice(kinds)(len(copy), self.sample_rate, generator)
            yield noises.mixed(copy, noise, chance.uniform(*NOISE_DB))

    def for_test(self, utterance: Transcribed) -> Iterator[Tensor]:
        """The recording in each of the `conditions`."""
        speech = utterance.segment.read(self.sample_rate)
        yield speech
        for name, kind in ({BABBLE: self._babble} | self.test_noises).items():
            _, generator = _seeded(f"{name} {utterance.segment.name}")
            yield noises.mixed(speech, kind(len(speech), self.sample_rate, generator), self.test_db)

    def _babble(self, length: int, sample_rate: int, generator: torch.Generator, odd: bool = False) -> Tensor:
        """Several talkers at once, backwards so that they say no words. `odd` babble may have fewer, at any speed."""
        chance = random.Random(int(torch.randint(2**31, (), generator=generator)))
        count = chance.randint(1, MOST_TALKERS) if odd else MOST_TALKERS
        speed = chance.choice(BABBLE_SPEEDS) if odd else 1.0
        babble = torch.zeros(length)
        for talker in chance.choices(self.talkers, k=count):
            speech = self._at_speed(_levelled(talker.segment.read(sample_rate)), speed)
            babble += noises.looped(speech.flip(0), length, sample_rate, generator)
        return babble

    def _at_speed(self, waveform: Tensor, speed: float) -> Tensor:
        return resample_audio(waveform, round(100 * speed), 100)


def recorded_noises(folder: str | Path, sample_rate: int) -> dict[str, noises.Noise]:
    """A kind of noise for each file or subfolder of `folder`, under its name. A subfolder's files follow each other."""
    recordings: dict[str, list[Tensor]] = {}
    for segment in list_segments(folder, channel=1):
        start = replace(segment, end=segment.start + min(segment.seconds(), RECORDED_SECONDS))
        recordings.setdefault(Path(segment.name).parts[0], []).append(_levelled(start.read(sample_rate)))
    for name in recordings.keys() & {CLEAN, BABBLE, *noises.SIMULATED}:
        raise InputError(f"{folder}: the benchmark has a condition of its own called {name}; rename yours")
    return {name: partial(noises.looped, torch.cat(parts)) for name, parts in recordings.items()}


def _levelled(waveform: Tensor) -> Tensor:
    return waveform / waveform.square().mean().sqrt().clamp(min=1e-10)


def _seeded(name: str) -> tuple[random.Random, torch.Generator]:
    chance = random.Random(name)
    return chance, torch.Generator().manual_seed(chance.getrandbits(32))
