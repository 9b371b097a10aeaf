import numpy as np
import pytest
import scipy.linalg
import scipy.signal
import torch
from standin import OneDevice
from torch.nn.utils.rnn import pad_sequence

import artnorm_torch as an
from artnorm_torch.evaluation.inversion.probe import mean_correlation, probe
from artnorm_torch.evaluation.inversion.simulations import Recovery, align, fit_simulation, polar, random_paths, recover
from artnorm_torch.functional.smoothing import Smoother
from artnorm_torch.inversion import fitting
from artnorm_torch.inversion.calibration import Example
from artnorm_torch.inversion.clips import clips_of
from artnorm_torch.inversion.loss import EQUAL_VARIANCE

KINDS = ["hard", "soft", "linear"]
PATHS = random_paths(0, 40)
FEATURES = polar(PATHS)


def mimicri(**options):
    return an.Mimicri(dims=2, cutoff_hz=12, frame_rate=50, **options)


@torch.no_grad()
def correlation(model, features=FEATURES):
    return Recovery(PATHS, features, align(model(features)[0].cpu(), PATHS)).correlation()


@pytest.mark.parametrize("kind", KINDS)
def test_each_kind_gives_a_white_map_with_no_empty_cell(kind, device):
    model = mimicri(kind=kind).fit(features := FEATURES.to(device))
    assert not model.training
    assert correlation(model, features) > 0.99
    assert model.suggested_dims == 2
    means = model.codebook(features)[0].flatten(0, 1).cpu()
    torch.testing.assert_close(means.T @ means / len(means), torch.eye(2), atol=1e-3, rtol=0)
    assert len(model.codebook.labels(model.codebook.standardize(features)[0]).unique()) == model.codebook.cells


def test_eigenvalues_match_scipy_on_dense_matrices(monkeypatch):
    monkeypatch.setattr(fitting, "RARE_CELL_FRAMES", 0)
    model = mimicri(kind="hard", cells=20, ridge=0).fit(FEATURES)
    code = model.codebook.design(model.codebook.standardize(FEATURES)[0]).double()
    code = (code - code.mean((0, 1)))[..., 1:]
    smoothed = Smoother(torch.full((40, 100), 1 / EQUAL_VARIANCE), model.band).path(code).flatten(0, 1)
    code = code.flatten(0, 1)
    expected = scipy.linalg.eigh(code.T @ smoothed, code.T @ code, eigvals_only=True)[::-1]
    assert model.eigenvalues.tolist() == pytest.approx(expected.tolist(), abs=1e-5)
    assert an.SmoothnessLoss(12, 50)(model.codebook(FEATURES)[0]).item() == pytest.approx(1 - expected[:2].mean(), 1e-4)


@pytest.mark.parametrize(("scale", "offset"), [(1e-12, 0), (1e12, 0), (torch.tensor([1e4, 1e-3]), 1)])
def test_units_do_not_matter(scale, offset):
    assert correlation(mimicri().fit(features := FEATURES * scale + offset), features) > 0.999


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(("distance", "outlier_distance"), [(1e6, 4.0), (2.0, None)])
def test_a_burst_of_outliers_captures_no_dimension(kind, distance, outlier_distance):
    burst = torch.cat([FEATURES, torch.full((1, 100, 2), distance)])
    lengths = torch.tensor([100] * 40 + [40])
    assert correlation(mimicri(kind=kind, outlier_distance=outlier_distance).fit(burst, lengths)) > 0.98


def test_cells_do_not_run_wild_beyond_the_fitted_range():
    assert recover(fit_simulation("polar", 6), "polar", 10_006).correlation() > 0.9995  # holds radii over 1


def test_learned_variances_find_the_collapsed_cell():
    model = fit_simulation("many_to_one", 0, kind="hard", variances="learned", outlier_distance=None)
    codebook, recovery = model.codebook, recover(model, "many_to_one", 1)
    assert codebook.variances.argmax() == codebook.labels(codebook.standardize(torch.full((1, 2), 10.0))[0])
    assert recovery.correlation(recovery.collapsed) > 0.975


def test_short_gaps_are_filled_and_long_ones_stay_in_range():
    model = mimicri().fit(FEATURES.index_fill(1, torch.tensor([3, 4]), torch.nan))
    whole = model(FEATURES)[0]
    assert (model(FEATURES.index_fill(1, torch.tensor([50, 51]), torch.nan))[0] - whole).abs().max() < 0.3
    gapped = torch.cat([FEATURES, FEATURES * torch.nan, FEATURES.flip(0)], 1).requires_grad_()
    across = model(gapped)[0][:, 100:200]
    assert (whole.amin((0, 1)) - 0.1 < across).all()
    assert (across < whole.amax((0, 1)) + 0.1).all()
    assert torch.autograd.grad(across.sum(), gapped)[0].isfinite().all()


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("options", [{}, {"variances": "learned"}, {"steps": 2}])
@pytest.mark.parametrize(
    "features", [torch.ones(2, 60, 3), torch.ones(1, 1, 3), torch.eye(3).repeat_interleave(20, 0)[None]]
)
def test_fewer_distinct_frames_than_cells(kind, options, features):
    model = mimicri(kind=kind, cells=16, **options).fit(features)
    assert model.codebook.cells == len(features[0].unique(dim=0))
    assert model(features)[0].abs().max() < 3


@pytest.mark.parametrize("kind", ["soft", "linear"])
def test_gradients(kind):
    model = mimicri(kind=kind, cells=3, softness=1).fit(FEATURES.double())
    names, parameters = zip(*model.named_parameters(), strict=True)

    def paths(features, *values):
        state = dict(zip(names, values, strict=True))
        return torch.func.functional_call(model, state, (features, torch.tensor([12, 7])))[0]

    assert torch.autograd.gradcheck(paths, (FEATURES[:2, :12].double().requires_grad_(), *parameters))


@pytest.mark.parametrize("options", [{}, {"kind": "soft", "cells": 64, "variances": "learned"}])
def test_gradient_training_from_a_random_start(options):
    model = mimicri(start="random", steps=120, **options).fit(FEATURES)
    assert correlation(model) > 0.99
    assert 0.8 < model(FEATURES)[0].std() < 1.3


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("variances", ["fixed", "learned"])
def test_a_training_step_never_reads_a_value_on_the_host(kind, variances):
    fit = fitting.MimicriFit(
        model := mimicri(kind=kind, cells=8, variances=variances), clips_of(FEATURES, torch.full((40,), 100))
    )
    model.to("meta")
    with OneDevice():
        fit.loss(fit.views(fit.batch(0), perturbed=True)).backward()
        assert model.codebook.means.grad.is_meta
        assert fit.statistics(fit.views(fit.batch(0))).moments.is_meta


def test_statistics_come_from_all_clips_and_not_only_the_sample(monkeypatch):
    expected = mimicri(cells=1, outlier_distance=None).fit(FEATURES).eigenvalues
    monkeypatch.setattr(fitting, "SAMPLE_FRAMES", 500)
    torch.testing.assert_close(
        mimicri(cells=1, outlier_distance=None).fit(FEATURES).eigenvalues, expected, atol=1e-5, rtol=0
    )


def test_same_seed_same_model_and_state_round_trips(tmp_path):
    random_state = torch.get_rng_state()
    first, second = (mimicri(steps=2, seed=np.int64(3)).fit(FEATURES) for _ in range(2))
    assert torch.equal(torch.get_rng_state(), random_state)
    an.save(first, tmp_path / "model.safetensors")
    (blank := mimicri()).load_state_dict(first.state_dict())
    for model in (second, blank, an.load(tmp_path / "model.safetensors")):
        assert torch.equal(model(FEATURES)[0], first(FEATURES)[0])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: an.Mimicri(2, 25, 50), "Nyquist"),
        (lambda: an.Mimicri(0, 12, 50), "dims"),
        (lambda: mimicri(kind="fuzzy"), "kind must be one of"),
        (lambda: mimicri(cells=0), "cells"),
        (lambda: mimicri(ridge=-1), "ridge"),
        (lambda: mimicri(start="random"), "needs gradient steps"),
        (lambda: mimicri(cells=10**6).fit(FEATURES), "limit"),
        (lambda: mimicri(invariance={"pitch": 1}).fit(FEATURES), "needs audio"),
        (lambda: mimicri()(FEATURES), "not fitted"),
        (lambda: mimicri().fit(FEATURES[0]), "shape"),
        (lambda: mimicri().fit(FEATURES * torch.nan), "nothing to fit"),
        (lambda: mimicri().fit(FEATURES, torch.full((40,), 101)), "between 0 and"),
        (lambda: mimicri().fit(FEATURES, torch.ones(40)), "whole numbers"),
        (lambda: mimicri(cells=2).fit(FEATURES)(FEATURES[..., :1]), "fitted on 2 features"),
    ],
)
def test_bad_input_is_refused(call, message):
    with pytest.raises(ValueError, match=message):
        call()


def test_recovers_real_tongue_movement_through_a_nonlinear_map(stem_e2va):
    lowpass = scipy.signal.butter(6, 8, fs=250, output="sos")
    tracks = [u.track.select(["TM"]).positions[:, 0] for u in stem_e2va.select(speaker="CXY", emotion=["NE", "IA"])]
    tongue = [torch.tensor(scipy.signal.sosfiltfilt(lowpass, track, axis=0)[::5].copy()).float() for track in tracks]
    hidden = (pad_sequence(tongue, batch_first=True) - torch.cat(tongue).mean(0)) / torch.cat(tongue).std(0)
    seen = torch.tanh(torch.tanh(hidden @ torch.randn(2, 32) + torch.randn(32)) @ torch.randn(32, 12) / 4)
    lengths = torch.tensor([len(track) for track in tongue])
    paths = an.Mimicri(2, 8, 50).fit(seen[::2], lengths[::2])(seen, lengths)[0].detach()
    examples = [Example(path[: len(track)], track) for path, track in zip(paths, tongue, strict=True)]
    assert mean_correlation(probe(examples[::2], examples[1::2])) > 0.99
