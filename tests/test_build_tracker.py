"""The parts of scripts/build_tracker.py that need neither AN4 nor Whisper."""

import itertools
from importlib import import_module
from pathlib import Path

import numpy as np
import pytest


@pytest.fixture
def part(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[1] / "scripts")
    return lambda name: import_module(f"tracker.{name}")


def test_alignment_finds_the_planted_pronunciation_and_pause(part):
    graph = part("alignment").Graph([[["A"], ["B"]], [["A"]]], ["SIL", "A", "B"])
    planted = np.repeat([0, 1, 2, 6, 7, 8, 0, 1, 2, 3, 4, 5], 2)  # B and A, each after a silence
    scores = np.eye(9)[planted] + np.random.default_rng(0).normal(0, 0.1, (24, 9))
    assert graph.models[graph.best_path(scores)].tolist() == planted.tolist()


def test_every_phone_has_targets_and_plain_phonetics_comes_out(part):
    gestures, speech, segment = part("gestures"), part("speech"), part("alignment").Segment
    targets = gestures.read_targets()
    spoken = itertools.chain(*map(str.split, speech.ONSETS + speech.CODAS), speech.VOWELS, speech.WEAK_VOWELS)
    assert set(spoken) <= {*targets, *gestures.DIPHTHONGS}
    phones = ["AA", "B", "AA", "K", "IY", "UW"]
    moved = gestures.movement([segment(phone, 20 * i, 20 * i + 20) for i, phone in enumerate(phones)], targets)
    at = {phone: dict(zip(gestures.MARKERS, moved[20 * i + 8], strict=True)) for i, phone in enumerate(phones)}
    assert min(at, key=lambda phone: at[phone]["UL"][1] - at[phone]["LL"][1]) == "B"
    assert min(at, key=lambda phone: at[phone]["JAW"][1]) == "AA"
    assert max(at, key=lambda phone: at[phone]["TR"][1]) == "K"
    assert max(at, key=lambda phone: at[phone]["TM"][0]) == "IY"
    assert max(at, key=lambda phone: at[phone]["UL"][0]) == "UW"
