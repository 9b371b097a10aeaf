from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import scipy.stats
import torch
from scipy import stats
from statsmodels.stats.multicomp import pairwise_tukeyhsd

import artnorm_torch as an
from artnorm_torch.evaluation import comparison
from artnorm_torch.evaluation.comparison import compare
from artnorm_torch.evaluation.normalization.statistics import SCORES, sex_anova, summarize, tukey
from artnorm_torch.evaluation.normalization.vowels import vowel_accuracy


def means(results):
    return results.groupby("method")[["error_mm", "judge", "movement"]].mean()


@pytest.fixture(scope="module")
def pair(simulated):
    return simulated.select(speaker=["F1", "M1"], group=simulated.groups[:6])


def test_scores_of_a_speaker_twice_the_size(pair):
    small = list(pair.select(speaker="F1"))
    large = [replace(u, speaker="L", track=replace(u.track, positions=2 * u.track.positions)) for u in small]
    corpus = an.Corpus(small + large)
    rows = compare(corpus, ["constant", "shift", "extended"]).set_index(["source", "method"])
    assert rows.loc["F1", "movement"].tolist() == pytest.approx([0, 0.5, 1], abs=1e-3)
    assert rows.loc[("L", "shift"), ["movement", "least_movement", "speed_r_T1"]].tolist() == pytest.approx([2, 2, 1])
    exact = rows.loc[("F1", "extended")]
    assert exact[["error_mm", "articulatory_improvement", "acoustic_improvement"]].tolist() == pytest.approx(
        [0, 1, 1], abs=1e-3
    )
    assert exact["judge"] < 0.7 * rows.loc[("F1", "constant"), "judge"]
    halves = [torch.cat([u.track.positions for u in small[half::2]]).flatten(1) for half in (0, 1)]
    by_hand = np.mean([(test - train.mean(0)).norm(dim=1).mean() for train, test in (halves, halves[::-1])])
    assert rows.loc[("F1", "shift"), "error_mm"] == pytest.approx(by_hand, rel=1e-4)


@pytest.mark.parametrize("protocol", [{}, {"shared_text": False}, {"seconds": 3}])
def test_nothing_is_fitted_on_what_is_scored(pair, monkeypatch, protocol):
    seen = []

    def record(fit_pair, scorer, *others):
        sides = fit_pair.source, fit_pair.target, scorer.pair.source, scorer.pair.target
        seen.append([{span.group for span in frames.spans} for frames in sides])
        assert scorer.pair.target.training is fit_pair.target
        torch.testing.assert_close(scorer.judge.mean, fit_pair.target.positions.mean(0))
        return rows(fit_pair, scorer, *others)

    rows = comparison._rows
    monkeypatch.setattr(comparison, "_rows", record)
    compare(pair, ["shift"], **protocol)
    assert len(seen) == 4
    for source, target, *tested in seen:
        assert not (source | target) & set.union(*tested)
        assert bool(source & target) == protocol.get("shared_text", True)
        assert len(source | target) == (2 if "seconds" in protocol else 3)


def test_train_and_test_may_be_chosen_but_not_overlap(pair):
    assert len(compare(pair, ["shift"], folds=1, train={"group": "s001"}, test={"group": "s002"})) == 2
    with pytest.raises(ValueError, match="s002 is in both train and test"):
        compare(pair, ["shift"], folds=1, test={"group": "s002"})


def test_without_audio_synthesis_runs_only_if_asked_and_then_says_why(pair):
    silent = an.Corpus(replace(u, waveform=None) for u in pair)
    results = compare(silent)
    assert set(results["method"]) == {
        "constant",
        "shift",
        "zscore",
        "classical",
        "extended",
        "kinematic",
        "anatomical",
        "joint",
    }
    assert results["judge"].isna().all()
    with pytest.raises(ValueError, match="needs the target's audio"):
        compare(silent, ["synthesis"])


def test_joint_beats_the_papers_methods_on_stem_e2va(stem_e2va):
    table = means(compare(stem_e2va, ["extended", "joint"]))
    assert (table.loc["joint", ["error_mm", "judge"]] < table.loc["extended", ["error_mm", "judge"]]).all()
    assert table.loc["extended", "movement"] < 0.6 < 0.9 < table.loc["joint", "movement"] < 1.1


def test_joint_beats_extended_on_mistracked_vowels(xrmb_vowels):
    results = compare(xrmb_vowels.select(speaker=["JW19", "JW43", "JW54"]), ["extended", "joint"])
    table = means(results)
    assert table.loc["joint", "error_mm"] < 0.95 * table.loc["extended", "error_mm"]
    assert 0.9 < table.loc["joint", "movement"] < 1.1
    assert results["source_mistracked_samples"].min() > 0


def test_the_common_space_helps_a_vowel_classifier(xrmb_vowels):
    accuracy = vowel_accuracy(xrmb_vowels, method="joint").mean(numeric_only=True)
    assert accuracy["raw"] + 0.1 < accuracy["z-scores"] < accuracy["common space"] - 0.01


@pytest.fixture
def results():
    sexes = {"a": "F", "b": "F", "c": "F", "d": "M", "e": "M", "f": "M"}
    rows = [(s, t, m, sexes[s], sexes[t]) for s in sexes for t in sexes if s != t for m in "xyz"]
    table = pd.DataFrame(rows, columns=["source", "target", "method", "source_sex", "target_sex"])
    table[list(SCORES)] = np.random.default_rng(0).normal(size=(len(table), len(SCORES)))
    return table


def test_intervals_and_tukey_agree_with_other_implementations(results):
    errors = results.query("method == 'x'")["error_mm"]
    low, high = stats.ttest_1samp(errors, 0).confidence_interval()
    assert summarize(results).loc[0, "error_mm_ci"] == pytest.approx((high - low) / 2)
    ours, theirs = tukey(results).query("score == 'judge'"), pairwise_tukeyhsd(results["judge"], results["method"])
    np.testing.assert_allclose(ours["p"], theirs.pvalues, atol=1e-4)
    np.testing.assert_allclose(-ours[["high", "low"]], theirs.confint, atol=1e-4)


def test_anova_finds_a_planted_effect_and_needs_two_of_each_sex(results):
    results.loc[(results["method"] == "y") & (results["target_sex"] == "F"), "acoustic_improvement"] += 4
    found = sex_anova(results).query("p < 1e-4")
    assert found[["score", "method", "effect"]].values.tolist() == [["acoustic_improvement", "y", "target_sex"]]
    assert sex_anova(results.query("source < 'e' and target < 'e'")) is None


@pytest.mark.parametrize(("methods", "pairs"), [(2, 2), (3, 6), (9, 56)])
def test_tukey_agrees_with_scipy(methods, pairs):
    samples = np.random.default_rng(0).normal(np.linspace(0, 1, methods)[:, None], size=(methods, pairs))
    results = pd.DataFrame({"method": np.repeat(list("abcdefghi"[:methods]), pairs), "error_mm": samples.ravel()})
    ours = tukey(results.reindex(columns=["method", *SCORES]))
    theirs = scipy.stats.tukey_hsd(*samples)
    upper = np.triu_indices(methods, 1)
    np.testing.assert_allclose(ours["p"], theirs.pvalue[upper], atol=1e-6)
    np.testing.assert_allclose(ours["high"], theirs.confidence_interval().high[upper], rtol=1e-4)
