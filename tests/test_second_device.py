"""The fits, the training commands and the adapters on a device that is not the host: CUDA, or a stand-in for it."""

from functools import partial

import pytest
import torch
from torch.testing import assert_close

import artnorm_torch as an
from artnorm_torch.evaluation.comparison import compare
from artnorm_torch.integrations.espnet import EspnetFrontend
from artnorm_torch.integrations.lhotse import LhotseConfig, LhotseExtractor
from artnorm_torch.integrations.nemo import NemoPreprocessor
from artnorm_torch.integrations.speechbrain import SpeechBrainFeatures
from artnorm_torch.normalization.fitting import Fit
from artnorm_torch.normalization.methods import METHODS

TINY = ["data=simulated", "data.speakers=2", "data.sentences=2", "data.syllables=2"]
WITH_ADAM = an.Method(an.ExtendedProcrustes, "joint", partial(torch.optim.Adam, lr=0.01), name="adam")


@pytest.fixture(scope="module")
def corpus():
    corpus = an.load_corpus("simulated", speakers=3, sentences=2, syllables=3)
    return an.Corpus(corpus, corpus.speakers)


@pytest.fixture(scope="module")
def saved(corpus, tmp_path_factory):
    path = tmp_path_factory.mktemp("model") / "frontend.safetensors"
    an.save(an.fit_frontend([utterance.waveform for utterance in corpus], 16000, dims=3, cells=4), path)
    return path


def test_the_device_refuses_the_hosts_tensors(second_device):
    with pytest.raises(RuntimeError, match="same device"):
        torch.eye(2, device=second_device) @ torch.eye(2)


@pytest.mark.parametrize("method", [*METHODS, pytest.param(WITH_ADAM, id="adam")])
def test_a_normalizer_is_fitted_and_applied(corpus, second_device, method):
    there = an.fit_normalizer(corpus, "F1", "M1", method, second_device, steps=1, holdout=0.5)
    here = an.fit_normalizer(corpus, "F1", "M1", method, steps=1, holdout=0.5)
    assert {tensor.device for tensor in there.state_dict().values()} == {second_device}
    track = corpus[0].track.select(corpus[0].track.markers[1:])
    assert_close(there.apply_to(track).positions, here.apply_to(track).positions, atol=0.05, rtol=0, equal_nan=True)


def test_a_space_is_fitted_and_extended(corpus, second_device):
    space = an.fit_speaker_space(corpus.select(speaker=["F1", "M1"]), device=second_device, steps=1).add(corpus, "F2")
    batch = corpus[0].track.positions.expand(2, -1, -1, -1).to(second_device)
    assert_close(space.inverse(space(batch, ["F2", "M1"]), ["F2", "M1"]).cpu(), batch.cpu(), atol=0.01, rtol=0)


def test_a_comparison_steps_its_fits_there(corpus, second_device, monkeypatch):
    devices, step = set(), Fit.step
    monkeypatch.setattr(
        Fit, "step", lambda fit, draws: devices.add(fit.normalizer.inputs.mean.device) or step(fit, draws)
    )
    compare(corpus.select(speaker=["F1", "M1"]), ["extended"], device=second_device, steps=1)
    assert devices == {second_device}


@pytest.mark.parametrize("options", [{"steps": 1, "variances": "learned"}, {"kind": "hard"}])
def test_a_front_end_is_fitted_and_calibrated(corpus, second_device, options):
    audio = [utterance.waveform for utterance in corpus.select(speaker="F1")]
    frontend = an.fit_frontend(audio, 16000, dims=3, cells=4, device=second_device, **options)
    positions = an.calibrate(frontend, corpus.select(speaker="F1")).track(audio[0], 16000).positions
    assert positions.device == second_device
    assert positions.isfinite().all()


@pytest.mark.parametrize(
    ("command", "options", "model"),
    [
        ("normalize", ["source=F1", "target=M1", "method=extended", "method.steps=3", "holdout=0.5"], "normalizer"),
        ("invert", ["model.dims=2", "model.cells=4", "model.steps=3", "holdout=0.5"], "frontend"),
    ],
)
def test_a_training_command_resumes(artnorm, second_device, command, options, model):
    stopped = artnorm(command, *TINY, *options, "trainer.max_steps=1")
    resumed = artnorm(command, *TINY, *options, f"trainer.resume={stopped}")
    unbroken = artnorm(command, *TINY, *options)
    ours, expected = (an.load(run / f"{model}.safetensors").state_dict() for run in (resumed, unbroken))
    assert_close(ours, expected, atol=1e-3, rtol=0)


def test_the_papers_experiments_run_there(artnorm, second_device, monkeypatch):
    devices, forward = set(), an.Mimicri.forward
    monkeypatch.setattr(an.Mimicri, "forward", lambda model, x: devices.add(x.device) or forward(model, x))
    artnorm("invert", "experiment=polar", "simulation.seeds=1", "model.cells=4")
    assert devices == {second_device}


def test_the_adapters_give_what_they_give_on_the_host(saved, second_device):
    waveforms, lengths = torch.randn(2, 4000), torch.tensor([4000, 2500])
    for adapter in (EspnetFrontend, NemoPreprocessor):
        module = adapter(saved, filterbanks=8, sample_rate=8000)
        expected = module(waveforms, lengths)[0]
        features = module.to(second_device)(waveforms.to(second_device), lengths.to(second_device))[0]
        features.sum().backward()
        assert_close(features.cpu(), expected, atol=1e-3, rtol=0)
    there, here = (LhotseExtractor(LhotseConfig(saved, device=str(name))) for name in (second_device, "cpu"))
    assert_close(
        there.extract(waveforms[0].numpy(), 16000), here.extract(waveforms[0].numpy(), 16000), atol=1e-3, rtol=0
    )


def test_a_frozen_adapter_follows_its_input_as_speechbrains_fbank_does(saved, second_device):
    adapter, waveforms, shares = SpeechBrainFeatures(saved, filterbanks=8), torch.randn(2, 4000), torch.tensor([1, 0.6])
    expected = adapter(waveforms, shares)
    features = adapter(waveforms.to(second_device), shares.to(second_device))
    assert features.device == second_device
    assert_close(features.cpu(), expected, atol=1e-3, rtol=0)
