import json
import os
import re
import subprocess
import sys

import pytest
import safetensors.torch
import torch

import artnorm_torch as an
from artnorm_torch.data.splits import hold_out
from artnorm_torch.evaluation.inversion.probe import ABLATION, BASELINE, BLIND, probe_frontend
from artnorm_torch.features.wav2vec2 import Wav2Vec2Encoder
from artnorm_torch.features.whisper import WhisperEncoder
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
    monkeypatch.setattr(Wav2Vec2Encoder, "piece_frames", 20)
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
    with pytest.raises(ValueError, match="cannot stream"):
        FrontendStream(frontend)

    before = frontend.requires_grad_(True)(waveform[None])[0]
    before.square().mean().backward()
    torch.optim.Adam(frontend.features.parameters()).step()
    an.save(frontend.requires_grad_(False), path)
    an.save(an.load(path), path)
    after = frontend(waveform[None])[0]
    assert not torch.allclose(before, after)
    torch.testing.assert_close(an.load(path)(waveform[None])[0], after)


@pytest.fixture(scope="module")
def tiny_whisper(tmp_path_factory):
    folder = tmp_path_factory.mktemp("whisper")
    sizes = {"d_model": 16, "encoder_layers": 4, "encoder_ffn_dim": 16, "decoder_layers": 1, "decoder_ffn_dim": 16}
    config = transformers.WhisperConfig(encoder_attention_heads=2, decoder_attention_heads=2, init_std=0.2, **sizes)
    transformers.WhisperForConditionalGeneration(config).save_pretrained(folder)
    return folder


@pytest.fixture(params=["wav2vec2", "wavlm", "whisper"])
def any_family(request, tmp_path, tiny_whisper):
    return tiny_whisper if request.param == "whisper" else saved_model(tmp_path, request.param)


def encoded(features, waveform):
    return features(waveform[None], torch.tensor([len(waveform)]))[0][0]


def test_whisper_gives_transformers_layers_on_30_seconds(tiny_whisper, monkeypatch):
    monkeypatch.setattr(WhisperEncoder, "piece_frames", 1500)
    features, waveform = PretrainedFeatures(tiny_whisper, [0, 3]), torch.zeros(480_000)
    waveform[1000:-1000] = torch.randn(478_000) * torch.linspace(0, 1, 478_000)
    mels = transformers.WhisperFeatureExtractor()(waveform, sampling_rate=16000, return_tensors="pt").input_features
    padded = torch.nn.functional.pad(waveform, (200, 199))
    batch, _ = features.encoder.log_mels(padded[None], torch.tensor([len(padded)]))
    ours = batch[0].T
    gain = (ours - mels[0]).median()  # it hears every recording at one level
    torch.testing.assert_close(ours, mels[0] + gain, atol=1e-3, rtol=0)
    states = transformers.AutoModel.from_pretrained(tiny_whisper).encoder(mels + gain, output_hidden_states=True)
    expected = torch.cat([states.hidden_states[0], states.hidden_states[3]], -1)[0]
    torch.testing.assert_close(encoded(features, waveform[:-1])[:-1], expected[:-1], atol=2e-2, rtol=0)
    assert len(features.model.layers) == 3


@pytest.mark.parametrize("fast", [False, True])
def test_no_utterance_depends_on_its_batch(any_family, fast):
    features, lengths = PretrainedFeatures(any_family, 2, fast=fast), torch.tensor([150_000, 3210, 5, 0])
    waveforms = torch.randn(4, 150_000)
    frames, counts = features(waveforms, lengths)
    assert counts.tolist() == [469, 11, 1, 1]
    for row, count, waveform, length in zip(frames, counts, waveforms, lengths, strict=True):
        torch.testing.assert_close(row[:count], encoded(features, waveform[:length]), atol=1e-4, rtol=0)
        assert not row[count:].any()
    assert features(waveforms[:0], lengths[:0])[0].shape[::2] == (0, 16)


def test_a_second_device_gives_the_hosts_frames_and_gradients(any_family, second_device):
    features, lengths = PretrainedFeatures(any_family, 2), torch.tensor([150_000, 3210, 5, 0])
    waveforms, direction = torch.randn(4, 150_000), torch.randn(4, 469, 16)

    def on(device):
        batch = waveforms.to(device).requires_grad_()
        frames = features.to(device)(batch, lengths)[0]
        return frames.cpu(), torch.autograd.grad(frames, batch, direction.to(device))[0][:2].cpu()

    for here, there in zip(on("cpu"), on(second_device), strict=True):
        assert (there - here).abs().max() < 0.01 * here.abs().max()  # CUDA convolves in TensorFloat-32


@pytest.mark.parametrize("gain", [0.01, 32768])
def test_the_level_does_not_matter(any_family, gain):
    features, waveform = PretrainedFeatures(any_family, 2), 0.1 * torch.randn(8000)
    expected = encoded(features, waveform)
    assert (encoded(features, gain * waveform) - expected).std() < 0.02 * expected.std()


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16])
def test_a_16_bit_model_runs(any_family, dtype):
    features, waveform = PretrainedFeatures(any_family, 2, fast=True), torch.randn(8000)
    expected = encoded(features, waveform)
    frames = encoded(features.to(dtype), waveform.to(dtype))
    assert frames.dtype == dtype
    assert (frames - expected).std() < 0.1 * expected.std()


@pytest.mark.parametrize("layer", [0, 2])
def test_an_unfrozen_model_has_no_unused_parameter(any_family, layer):
    features = PretrainedFeatures(any_family, layer).requires_grad_(True)
    encoded(features, torch.nn.functional.pad(torch.randn(2000), (0, 2000))).square().sum().backward()
    assert all(weight.grad is not None and weight.grad.isfinite().all() for weight in features.parameters())


@pytest.mark.parametrize("family", ["tiny", "tiny_whisper"])
def test_a_batch_needs_no_value_from_the_device(tiny, tiny_whisper, family):
    features = PretrainedFeatures(tiny if family == "tiny" else tiny_whisper, 2, fast=True).to("meta")
    assert features(torch.empty(2, 8000, device="meta"), torch.tensor([8000, 500]))[0].shape == (2, 26, 16)


def test_weights_published_only_as_a_pickle_load_but_run_no_code(tmp_path):
    class Trap:
        def __reduce__(self):
            return (tmp_path / "ran").touch, ()

    waveform, file = torch.randn(4000), saved_model(tmp_path, "wavlm") / "model.safetensors"
    expected = encoded(PretrainedFeatures(tmp_path), waveform)
    torch.save(safetensors.torch.load(file.read_bytes()), tmp_path / "pytorch_model.bin")
    file.unlink()
    torch.testing.assert_close(encoded(PretrainedFeatures(tmp_path), waveform), expected)
    torch.save({"weight": Trap()}, tmp_path / "pytorch_model.bin")
    with pytest.raises(an.InputError):
        PretrainedFeatures(tmp_path)
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("damage", ["renamed", "reshaped"])
def test_a_checkpoint_that_does_not_match_is_refused(tmp_path, damage):
    file, key = saved_model(tmp_path) / "model.safetensors", "feature_projection.projection.weight"
    weights = safetensors.torch.load(file.read_bytes())
    weights |= {"other": weights.pop(key)} if damage == "renamed" else {key: torch.zeros(3, 3)}
    safetensors.torch.save_file(weights, file, {"format": "pt"})
    with pytest.raises(an.InputError, match=f"do not match.*{key}"):
        PretrainedFeatures(tmp_path)


def test_a_model_trained_on_raw_waveforms_hears_them_at_their_usual_level(tmp_path):
    folder = saved_model(tmp_path, feat_extract_norm="layer", conv_bias=True)
    waveform = 0.05 * torch.nn.functional.layer_norm(torch.randn(3200), (3200,))
    released = PretrainedFeatures(folder, 2)
    an.save(released, tmp_path / "released")
    (folder / "preprocessor_config.json").write_text(json.dumps({"do_normalize": False}))
    an.save(PretrainedFeatures(folder, 2), tmp_path / "new")
    padded = torch.nn.functional.pad(waveform, (200, 200))[None]
    raw = transformers.AutoModel.from_pretrained(folder)(padded, output_hidden_states=True).hidden_states[2][0]
    torch.testing.assert_close(encoded(an.load(tmp_path / "new"), 0.01 * waveform), raw, atol=1e-4, rtol=0)
    assert torch.equal(encoded(an.load(tmp_path / "released"), waveform), encoded(released, waveform))
    assert not torch.allclose(encoded(released, waveform), raw, atol=0.01)


def test_a_model_that_pools_its_frames_is_refused(tmp_path):
    transformers.SEWConfig().save_pretrained(tmp_path)
    with pytest.raises(an.InputError, match="pools its frames"):
        PretrainedFeatures(tmp_path)


def test_offline_with_nothing_cached_one_line_says_what_to_do(tmp_path):
    code = "import artnorm_torch as an\ntry: an.pretrained_tracker()\nexcept an.InputError as error: print(error)"
    offline = os.environ | {"HF_HUB_OFFLINE": "1", "HF_HUB_CACHE": str(tmp_path)}
    result = subprocess.run([sys.executable, "-c", code], env=offline, capture_output=True, text=True, check=True)
    assert re.fullmatch(
        r"cannot fetch .*openai/whisper-small.* go online once, or .* as whisper=FOLDER\n", result.stdout
    )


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
