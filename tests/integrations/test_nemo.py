import pytest
import soundfile
import torch
from omegaconf import OmegaConf
from torch.testing import assert_close

from artnorm_torch.integrations.nemo import NemoPreprocessor

MODULES = "nemo.collections.asr.modules"


def test_it_follows_the_convention(saved, frontend, batch):
    paths, lengths = frontend(*batch)
    assert_close(NemoPreprocessor(saved)(input_signal=batch[0], length=batch[1]), (paths.mT, lengths))


def test_a_nemo_model_trains_and_transcribes_with_it(saved, batch, speech, tmp_path):
    asr = pytest.importorskip("nemo.collections.asr", reason="NeMo is not installed")
    config = {
        "sample_rate": 16000,
        "labels": ["a", "b"],
        "preprocessor": {"_target_": f"{MODULES}.AudioToMelSpectrogramPreprocessor", "features": 24},
        "encoder": {"_target_": f"{MODULES}.ConformerEncoder", "feat_in": 24, "n_layers": 1, "d_model": 16},
        "decoder": {"_target_": f"{MODULES}.ConvASRDecoder", "feat_in": 16, "num_classes": 2, "vocabulary": ["a", "b"]},
    }
    model = asr.models.EncDecCTCModel(OmegaConf.create(config))
    model.preprocessor = NemoPreprocessor(saved, filterbanks=20, normalize=True)

    scores, lengths, _ = model(input_signal=batch[0], input_signal_length=batch[1])
    targets = {"targets": torch.tensor([[0, 1]] * 3), "target_lengths": torch.tensor([2] * 3)}
    model.loss(log_probs=scores, input_lengths=lengths, **targets).backward()
    assert 0 < model.preprocessor.features.frontend.mimicri.codebook.means.grad.norm() < torch.inf

    soundfile.write(tmp_path / "one.wav", speech[0], 16000)
    (hypothesis,) = model.transcribe([str(tmp_path / "one.wav")], num_workers=0, verbose=False)
    assert set(hypothesis.text) <= {"a", "b"}
