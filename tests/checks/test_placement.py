from itertools import combinations

import numpy as np
import pandas as pd
import pytest
import torch

import artnorm_torch as an
from artnorm_torch.checks.placement import out_of_order, unlike_others
from artnorm_torch.evaluation.inspection import inspect_corpus

MOUTH = pd.Series({"UL": 10 + 5j, "LL": 8 - 20j, "TT": -12 - 8j, "TM": -28 - 2j, "TR": -45 - 4j})


def test_any_swap_in_any_real_speaker_is_found_and_nothing_else(xrmb_vowels):
    layouts = {}
    for speaker in xrmb_vowels.speakers:
        medians = torch.cat([u.track.positions for u in xrmb_vowels.select(speaker=speaker)]).median(0).values
        layouts[speaker] = pd.Series(torch.view_as_complex(medians).numpy(), xrmb_vowels[0].track.markers)
    assert not list(unlike_others(layouts))
    for speaker, layout in layouts.items():
        for a, b in combinations(layout.index, 2):
            ((who, _, detail),) = unlike_others(layouts | {speaker: layout.rename({a: b, b: a})[layout.index]})
            assert (who, detail.split()[:3]) == (speaker, [a, "and", b])


def test_a_frame_of_ones_own_is_no_fault_but_a_stray_sensor_is():
    layouts = {"A": MOUTH, "B": MOUTH * 1.1j + 100, "C": MOUTH * 0.9, "D": MOUTH.where(MOUTH.index != "TM", -28 + 40j)}
    ((speaker, kind, detail),) = unlike_others(layouts)
    assert (speaker, kind, detail[:2]) == ("D", "displaced sensor", "TM")


@pytest.mark.parametrize(
    ("layout", "expected"),
    [
        (MOUTH, []),
        (-MOUTH.map(complex.conjugate), ["the mouth"]),
        (MOUTH.rename({"UL": "LL", "LL": "UL"}), ["UL is not"]),
    ],
)
def test_impossible_layouts(layout, expected):
    assert [fault[:9] for fault in out_of_order(layout)] == expected


def test_the_known_faults_of_stem_e2va(stem_e2va):
    problems = inspect_corpus(an.Corpus(stem_e2va.entries)).problems
    names = {problem.detail.split(".mat")[0][-8:] for problem in problems}
    known = {"CXYFNE06", "CXYFNE07", "JJWMIJ12", *(f"JJWMMS{number:02}" for number in range(9, 13))}
    assert known - {"JJWMMS11"} <= names <= known


def test_nameless_references_neither_hide_a_swap_nor_look_like_one():
    random, places = np.random.default_rng(0), np.r_[MOUTH, -110, -115 + 2j, -5 + 70j]
    scatter = np.r_[[1.5] * 5, [6] * 3]
    layouts = {
        speaker: pd.Series(places + scatter * (random.normal(size=(8, 2)) @ [1, 1j]), [f"ch{n}" for n in range(1, 9)])
        for speaker in "ABCDEFGHIJKL"
    }
    assert not list(unlike_others(layouts))
    layouts["D"].iloc[[3, 4]] = layouts["D"].iloc[[4, 3]].to_numpy()
    assert [(speaker, detail[:11]) for speaker, _, detail in unlike_others(layouts)] == [("D", "ch4 and ch5")]
