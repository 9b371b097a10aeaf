import sys
from importlib.machinery import ModuleSpec
from importlib.util import module_from_spec

import pytest
import torch
import yaml
from torch.testing import assert_close

from artnorm_torch.integrations.espnet import EspnetFrontend


@pytest.mark.parametrize(("fs", "frames"), [(None, 101), (16000, 101), ("16k", 101), ("8K", 201), ("44.1k", 37)])
def test_it_follows_the_convention(saved, batch, fs, frames):
    frontend = EspnetFrontend(saved, fs=fs, filterbanks=6)
    features, lengths = frontend(input=batch[0], input_lengths=batch[1])
    assert features.shape == (3, frames, frontend.output_size()) == (3, lengths.max(), 10)


def test_it_gets_its_fit_back_after_initialization(saved, frontend, batch):
    adapter = EspnetFrontend(saved)
    for parameter in adapter.parameters():
        parameter.data.normal_()
    adapter.reload_pretrained_parameters()
    assert_close(adapter(*batch), frontend(*batch))


def test_espnet_builds_and_trains_a_model_on_it(saved, frontend, batch, tmp_path, monkeypatch):
    # ESPnet imports g2p_en, and importing the real one starts downloads.
    monkeypatch.setitem(sys.modules, "g2p_en", module_from_spec(ModuleSpec("g2p_en", None)))
    asr = pytest.importorskip("espnet2.tasks.asr", reason="ESPnet is not installed")
    asr.frontend_choices.classes["artnorm"] = EspnetFrontend
    config = {
        "frontend": "artnorm",
        "frontend_conf": {"frontend": str(saved), "fs": "16k", "filterbanks": 20},
        "init": "xavier_uniform",
        "encoder": "conformer",
        "encoder_conf": {"output_size": 16, "num_blocks": 1, "linear_units": 16},
        "model_conf": {"ctc_weight": 1.0},
        "token_list": ["<blank>", "<unk>", "a", "b", "<sos/eos>"],
    }
    (tmp_path / "train.yaml").write_text(yaml.safe_dump(config))
    model = asr.ASRTask.build_model(asr.ASRTask.get_parser().parse_args(["--config", str(tmp_path / "train.yaml")]))
    assert_close(model.frontend(*batch)[0][..., 20:], frontend(*batch)[0])

    loss, *_ = model(*batch, torch.tensor([[2, 3]] * 3), torch.tensor([2] * 3))
    loss.backward()
    assert 0 < model.frontend.features.frontend.mimicri.codebook.means.grad.norm() < torch.inf
