"""Meta tensors have no values, so any wait for the host, or any tensor left on the CPU, raises."""

import pytest
import torch

import artnorm_torch as an
from artnorm_torch.normalization.fitting import prepare_normalizer


@pytest.mark.parametrize("method", ["classical", "extended", "synthesis", "joint"])
def test_objectives_stay_on_the_device(simulated, method):
    fit = prepare_normalizer(simulated.select(item="s001"), "F1", "M1", method).to("meta")
    fit.objective(fit.normalizer.transform).backward()
    assert all(parameter.grad.is_meta for parameter in fit.normalizer.parameters())


@pytest.mark.parametrize("neighbours", [None, 3])
def test_modules_and_losses_stay_on_the_device(simulated, neighbours):
    space = an.fit_speaker_space(simulated.select(item="s001")).to("meta")
    units, features = (torch.nn.Parameter(torch.randn(shape)) for shape in ((9, 7, 2), (9, 4)))
    acoustic = an.AcousticLoss(an.SoftKNNSynthesizer(units, features, neighbours)).to("meta")
    batch, speakers = torch.empty(2, 30, 7, 2, device="meta", requires_grad=True), ["M1", "F2"]
    output = space.inverse(space(batch, speakers), speakers)
    (acoustic(output, batch) + an.ArticulatoryLoss()(output, batch)).backward()
    assert all(tensor.grad.is_meta for tensor in (batch, *acoustic.parameters(), *space["F2"].parameters()))
