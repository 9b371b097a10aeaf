import re
import sys

import pytest
import safetensors.torch
import torch

import artnorm_torch as an
from artnorm_torch.evaluation.inversion.probe import ABLATION, BASELINE, BLIND, hold_out, probe_frontend
from artnorm_torch.features import pretrained
from artnorm_torch.inversion import FrontendStream, PretrainedFeatures

transformers = pytest.importorskip("transformers")


def saved_model(folder, kind="wav2vec2", **settings):
    """The folder of a small random model."""
    sizes = {"hidden_size": 16, "num_hidden_layers": 5, "num_attention_heads": 2, "intermediate_size": 16}
    config = transformers.AutoConfig.for_model(kind, conv_dim=[8] * 7, **sizes, **settings)
    transformers.AutoModel.from_config(config).save_pretrained(folder)
    return folder


@pytest.fixture(scope="module", params=[False, True], ids=["norm after", "norm before"])
def tiny(request, tmp_path_factory):
    return saved_model(tmp_path_factory.mktemp("model"), do_stable_layer_norm=request.param)


@pytest.mark.parametrize(
    ("kind", "settings"),
    [
        *((kind, {}) for kind in ("wav2vec2", "hubert", "wavlm", "data2vec-audio")),
        *((kind, {"do_stable_layer_norm": True}) for kind in ("wav2vec2", "hubert", "wavlm")),
    ],
)
def test_gives_the_whole_models_layers_and_builds_no_later_one(tmp_path, kind, settings):
    tiny = saved_model(tmp_path, kind, **settings)
    features, waveform = PretrainedFeatures(tiny, [1, 3]).train(), torch.randn(1, 3200)
    padded = torch.nn.functional.pad((waveform - waveform.mean()) / waveform.std(correction=0), (200, 200))
    states = transformers.AutoModel.from_pretrained(tiny)(padded, output_hidden_states=True).hidden_states
    frames, lengths = features(waveform, torch.tensor([3200]))
    torch.testing.assert_close(frames, torch.cat([states[1], states[3]], -1), atol=1e-4, rtol=1e-4)
    assert (lengths.tolist(), features.frame_rate, len(features.model.encoder.layers)) == ([11], 50, 3)


def test_any_length_rate_and_padding(tiny, monkeypatch):
    monkeypatch.setattr(pretrained, "PIECE_FRAMES", 20)
    features, waveforms = PretrainedFeatures(tiny, sample_rate=8000), torch.randn(4, 8000)
    frames, lengths = features(waveforms, torch.tensor([8000, 3200, 5, 0]))
    assert lengths.tolist() == [51, 21, 1, 1]
    assert frames.isfinite().all()
    torch.testing.assert_close(frames[1, :21], features(waveforms[1:2, :3200], torch.tensor([3200]))[0][0])


def test_saves_weights_only_once_they_are_fine_tuned(tiny, simulated, tmp_path):
    waveform, path = simulated[0].waveform, tmp_path / "frontend.safetensors"
    frontend = an.fit_frontend([waveform], 16000, dims=3, features=tiny, layer=2)
    an.save(frontend, path)
    assert not [key for key in safetensors.torch.load_file(path) if key.startswith("features")]
    torch.testing.assert_close(an.load(path)(waveform[None]), frontend(waveform[None]))
    with pytest.raises(ValueError, match="only an MFCC front end can stream"):
        FrontendStream(frontend)

    before = frontend.requires_grad_(True)(waveform[None])[0]
    before.square().mean().backward()
    torch.optim.Adam(frontend.features.parameters()).step()
    an.save(frontend.requires_grad_(False), path)
    an.save(an.load(path), path)
    after = frontend(waveform[None])[0]
    assert not torch.allclose(before, after)
    torch.testing.assert_close(an.load(path)(waveform[None])[0], after)


def test_bad_requests(tiny, tmp_path, monkeypatch):
    with pytest.raises(ValueError, match="layers 0 to 5"):
        PretrainedFeatures(tiny, 6)
    with pytest.raises(ValueError, match="neither 'mfcc' nor a speech model"):
        PretrainedFeatures(tmp_path)
    (tmp_path / "config.json").write_text('{"model_type": "own", "auto_map": {"AutoConfig": "own.Config"}}')
    (tmp_path / "own.py").write_text("raise SystemExit('this must not run')")
    refusal = "requires you to execute" if transformers.__version__.startswith("4.45.") else "custom code"
    with pytest.raises(ValueError, match=refusal):
        PretrainedFeatures(tmp_path)
    monkeypatch.setitem(sys.modules, "transformers", None)
    with pytest.raises(ImportError, match=re.escape('pip install "artnorm-torch[ssl]"')):
        PretrainedFeatures(tiny)


def test_wav2vec2_beats_its_baselines_on_real_speech(stem_e2va):
    train, test = hold_out(stem_e2va.select(speaker="CXY", emotion=["NE", "IA"]), 1 / 3)
    frontend = an.fit_frontend([u.waveform for u in train], 16000, features="facebook/wav2vec2-base-960h")
    assert re.fullmatch("[0-9a-f]{40}", frontend.features.arguments()["revision"])
    r = {name: probed.correlation for name, probed in probe_frontend(frontend, train, test).items()}
    assert r[BLIND] > max(r[BASELINE], r[ABLATION]) + 0.02
