import pytest
import speechbrain as sb
import torch
from hyperpyyaml import load_hyperpyyaml
from speechbrain.dataio.batch import PaddedBatch
from speechbrain.lobes.features import Fbank
from torch.testing import assert_close

from artnorm_torch.integrations.speechbrain import SpeechBrainFeatures

RECIPE = """
compute_features: !new:artnorm_torch.integrations.speechbrain.SpeechBrainFeatures
    frontend: {path}
    filterbanks: 20
    {option}
modules:
    compute_features: !ref <compute_features>
    normalize: !new:speechbrain.processing.features.InputNormalization
        norm_type: {norm}
    output: !new:speechbrain.nnet.linear.Linear
        input_size: 24
        n_neurons: 4
"""


class Recognizer(sb.Brain):
    def compute_forward(self, batch, stage):
        features = self.modules.compute_features(*batch.sig)
        return self.modules.output(self.modules.normalize(features, batch.sig.lengths)).log_softmax(-1)

    def compute_objectives(self, scores, batch, stage):
        return sb.nnet.losses.ctc_loss(scores, batch.tokens.data, batch.sig.lengths, batch.tokens.lengths, 0)


@pytest.fixture
def padded(speech):
    return PaddedBatch([{"sig": waveform, "tokens": torch.tensor([1, 2, 3])} for waveform in speech])


def test_relative_lengths_give_each_utterances_own_paths(frontend, speech, padded):
    features = SpeechBrainFeatures(frontend)(*padded.sig)
    assert features.shape[:2] == Fbank()(padded.sig.data).shape[:2]
    for row, waveform in zip(features, speech, strict=True):
        alone = frontend(waveform[None])[0][0]
        assert_close(row[: len(alone)], alone, atol=1e-4, rtol=0)
    assert SpeechBrainFeatures(frontend)(padded.sig.data).shape == features.shape


def test_absolute_lengths_are_refused(frontend, batch):
    with pytest.raises(ValueError, match="relative"):
        SpeechBrainFeatures(frontend)(*batch)


@pytest.mark.parametrize(("option", "norm"), [("", "global"), ("freeze: false", "sentence")])
def test_a_brain_trains_and_checkpoints_it(saved, frontend, padded, tmp_path, option, norm):
    recipe, resumed = (load_hyperpyyaml(RECIPE.format(path=saved, option=option, norm=norm)) for _ in range(2))
    brain = Recognizer(recipe["modules"], torch.optim.Adam, run_opts={"device": "cpu"})
    brain.fit(range(2), torch.utils.data.DataLoader([padded], None, collate_fn=lambda batch: batch), progressbar=False)
    tuned = recipe["compute_features"].features.frontend.mimicri.codebook.means
    assert torch.equal(tuned, frontend.mimicri.codebook.means) == (not option)

    sb.utils.checkpoints.Checkpointer(tmp_path, {"features": recipe["compute_features"]}).save_checkpoint()
    sb.utils.checkpoints.Checkpointer(tmp_path, {"features": resumed["compute_features"]}).recover_if_possible()
    assert_close(resumed["compute_features"](*padded.sig), recipe["compute_features"](*padded.sig))
