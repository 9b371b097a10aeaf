import pytest
import torch
import torchaudio

from artnorm_torch.features.spectra import MFCC


@pytest.mark.parametrize("samples", [1, 159, 160, 16000, 160000, 160160, 330001])
def test_matches_torchaudio_however_long(samples):
    spectrogram = {"n_fft": 512, "win_length": 400, "hop_length": 160, "n_mels": 40, "pad_mode": "constant"}
    waveform = torch.randn(1, samples)
    features, lengths = MFCC()(waveform, torch.tensor([samples]))
    expected = torchaudio.transforms.MFCC(16000, 13, log_mels=True, melkwargs=spectrogram)(waveform).mT
    torch.testing.assert_close(features, expected, atol=1e-4, rtol=1e-4)
    assert lengths.tolist() == [features.shape[1]]


def test_a_frame_is_centred_on_its_time():
    click = torch.zeros(1, 16000).index_fill(1, torch.tensor([8000]), 1.0)
    assert MFCC()(click, torch.tensor([16000]))[0][0, :, 0].argmax() == 50
