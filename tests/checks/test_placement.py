import pandas as pd
import pytest

import artnorm_torch as an
from artnorm_torch.checks.placement import out_of_order, unlike_others
from artnorm_torch.evaluation.inspection import inspect_corpus

MOUTH = pd.Series({"UL": 10 + 5j, "LL": 8 - 20j, "TT": -12 - 8j, "TM": -28 - 2j, "TR": -45 - 4j})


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
