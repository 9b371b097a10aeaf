import numpy as np
import pytest
import torch
from scipy.spatial import cKDTree

import artnorm_torch as an
from artnorm_torch.data.measures import estimate_palate
from artnorm_torch.data.simulator.anatomy import MARKERS, Anatomy
from artnorm_torch.data.simulator.gestures import perform

PALATE = torch.tensor([[0.0, 0.0], [-10.0, 12.0], [-30.0, 21.0], [-55.0, 18.0]], dtype=torch.float64)


def test_distance_and_place_agree_with_a_dense_search():
    along = np.r_[0, np.linalg.norm(np.diff(PALATE, axis=0), axis=1).cumsum()]
    places = np.linspace(0, along[-1], 100_000)
    dense = np.stack([np.interp(places, along, PALATE[:, axis]) for axis in range(2)], 1)
    points = torch.tensor([-45.0, -5.0]) + torch.rand(300, 2).double() * torch.tensor([30, 12])
    distances, nearest = cKDTree(dense).query(points)
    for palate in (PALATE, PALATE[torch.randperm(4)]):
        measured = an.TractVariables(["tongue tip"], palate)(points[:, None])
        np.testing.assert_allclose(measured, np.stack([distances, places[nearest]], 1), atol=1e-3)
    assert an.TractVariables(["TT"], PALATE)(torch.tensor([[-30.0, 23.0]]))[0] == pytest.approx(-2)


def test_gradients_are_right_and_a_gap_spoils_only_what_needs_it():
    variables = an.TractVariables(["UL", "LL", "JAW", "TT", "REF"], PALATE)
    positions = (torch.randn(4, 5, 2).double() * 5 - 10).requires_grad_()
    assert torch.autograd.gradcheck(variables, positions)
    gapped = positions.index_fill(1, torch.tensor([1]), torch.nan)
    assert variables(gapped).isnan().all(0).tolist() == [True, True, False, False, False]
    assert torch.autograd.grad(variables(gapped).nansum(), positions)[0].isfinite().all()


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("traced", [True, False])
def test_they_agree_with_the_simulators_own_constrictions(seed, traced):
    random = np.random.default_rng(seed)
    anatomy = Anatomy.draw("FM"[seed % 2], random)
    phones = [
        phone for consonant in ("b", "d", "k", "s", "sh", "l") for vowel in "aeiou" for phone in (consonant, vowel)
    ]
    posture, _ = perform(phones, 1.0, random)
    positions = torch.from_numpy(anatomy.markers(posture))
    variables = an.TractVariables(MARKERS, torch.from_numpy(anatomy.palate()) if traced else None)
    measured = dict(zip(variables.names, variables(positions).T, strict=True))
    widths = anatomy.widths(posture, anatomy.tongue_places).T
    truth = {"LA": anatomy.lip_opening(posture), "LP": posture.rounding, "JO": posture.jaw}
    for name, expected in (truth | {f"T{number}_distance": widths[number - 1] for number in (1, 2, 3)}).items():
        assert np.corrcoef(measured[name], expected)[0, 1] > (0.85 if name == "LP" else 0.93), name


def test_an_estimated_palate_ignores_strays_and_is_saved(simulated, tmp_path):
    positions = torch.cat([utterance.track.positions for utterance in simulated.select(speaker="M1")])
    clean = an.TractVariables(MARKERS).fit(positions)
    positions[[5, 900], 3, 1] += 20
    an.save(an.TractVariables(MARKERS).fit(positions), tmp_path / "variables")
    torch.testing.assert_close(an.load(tmp_path / "variables").palate, clean.palate, atol=0.3, rtol=0)


def test_the_tongue_tip_comes_nearest_a_real_palate_in_each_s(real_data):
    table = an.to_table(an.load_corpus("xrmb", real_data / "formats/xrmb"), by="label").query("label in ('S', 'AA1')")
    fricatives, vowels = (table[table["label"] == phone]["T1_distance_mm"].dropna() for phone in ("S", "AA1"))
    assert len(fricatives) == 9
    assert fricatives.max() < 10 < 20 < vowels.min()


def test_positions_in_micrometres_give_an_outline_of_bounded_size():
    assert len(estimate_palate(10_000 * torch.randn(1000, 2, 2), ["TT", "TD"])) <= 200
