import pytest
import torch

from artnorm_torch.features.perturbation import PERTURBATIONS, perturb, vary_pitch
from artnorm_torch.features.spectra import MFCC


@pytest.mark.parametrize("name", PERTURBATIONS)
def test_a_copy_keeps_each_frames_spectral_shape(simulated, name):
    waveform = simulated[0].waveform[:24000]
    copy, places = perturb(waveform, 16000, 160, name, torch.Generator().manual_seed(1))
    original, changed = MFCC()(torch.stack([waveform, copy]), torch.tensor([24000, 24000]))[0]
    changed = changed[places]
    assert torch.cosine_similarity(*(f[:, 1:5] - f[:, 1:5].mean(0) for f in (original, changed)), dim=0).mean() > 0.8
    assert (original - changed)[:, 0].std() > 2


def test_the_pitch_is_replaced():
    pulses = (torch.arange(16000) % 200 == 0).float()

    def periodicity(waveform):
        return torch.cosine_similarity(waveform[200:], waveform[:-200], dim=0)

    assert periodicity(vary_pitch(pulses, 16000, torch.Generator().manual_seed(0))) < 0.3 < periodicity(pulses)
