import sys

import pytest
import torch

import artnorm_torch as an


@pytest.fixture(scope="session")
def speech():
    """Four simulated waveforms at 16 kHz, of different lengths."""
    return [utterance.waveform for utterance in an.load_corpus("simulated", speakers=2, sentences=2)]


@pytest.fixture(scope="session")
def saved(speech, tmp_path_factory):
    path = tmp_path_factory.mktemp("models") / "frontend.safetensors"
    an.save(an.fit_frontend(speech, 16000, dims=4, cells=8), path)
    return path


@pytest.fixture
def frontend(saved):
    return an.load(saved)


@pytest.fixture
def batch(speech):
    """Padded waveforms, with noise in the padding, and their lengths."""
    lengths = torch.tensor([16000, 11111, 4079])
    return torch.stack(
        [torch.cat([w[:n], torch.randn(16000 - n)]) for w, n in zip(speech, lengths, strict=False)]
    ), lengths


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems():
    """SpeechBrain lists stand-ins for its old module names, which raise when Hypothesis walks through `sys.modules`."""
    for name, module in list(sys.modules.items()):
        if type(module).__module__ == "speechbrain.utils.importutils":
            del sys.modules[name]
