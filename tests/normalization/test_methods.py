"""A user's own transform, objective and optimizer."""

from functools import partial

import numpy as np
import pytest
import torch
from torch import nn

import artnorm_torch as an
from artnorm_torch import storage
from artnorm_torch.normalization.fitting import prepare_normalizer

ADAM = partial(torch.optim.Adam, lr=0.02)


class Network(nn.Module):
    """It mixes the markers, cannot take a gap, and has no inverse, closed form or `arguments`."""

    def __init__(self, markers, width=8, dropout=0.0):
        super().__init__()
        self.layers = nn.Sequential(
            nn.Linear(2 * markers, width), nn.Tanh(), nn.Dropout(dropout), nn.Linear(width, 2 * markers)
        )

    def forward(self, positions):
        assert positions.isfinite().all()
        return positions + 5 * self.layers(positions.flatten(-2) / 30).view_as(positions)


class Shift(nn.Module):
    def __init__(self, markers):
        super().__init__()
        self.shift = nn.Parameter(torch.zeros(markers, 2))

    def forward(self, positions):
        return positions + self.shift


@pytest.fixture(autouse=True)
def nothing_registered(monkeypatch):
    monkeypatch.setattr(storage, "_registered", {})


@pytest.fixture(scope="module")
def gapped(simulated, edited):
    def lose(positions):
        positions[20:40, 2] = torch.nan
        return positions

    return edited(simulated.select(speaker=["F1", "M1"], group=simulated.groups[:4]), positions=lose)


@pytest.fixture(scope="module")
def unseen(simulated):
    pair = prepare_normalizer(simulated.select(group=simulated.groups[8:]), "F1", "M1", "shift").pair
    return pair.positions(pair.pairing)


@pytest.mark.parametrize("optimizer", [None, ADAM], ids=["lbfgs", "adam"])
@pytest.mark.parametrize("objective", ["articulatory", "acoustic", "joint", nn.MSELoss()], ids=str)
@pytest.mark.parametrize("transform", [Network, an.ExtendedProcrustes, an.AffineTransform])
def test_any_transform_trains_on_any_objective_with_any_optimizer(gapped, unseen, transform, objective, optimizer):
    optimizer = optimizer if transform is Network or not optimizer else partial(torch.optim.Adam, lr=1e-3)
    fit = prepare_normalizer(gapped, "F1", "M1", an.Method(transform, objective, optimizer), steps=3)
    before = fit.objective(fit.normalizer.transform).item()
    normalizer = fit.run()
    is_least_squares = isinstance(objective, nn.Module) and transform is not Network  # and so starts at the optimum
    assert fit.objective(normalizer.transform) < before * (1.1 if is_least_squares else 1)
    source, target = unseen
    assert an.ArticulatoryLoss()(normalizer(source), target) < an.ArticulatoryLoss()(source, target)


def test_a_plain_loss_ignores_gaps_as_least_squares_on_the_rest_does(gapped):
    fit = prepare_normalizer(gapped, "F1", "M1", an.Method(Shift, nn.functional.mse_loss))
    source, target = fit.pair.positions(fit.pair.sample)
    np.testing.assert_allclose(fit.run().transform.shift.detach(), np.nanmean(target - source, 0), atol=1e-3)


def test_only_lbfgs_sees_every_frame_at_once(gapped):
    def sizes_seen(optimizer):
        sizes = set()
        method = an.Method(Shift, lambda x, y: sizes.add(len(x)) or (x - y).square().mean(), optimizer)
        an.fit_normalizer(gapped, "F1", "M1", method, steps=1, batch_size=32)
        return sizes

    assert sizes_seen(torch.optim.AdamW) == {32}
    assert min(sizes_seen(torch.optim.LBFGS)) > 800


def test_a_gap_stays_where_it_was_and_is_predicted_for_the_others(gapped, unseen):
    normalizer, source = an.fit_normalizer(gapped, "F1", "M1", an.Method(Network), steps=5), unseen[0]
    lacking = source.index_fill(1, torch.tensor([3]), torch.nan).requires_grad_()
    output = normalizer(lacking)
    assert torch.equal(output.isnan(), lacking.isnan())
    assert (output - normalizer(source)).abs().nanmean() < 0.1
    output.nansum().backward()
    assert all(tensor.grad.isfinite().all() for tensor in (lacking, *normalizer.parameters()))
    with pytest.raises(an.InputError, match="Network has no inverse"):
        normalizer.inverse(source)


def test_the_seed_alone_decides_the_start_and_the_dropout(gapped):
    method, random_state = an.Method(partial(Network, dropout=0.5), optimizer=ADAM), torch.get_rng_state()
    first, again, other = (an.fit_normalizer(gapped, "F1", "M1", method, steps=1, seed=seed) for seed in (0, 0, 1))
    assert torch.equal(torch.get_rng_state(), random_state)
    assert torch.equal(first.outputs.mean, again.outputs.mean)
    assert not torch.equal(first.outputs.mean, other.outputs.mean)


def test_held_out_groups_train_nothing_and_choose_the_step(gapped):
    closed_form = an.fit_normalizer(gapped, "F1", "M1", "kinematic", holdout=0.25)
    expected = an.fit_normalizer(gapped.select(group=gapped.groups[:3]), "F1", "M1", "kinematic")
    torch.testing.assert_close(closed_form.state_dict(), expected.state_dict())

    method = an.Method(partial(Network, width=64))
    fit = prepare_normalizer(gapped, "F1", "M1", method, holdout=0.5, patience=3, steps=500)
    validation = fit.run().summary["validation"]
    assert fit.steps == validation["best_step"] + 3 < 500
    assert fit.validation(fit.normalizer.transform).item() == pytest.approx(validation["loss"])


def test_a_space_takes_a_method_and_a_holdout(simulated, tmp_path):
    method, corpus = an.Method(an.register(Shift), optimizer=ADAM), simulated.select(group=simulated.groups[:3])
    space = an.fit_speaker_space(corpus.select(speaker=["F1", "M1"]), method, holdout=0.3, steps=4)
    assert space["F1"].summary["validation"]["best_step"] > 0
    an.save(space.add(corpus, "F2"), tmp_path / "space")
    with pytest.raises(an.InputError, match="your own method, Shift"):
        an.load(tmp_path / "space").add(corpus, "M2")
    assert an.load(tmp_path / "space").add(corpus, "M2", method).speakers == ("F1", "M1", "F2", "M2")


@pytest.mark.parametrize("transform", [Network, partial(Network, width=5), lambda markers: Network(markers)])
def test_a_registered_transform_is_saved_and_loaded(gapped, transform, tmp_path):
    normalizer = an.fit_normalizer(gapped, "F1", "M1", an.Method(transform), steps=1)
    with pytest.raises(an.InputError, match=r"an\.register\(Network\)"):
        an.save(normalizer, tmp_path / "model")
    an.register(Network)
    an.save(normalizer, tmp_path / "model")
    an.save(an.load(tmp_path / "model"), tmp_path / "model")
    positions = gapped[0].track.positions
    torch.testing.assert_close(an.load(tmp_path / "model")(positions), normalizer(positions), equal_nan=True)
    storage._registered.clear()
    with pytest.raises(an.InputError, match="holds a Network, which is not a class of this release"):
        an.load(tmp_path / "model")


@pytest.mark.parametrize("hidden", [{"width": 5}, {"dropout": 0.3}])
def test_a_transform_that_would_load_as_another_is_refused(gapped, hidden, tmp_path):
    method = an.Method(lambda markers: an.register(Network)(markers, **hidden))
    with pytest.raises(an.InputError, match=r"give Network an arguments\(\) method"):
        an.save(an.fit_normalizer(gapped, "F1", "M1", method, steps=1), tmp_path / "model")


@pytest.mark.parametrize(
    ("method", "cause"),
    [
        (lambda: an.Method(Shift(7)), "not a module itself"),
        (lambda: an.Method(Shift, "acustic"), "did you mean 'acoustic'"),
        (lambda: an.Method(Shift, nn.L1Loss), r"such as torch.nn.L1Loss\(\)"),
        (lambda: an.Method(Shift, nn.L1Loss(reduction="none")), "one number"),
        (lambda: an.Method(Shift, None), "needs an objective"),
        (lambda: an.Method(lambda markers: nn.Flatten(-2)), "must keep the shape"),
        (lambda: Shift, r"give an.Method\(it\)"),
    ],
)
def test_a_faulty_method_is_refused_with_the_cause(gapped, method, cause):
    with pytest.raises(an.InputError, match=cause):
        an.fit_normalizer(gapped, "F1", "M1", method())
