import numpy as np
import pytest
import torch
import torchaudio
from torch.testing import assert_close

import artnorm_torch as an
from artnorm_torch.data.files.audio import resample_audio
from artnorm_torch.features.spectra import MFCC
from artnorm_torch.integrations import AsrFeatures

EVERYTHING = {"filterbanks": 24, "sample_rate": 22050, "frame_rate": 80, "normalize": True}


def test_by_default_it_is_the_front_end(frontend, saved, batch):
    assert_close(AsrFeatures(saved)(*batch), frontend(*batch))


def test_filterbanks_are_torchaudios_and_come_first(frontend, speech):
    waveform = speech[0][None]
    joined, _ = AsrFeatures(frontend, filterbanks=40)(waveform)
    mels = torchaudio.transforms.MelSpectrogram(16000, 512, 400, 160, n_mels=40, pad_mode="constant")(waveform)
    assert_close(joined[..., :40], (mels + 1e-6).log().mT, atol=1e-3, rtol=0)
    assert_close(joined[..., 40:], frontend(waveform)[0])


@pytest.mark.parametrize("options", [{"filterbanks": 24}, {"frame_rate": 130}, EVERYTHING])
def test_an_utterance_is_the_same_alone_and_in_a_batch(frontend, batch, options, device):
    features, (waveforms, lengths) = AsrFeatures(frontend, **options).to(device), batch
    together, frames = features(waveforms.to(device), lengths)
    assert together.shape[1:] == (frames.max(), features.dims)
    for row, count, waveform, length in zip(together, frames, waveforms.to(device), lengths, strict=True):
        assert_close(row[:count], features(waveform[None, :length])[0][0], atol=2e-3, rtol=0)
        assert not row[count:].any()


def test_slow_paths_are_interpolated_to_the_filterbanks_rate(speech):
    slow, waveform = an.fit_frontend(speech, 16000, 3, MFCC(frame_rate=50), cells=4), speech[0][None]
    joined = AsrFeatures(slow, filterbanks=8, frame_rate=100).extract([speech[0]])[0]
    paths = slow(waveform)[0][0].detach()
    assert len(joined) == len(speech[0]) // 160 + 1
    expected = np.interp(np.arange(len(joined)) / 100, np.arange(len(paths)) / 50, paths[:, 0])
    np.testing.assert_allclose(joined[:, 8], expected, atol=1e-5)


def test_audio_at_another_rate_is_resampled(frontend, speech):
    fast = torchaudio.functional.resample(speech[0], 16000, 48000)
    assert_close(
        AsrFeatures(frontend, sample_rate=48000)(fast[None]), frontend(resample_audio(fast, 48000, 16000)[None])
    )


def test_normalized_channels_are_standard(frontend, batch):
    features, lengths = AsrFeatures(frontend, filterbanks=8, normalize=True)(*batch)
    deviation, mean = torch.std_mean(features[1, : lengths[1]], 0, correction=0)
    assert_close((mean, deviation), (torch.zeros(12), torch.ones(12)), atol=1e-3, rtol=0)


def test_it_trains_under_autocast_unless_frozen(frontend, batch):
    with torch.autocast("cpu", torch.bfloat16):
        features, _ = AsrFeatures(frontend, **EVERYTHING)(*batch)
    assert_close(features, AsrFeatures(frontend, **EVERYTHING)(*batch)[0])
    features[:, 5].sum().backward()
    assert 0 < frontend.mimicri.codebook.means.grad.norm() < torch.inf
    assert not AsrFeatures(frontend, freeze=True)(*batch)[0].requires_grad
    assert frontend.mimicri.codebook.means.requires_grad


def test_it_exports_with_dynamic_lengths(frontend, batch):
    features, (waveforms, lengths) = AsrFeatures(frontend, filterbanks=8, normalize=True), batch
    program = torch.export.export(features, batch, dynamic_shapes=({1: torch.export.Dim.DYNAMIC}, None)).module()
    shorter = waveforms[:, :9000].contiguous(), lengths.clamp(max=9000)
    assert_close(program(*shorter), features(*shorter), atol=1e-4, rtol=0)


@pytest.mark.parametrize(
    "options", [{"filterbanks": True}, {"filterbanks": -1}, {"frame_rate": 0}, {"frame_rate": "x"}, {"normalize": "no"}]
)
def test_bad_options_are_named(frontend, options):
    with pytest.raises(ValueError, match=next(iter(options))):
        AsrFeatures(frontend, **options)


def test_another_kind_of_model_is_refused(frontend, tmp_path):
    an.save(frontend.mimicri, path := tmp_path / "other.safetensors")
    with pytest.raises(ValueError, match=r"other\.safetensors: it holds a Mimicri, not a front end"):
        AsrFeatures(path)
