"""Meta tensors have no values, so any wait for the host raises. `OneDevice` refuses a tensor left on the CPU."""

import pytest
import torch
from standin import OneDevice

import artnorm_torch as an
from artnorm_torch.normalization.fitting import prepare_normalizer


@pytest.mark.parametrize("method", ["classical", "extended", "synthesis", "joint"])
def test_objectives_stay_on_the_device(simulated, method):
    fit = prepare_normalizer(simulated.select(item="s001"), "F1", "M1", method).to("meta")
    with OneDevice():
        fit.objective(fit.normalizer.transform).backward()
    assert all(parameter.grad.is_meta for parameter in fit.normalizer.parameters())


@pytest.mark.parametrize(("neighbours", "method"), [(None, "joint"), (3, "anatomical")])
def test_modules_and_losses_stay_on_the_device(simulated, neighbours, method):
    space = an.fit_speaker_space(simulated.select(item="s001"), method).to("meta")
    units, features = (torch.nn.Parameter(torch.randn(shape)) for shape in ((9, 7, 2), (9, 4)))
    acoustic = an.AcousticLoss(an.SoftKNNSynthesizer(units, features, neighbours)).to("meta")
    batch, speakers = torch.empty(2, 30, 7, 2, device="meta", requires_grad=True), ["M1", "F2"]
    with OneDevice():
        output = space.inverse(space(batch, speakers), speakers)
        (acoustic(output, batch) + an.ArticulatoryLoss()(output, batch)).backward()
    assert all(tensor.grad.is_meta for tensor in (batch, *acoustic.parameters(), *space["F2"].parameters()))


@pytest.mark.parametrize(
    "mistake",
    [
        lambda there, here: there @ here,
        lambda there, here: torch.nn.functional.linear(there, here),
        lambda there, here: there.gather(0, here.long()),
        lambda there, here: torch.linalg.solve_ex(there, here),
    ],
)
def test_the_guard_refuses_an_operand_left_on_the_cpu(mistake):
    there, here = torch.eye(2, device="meta"), torch.eye(2)
    with OneDevice(), pytest.raises(RuntimeError, match="Expected all tensors to be on the same device"):
        mistake(there, here)
