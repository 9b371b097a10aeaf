"""Our modules do what PyTorch's do: under autocast, in 16 bits, on an empty batch and under `torch.func`."""

import copy

import pytest
import torch
from torch.testing import assert_close

import artnorm_torch as an
from artnorm_torch.normalization.methods import METHODS


@pytest.fixture(scope="module")
def corpus(simulated):
    return simulated.select(speaker=["F1", "M1"], group=simulated.groups[:2])


@pytest.fixture(scope="module")
def fits(corpus):
    audio, positions = [utterance.waveform for utterance in corpus], corpus[0].track.positions
    return {
        "normalizer": lambda: an.fit_normalizer(corpus, "F1", "M1"),
        "joint": lambda: an.fit_normalizer(corpus, "F1", "M1", "joint"),
        "space": lambda: an.fit_speaker_space(corpus, "joint")["F1"],
        "synthesizer": lambda: an.SoftKNNSynthesizer.from_frames(positions, positions.flatten(1).sin()),
        "frontend": lambda: an.fit_frontend(audio, 16000, dims=3, cells=8, steps=2),
        "hard": lambda: an.fit_frontend(audio, 16000, dims=3, cells=8, kind="hard"),
        "tracker": lambda: an.calibrate(an.fit_frontend(audio, 16000, dims=3, cells=8), corpus.select(speaker="F1")),
    }


@pytest.fixture(scope="module", params=["normalizer", "joint", "space", "synthesizer", "frontend", "hard", "tracker"])
def case(request, fits, corpus):
    """How to fit a module, the module, and a batch that it takes."""
    module = fits[request.param]()
    hears = isinstance(module, an.ArticulatoryFrontend | an.MarkerTracker)
    positions = corpus[0].track.positions[None, 40:60].clone()
    positions[0, 3, 2] = torch.nan
    return fits[request.param], module, corpus[0].waveform[None, :8000] if hears else positions


def output_of(module, batch):
    output = module(batch)
    return output[0] if isinstance(output, tuple) else output


def test_autocast_changes_neither_a_fit_nor_its_output(case):
    fit, module, batch = case
    with torch.autocast("cpu", torch.bfloat16):
        fitted_under, output = fit(), output_of(module, batch)
    assert_close(fitted_under.state_dict(), module.state_dict(), atol=0, rtol=0)
    assert_close(output, output_of(module, batch), atol=1e-4, rtol=0, equal_nan=True)


def test_a_fit_made_in_inference_mode_trains(case):
    fit, _, batch = case
    with torch.inference_mode():
        module = fit()
    output_of(module, batch.clone().requires_grad_()).nansum().backward()
    assert [name for name, parameter in module.named_parameters() if parameter.grad is None] == []


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16])
def test_16_bit_modules_run(case, dtype):
    _, module, batch = case
    expected, small = output_of(module, batch), copy.deepcopy(module).to(dtype)
    output = output_of(small, batch.to(dtype))
    assert output.dtype == dtype
    assert torch.equal(output.isnan(), expected.isnan())
    assert (output - expected).abs().nanmean() < 0.3
    if hasattr(small, "inverse"):
        assert (small.inverse(output) - batch).abs().nanmean() < 0.5


def test_an_empty_batch_gives_an_empty_output(case):
    _, module, batch = case
    assert output_of(module, batch[:0]).shape == (0, *output_of(module, batch).shape[1:])


def test_vmap_and_jacrev_agree_with_plain_calls(case):
    _, module, batch = case
    batches = torch.stack([batch, batch.flip(1)])
    mapped = torch.func.vmap(lambda one: output_of(module, one))(batches)
    assert_close(mapped[1], output_of(module, batches[1]), atol=1e-3, rtol=0, equal_nan=True)

    def some_outputs(one):
        return output_of(module, one)[0, 3:5].nan_to_num()

    expected = torch.autograd.functional.jacobian(some_outputs, batch)
    assert_close(torch.func.jacrev(some_outputs)(batch), expected, atol=1e-3, rtol=1e-3)


def test_hard_cells_have_no_unused_parameter_after_loading_either(fits, corpus, tmp_path):
    an.save(fits["hard"](), tmp_path / "hard")
    frontend = an.load(tmp_path / "hard").requires_grad_(True)
    frontend(corpus[0].waveform[None])[0].sum().backward()
    assert all(parameter.grad is not None for parameter in frontend.parameters())


@pytest.mark.parametrize("optimizer", [None, torch.optim.SGD])
def test_a_loss_that_is_not_finite_stops_a_fit(corpus, optimizer):
    method = an.Method(METHODS["extended"].transform, lambda output, target: (output - target).log().mean(), optimizer)
    with pytest.raises(an.InputError, match="not finite"):
        an.fit_normalizer(corpus, "F1", "M1", method)


def test_a_codebook_that_diverges_stops_its_fit(corpus):
    with pytest.raises(an.InputError, match="not finite"):
        an.fit_frontend([corpus[0].waveform], 16000, dims=2, cells=4, steps=3, learning_rate=1e30)


def test_a_sound_files_column_is_not_taken_for_a_batch(fits):
    with pytest.raises(an.InputError, match=r"\(16000, 1\) is \(samples, channels\)"):
        fits["hard"]()(torch.zeros(16000, 1))
