"""From phones to smooth movements of an abstract speaker."""

from typing import NamedTuple

import numpy as np
from scipy.ndimage import gaussian_filter1d

from artnorm_torch.data.corpus import Label

RATE = 100.0  # frames a second


class Posture(NamedTuple):
    """Controls over time, each (T,). `front` and `dorsum` run from -1 to 1, the rest from 0 to 1."""

    jaw: np.ndarray  # opening
    front: np.ndarray  # tongue body, from pharyngeal to palatal
    dorsum: np.ndarray  # tongue body's height at the velum
    rounding: np.ndarray
    lips: np.ndarray  # closure, as are the next three
    tip: np.ndarray
    blade: np.ndarray
    velar: np.ndarray
    nasal: np.ndarray
    voice: np.ndarray
    breath: np.ndarray


VOWELS = {
    "a": {"jaw": 1.0, "front": -0.9, "dorsum": -0.4},
    "e": {"jaw": 0.55, "front": 0.55, "dorsum": -0.3},
    "i": {"jaw": 0.15, "front": 1.0, "dorsum": 0.1},
    "o": {"jaw": 0.6, "front": -0.7, "dorsum": 0.5, "rounding": 0.75},
    "u": {"jaw": 0.2, "front": -0.1, "dorsum": 1.0, "rounding": 1.0},
}
# A consonant sets only its own controls, and takes the others from the vowel that follows.
CONSONANTS = {
    "b": {"jaw": 0.15, "lips": 1.05},
    "d": {"jaw": 0.15, "tip": 1.05, "front": 0.4},
    "k": {"jaw": 0.3, "velar": 1.05, "dorsum": 0.7, "voice": 0.0, "breath": 1.0},
    "m": {"jaw": 0.15, "lips": 1.05, "nasal": 1.0},
    "l": {"jaw": 0.35, "tip": 0.72, "front": -0.2, "dorsum": 0.3},
    "f": {"jaw": 0.1, "lips": 0.85, "voice": 0.0, "breath": 0.4},
    "s": {"jaw": 0.0, "tip": 0.88, "front": 0.2, "voice": 0.0, "breath": 1.0},
    "sh": {"jaw": 0.05, "blade": 0.85, "front": 0.5, "rounding": 0.6, "voice": 0.0, "breath": 1.0},
}
SILENCE = {"jaw": 0.3, "voice": 0.0}
SECONDS = {"sil": 0.12} | dict.fromkeys(VOWELS, 0.16) | dict.fromkeys(CONSONANTS, 0.11)
# Each control's smoothing, in frames: the tongue body is slow, closures quicker, the larynx quickest.
INERTIA = (3.0, 3.5, 3.5, 3.5, 2.0, 2.0, 2.0, 2.2, 1.5, 1.0, 1.0)


def perform(phones: list[str], tempo: float, random: np.random.Generator) -> tuple[Posture, list[Label]]:
    """Say `phones` between two silences, never twice in quite the same way. A `tempo` above 1 is quick."""
    phones = ["sil", *phones, "sil"]
    frames = np.array([round(RATE * SECONDS[phone] / tempo * random.lognormal(0, 0.15)) for phone in phones])
    targets = []
    for phone, following in zip(phones, [*phones[1:], "sil"], strict=True):
        target = VOWELS.get(following, {}) | CONSONANTS[phone] if phone in CONSONANTS else VOWELS.get(phone, SILENCE)
        targets.append([({"voice": 1.0} | target).get(control, 0.0) for control in Posture._fields])
    controls = np.array(targets)
    controls[:, :4] += random.normal(0, 0.06, (len(phones), 4))
    steps = np.repeat(controls, frames, axis=0).T
    posture = Posture(*(gaussian_filter1d(s, width, mode="nearest") for s, width in zip(steps, INERTIA, strict=True)))
    edges = (np.r_[0, frames.cumsum()] / RATE).tolist()
    return posture, [Label(*label) for label in zip(edges[:-1], edges[1:], phones, strict=True)]
