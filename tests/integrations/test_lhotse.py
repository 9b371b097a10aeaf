import pickle

import lhotse
import numpy as np
import pytest
import soundfile
import torch
import torchaudio
from lhotse.dataset import K2SpeechRecognitionDataset, OnTheFlyFeatures

from artnorm_torch.data.files.audio import resample_audio
from artnorm_torch.integrations.lhotse import LhotseConfig, LhotseExtractor


@pytest.fixture
def extractor(saved):
    return LhotseExtractor(LhotseConfig(saved, filterbanks=10))


@pytest.fixture
def cuts(speech, tmp_path):
    for index, waveform in enumerate(speech):
        soundfile.write(tmp_path / f"{index}.wav", waveform, 16000, "FLOAT")
    recordings = [lhotse.Recording.from_file(tmp_path / f"{index}.wav") for index in range(len(speech))]
    texts = [lhotse.SupervisionSegment(r.id, r.id, 0, r.duration, text="ba") for r in recordings]
    return lhotse.CutSet.from_manifests(lhotse.RecordingSet(recordings), lhotse.SupervisionSet(texts))


@pytest.mark.parametrize("rate", [8000, 16000, 22050, 44100])
@pytest.mark.parametrize("samples", [1, 1600, 1679, 1680, 220500])
def test_it_has_as_many_frames_as_lhotse_expects(extractor, rate, samples):
    features = extractor.extract(torch.randn(1, samples).numpy(), rate)
    assert features.shape == (lhotse.utils.compute_num_frames(samples / rate, extractor.frame_shift, rate), 14)
    assert features.dtype == np.float32


def test_audio_at_another_rate_is_resampled(extractor, speech):
    fast = torchaudio.functional.resample(speech[0], 16000, 48000)
    assert torch.equal(extractor.extract(fast, 48000), extractor.extract(resample_audio(fast, 48000, 16000), 16000))


@pytest.mark.parametrize("collate", [None, False, True])
def test_stored_features_are_the_front_ends(extractor, frontend, cuts, speech, tmp_path, collate):
    if collate is None:
        cuts = cuts.compute_and_store_features(extractor, tmp_path / "features", progress_bar=False)
    else:
        cuts = cuts.compute_and_store_features_batch(extractor, tmp_path / "features", num_workers=0, collate=collate)
    lhotse.validate(cuts, read_data=True)
    for cut in cuts:
        paths = frontend(speech[int(cut.recording_id)][None])[0][0].detach()
        np.testing.assert_allclose(cut.load_features()[:, 10:], paths[: cut.num_frames], atol=0.02)


@pytest.mark.parametrize("batched", [False, True])
def test_it_feeds_a_dataset_on_the_fly(extractor, cuts, batched):
    batch = K2SpeechRecognitionDataset(input_strategy=OnTheFlyFeatures(extractor, use_batch_extract=batched))[cuts]
    assert batch["inputs"].shape == (4, batch["supervisions"]["num_frames"].max(), 14)


def test_it_survives_yaml_and_the_trip_to_a_worker(extractor, speech, tmp_path):
    extractor.to_yaml(tmp_path / "extractor.yaml")
    for copy in lhotse.FeatureExtractor.from_yaml(tmp_path / "extractor.yaml"), pickle.loads(pickle.dumps(extractor)):
        assert torch.equal(copy.extract(speech[0], 16000), extractor.extract(speech[0], 16000))


def test_mixing_stored_features_is_refused(extractor, cuts, tmp_path):
    first, second, *_ = cuts.compute_and_store_features(extractor, tmp_path / "features", progress_bar=False)
    with pytest.raises(ValueError, match="mix cuts before"):
        first.mix(second).load_features()
