"""A simulated corpus whose audio is computed from its articulation."""

from functools import partial
from numbers import Integral

import numpy as np
import torch

from artnorm_torch.data.corpus import Corpus, LazyUtterance, Speaker, Utterance
from artnorm_torch.data.simulator.acoustics import SAMPLE_RATE, render
from artnorm_torch.data.simulator.anatomy import MARKERS, Anatomy
from artnorm_torch.data.simulator.gestures import CONSONANTS, RATE, VOWELS, perform
from artnorm_torch.data.track import Track
from artnorm_torch.errors import InputError

SENSOR_NOISE = 0.05  # mm


def simulate_corpus(speakers: int = 4, sentences: int = 24, seed: int = 0, syllables: int = 6) -> Corpus:
    """Speakers F1, M1, F2, ... each saying the same nonsense sentences of consonant-vowel syllables.

    Utterances have 100 Hz tracks, 16 kHz audio and timed phones ("sil" is silence), and are computed when read.
    Asking for more speakers or sentences leaves the earlier ones as they were.
    """
    for name, value in {"speakers": speakers, "sentences": sentences, "seed": seed, "syllables": syllables}.items():
        if not isinstance(value, Integral) or value < 0:
            raise InputError(f"the simulated corpus's {name} must be a whole number, 0 or more, not {value!r}")
    entries = []
    known = {}
    for number in range(speakers):
        sex = "FM"[number % 2]
        speaker = f"{sex}{number // 2 + 1}"
        anatomy = Anatomy.draw(sex, np.random.default_rng([seed, 0, number]))
        known[speaker] = Speaker(sex, torch.from_numpy(anatomy.palate()).float())
        for sentence in range(sentences):
            item = f"s{sentence + 1:03}"
            text = np.random.default_rng([seed, 1, sentence])
            phones = [str(text.choice(list(kind))) for _ in range(syllables) for kind in (CONSONANTS, VOWELS)]
            read = partial(_speak, speaker, item, anatomy, phones, [seed, 2, number, sentence])
            entries.append(LazyUtterance(speaker, item, item, read))
    return Corpus(entries, known)


def _speak(speaker: str, item: str, anatomy: Anatomy, phones: list[str], seed: list[int]) -> Utterance:
    random = np.random.default_rng(seed)
    posture, labels = perform(phones, anatomy.tempo, random)
    positions = anatomy.markers(posture)
    positions += random.normal(0, SENSOR_NOISE, positions.shape)
    track = Track(torch.from_numpy(positions).float(), MARKERS, RATE)
    return Utterance(speaker, item, track, render(anatomy, posture, random), SAMPLE_RATE, labels=labels)
