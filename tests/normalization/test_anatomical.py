"""The default normalizer invents nothing."""

from dataclasses import replace

import pytest
import torch

import artnorm_torch as an
from artnorm_torch.evaluation.comparison import compare
from artnorm_torch.evaluation.normalization.emotions import reversed_effects
from artnorm_torch.evaluation.normalization.traits import planted_traits
from artnorm_torch.normalization.methods import METHODS


@pytest.fixture(scope="module")
def pair(simulated):
    return simulated.select(speaker=["F1", "M1"], group=simulated.groups[:6])


@pytest.fixture(scope="module")
def normalizer(pair):
    return an.fit_normalizer(pair, "F1", "M1")


def positions_of(corpus, speaker):
    return torch.cat([utterance.track.positions for utterance in corpus.select(speaker=speaker)])


def test_each_marker_depends_on_its_own_position_alone(normalizer, pair):
    positions = positions_of(pair, "F1")[::50]
    jacobians = torch.func.vmap(torch.func.jacrev(normalizer))(positions)
    assert normalizer.method == "anatomical"
    assert torch.equal(jacobians.abs().sum((0, 2, 4)) > 0, torch.eye(7, dtype=torch.bool))


@pytest.mark.parametrize("change", [10.0, torch.nan], ids=["slip", "gap"])
def test_a_fault_in_one_marker_moves_no_other(normalizer, pair, change):
    track, faulty = pair[0].track, pair[0].track.positions.clone()
    faulty[40:, 3] += change
    before, after = (normalizer.apply_to(t).positions for t in (track, replace(track, positions=faulty)))
    assert torch.equal(before[:, [0, 1, 2, 4, 5, 6]], after[:, [0, 1, 2, 4, 5, 6]])


def test_the_lips_shut_where_the_targets_do(normalizer, simulated):
    unseen = simulated.select(group=simulated.groups[6:])
    sides = normalizer(positions_of(unseen, "F1")), positions_of(unseen, "M1")
    output, target = ((side[:, 0] - side[:, 1]).norm(dim=1).quantile(0.02) for side in sides)
    assert abs(output - target) < 0.3


def test_the_tongue_stays_under_a_traced_palate_and_comes_back(pair):
    low = pair.speakers["M1"].palate - torch.tensor([0, 3.0])
    normalizer = an.fit_normalizer(an.Corpus(pair, {"M1": {"palate": low}}), "F1", "M1")
    source = positions_of(pair, "F1") + torch.tensor([0, 5.0])
    output = normalizer(source)
    distances = an.TractVariables(normalizer.markers, low)(output)[:, 3::2]
    assert -1 < distances.min() < 0.5
    assert an.TractVariables(normalizer.markers, low)(normalizer.transform.unsqueezed(source))[:, 3::2].min() < -2
    torch.testing.assert_close(normalizer.inverse(output), source, atol=2e-3, rtol=0)


def test_the_sources_palate_lands_near_the_targets(normalizer, pair):
    mapped = normalizer.map_palate(pair.speakers["F1"].palate)
    distances = an.TractVariables(["TT"], pair.speakers["M1"].palate)(mapped[:, None])[:, 0]
    assert distances.abs().median() < 3


def test_a_twin_of_another_size_and_tilt_is_recovered_and_reported(pair, edited):
    own = pair.select(speaker="F1")
    truth = an.ClassicalProcrustes(0.2, 1.25, (30, -9)).requires_grad_(False)
    corpus = an.Corpus([*own, *edited(own, positions=truth, speaker="twin")])
    normalizer, source = an.fit_normalizer(corpus, "F1", "twin"), positions_of(own, "F1")
    assert (normalizer(source) - truth(source)).norm(dim=-1).mean() < 0.05
    assert normalizer.summary["angle_degrees"] == pytest.approx(11.46, abs=0.05)
    assert list(normalizer.summary["markers"]["LL"].values()) == pytest.approx([11.46, 1.25, 1.25, 0], 0.01)
    assert "LL       11.5°    1.25    1.25                  0%" in normalizer.report()
    assert not an.fit_normalizer(corpus, "F1", "twin", rotate=False).transform.angles.any()


def test_the_report_says_what_joint_makes_up_for_a_frozen_jaw(pair, edited):
    frozen = edited(pair, "F1", lambda p: p.index_fill(1, torch.tensor([6]), 3.0))
    normalizer = an.fit_normalizer(frozen, "F1", "M1", "joint")
    assert normalizer.summary["markers"]["MNI"]["from_others"] > 0.99
    assert "predicted, not measured" in normalizer.report()


def test_the_report_says_what_nameless_channels_leave_unheld(pair, edited):
    nameless = edited(pair, track=lambda t: replace(t, markers=[f"ch{n}" for n in range(1, 8)]))
    assert "no lip closure (no markers UL and LL); no palate" in an.fit_normalizer(nameless, "F1", "M1").report()


@pytest.mark.parametrize("method", METHODS)
def test_every_method_makes_a_space_that_has_a_palate(simulated, method, tmp_path):
    corpus = simulated.select(group=simulated.groups[:3])
    an.save(an.fit_speaker_space(corpus.select(speaker=["F1", "M1", "F2"]), method, steps=3), tmp_path / "space")
    space = an.load(tmp_path / "space").add(corpus, "M2")
    outputs = [space[speaker](positions_of(corpus, speaker)) for speaker in space.speakers]
    assert (torch.stack([output.mean(0) for output in outputs]).std(0) < 3).all()
    distances = an.TractVariables(space.markers, space.palate)(torch.cat(outputs))[:, 3::2]
    assert 0 < distances.quantile(0.001) < 5  # a simulated sensor stops 3 mm short of the palate


def test_a_space_without_rotation_turns_nobody(simulated):
    space = an.fit_speaker_space(simulated.select(item="s001"), rotate=False)
    assert [space[speaker].summary["angle_degrees"] for speaker in space.speakers] == [0] * 4


@pytest.mark.parametrize("name", ["xrmb_vowels", "stem_e2va"])
def test_on_real_speakers_it_beats_zscore_and_holds_lips_and_palate(request, name):
    scores = compare(request.getfixturevalue(name), ["zscore", "anatomical"]).groupby("method").mean(numeric_only=True)
    ours, zscore = scores.loc["anatomical"], scores.loc["zscore"]
    assert ours["error_mm"] < 0.98 * zscore["error_mm"]
    assert 0.9 < ours["movement"] < 1.1
    assert ours["above_palate"] < 0.01 < zscore["above_palate"]
    assert (ours["closure_mm"] < 1, ours["from_others"]) == (True, 0)


def test_traits_planted_in_a_real_speaker_survive_a_refit_of_the_space(xrmb_vowels):
    corpus = xrmb_vowels.select(speaker=["JW13", "JW16", "JW57"], group=xrmb_vowels.groups[:40])
    worst = planted_traits(corpus).max(numeric_only=True)
    assert (worst[["frozen_jaw_mm", "no_rounding_mm"]] < 0.3).all()
    assert worst["merger_mm"] < 1  # of 5 mm; raising a vowel takes some of its frames into the palate's squeeze
    assert 0.55 < worst["cut_range"] < 0.8


def test_no_significant_effect_of_an_emotion_is_reversed(stem_e2va):
    effects = reversed_effects(an.Corpus(stem_e2va), "anatomical")
    assert effects["significant"] > 50
    assert effects["reversed"] == 0
