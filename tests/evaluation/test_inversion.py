import numpy as np
import pytest
import scipy.spatial
import torch

import artnorm_torch as an
from artnorm_torch.data.splits import hold_out
from artnorm_torch.evaluation.inversion import simulations
from artnorm_torch.evaluation.inversion.probe import BASELINE, BLIND, mean_correlation, probe, probe_frontend
from artnorm_torch.inversion.calibration import Example

PAPER = {"kind": "hard", "scaling": "shared", "outlier_distance": None, "ridge": 0}


def test_the_probe_matches_numpy_and_ignores_utterance_means():
    inputs, mixing = torch.randn(6, 50, 3).double(), torch.randn(3, 4).double()
    positions = inputs @ mixing + torch.randn(6, 50, 4)
    examples = [Example(x + 9 * i, y - 5 * i) for i, (x, y) in enumerate(zip(inputs, positions, strict=True))]
    x, y = ((side - side.mean(1, keepdim=True)).flatten(0, 1).numpy() for side in (inputs, positions))
    predicted = x[200:] @ np.linalg.lstsq(x[:200], y[:200])[0]
    expected = np.mean([np.corrcoef(predicted[:, column], y[200:, column])[0, 1] for column in range(4)])
    assert mean_correlation(probe(examples[:4], examples[4:])) == pytest.approx(expected)


def test_holds_out_whole_sentences(simulated):
    train, test = hold_out(simulated, 0.33)
    assert (train.groups, test.groups) == (simulated.groups[:8], simulated.groups[8:])
    with pytest.raises(ValueError, match="cannot hold out"):
        hold_out(simulated, 1)


def test_the_simulation_is_the_papers():
    paths = simulations.random_paths(0)
    assert (paths.norm(dim=-1) > simulations.RADIUS).float().mean() == pytest.approx(0.013, abs=0.003)
    assert simulations.signal_to_noise_db(0.5**0.5) == pytest.approx(0)
    other = 3 * paths.flip(-1) + torch.randn_like(paths)
    disparity = scipy.spatial.procrustes(paths.flatten(0, 1), other.flatten(0, 1))[2]
    error = (simulations.align(other, paths) - paths).square().sum() / (paths - paths.mean((0, 1))).square().sum()
    assert error == pytest.approx(disparity, 1e-4)


@pytest.mark.parametrize(
    ("name", "score", "options", "paper", "default"),
    [
        ("polar", "r", {}, 0.994, 0.999),
        ("swiss_roll", "r", {}, 0.98, 0.999),
        ("many_to_one", "r collapsed", {"variances": "learned"}, 0.98, 0.992),
    ],
)
def test_reaches_the_papers_figures_and_the_defaults_pass_them(name, score, options, paper, default):
    assert min(row[score] for row in simulations.study(name, [256], 3, False, **PAPER | options)[0]) >= paper
    assert min(row[score] for row in simulations.study(name, ["auto"], 3, True)[0]) >= default


def test_blind_dimensions_beat_smoothed_mfccs_on_real_speech(stem_e2va):
    gains = []
    for speaker in stem_e2va.speakers:
        train, test = hold_out(an.Corpus(stem_e2va.select(speaker=speaker)), 1 / 3)
        probed = probe_frontend(an.fit_frontend([u.waveform for u in train], 16000), train, test)
        gains.append(probed[BLIND].correlation - probed[BASELINE].correlation)
    assert np.mean(gains) >= 0.02
