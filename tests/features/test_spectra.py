import pytest
import torch
import torchaudio

import artnorm_torch as an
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


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_a_16_bit_module_still_takes_spectra_in_float32(dtype):
    waveform = (1000 * torch.randn(1, 4000)).to(dtype)  # its power would overflow float16
    expected = MFCC()(waveform.float(), torch.tensor([4000]))[0]
    features = MFCC().to(dtype)(waveform, torch.tensor([4000]))[0]
    assert features.dtype == dtype
    torch.testing.assert_close(features.float(), expected, atol=0.1, rtol=0.01)


def test_an_empty_batch():
    features, lengths = MFCC()(torch.zeros(0, 1600), torch.zeros(0, dtype=torch.long))
    assert (features.shape, lengths.shape) == ((0, 11, 13), (0,))


@pytest.mark.parametrize("gain", [0.01, 10, 32768])
def test_a_newly_fitted_front_end_ignores_the_level(simulated, gain):
    audio = [utterance.waveform for utterance in simulated.select(speaker="F1", group=simulated.groups[:2])]
    frontend, waveform = an.fit_frontend(audio, 16000, cells=16), torch.nn.functional.pad(audio[0], (0, 4000))[None]
    assert (frontend(gain * waveform)[0] - frontend(waveform)[0]).abs().max() < 0.01


def test_a_front_end_on_mfccs_of_the_users_own_ignores_the_level(simulated):
    audio = [utterance.waveform for utterance in simulated.select(speaker="F1")]
    own = MFCC(coefficients=16)
    frontend = an.fit_frontend(audio, 16000, 3, own, cells=4)
    loud, quiet = (frontend(gain * audio[0][None])[0] for gain in (1, 0.01))
    torch.testing.assert_close(quiet, loud, atol=1e-3, rtol=0)
    assert own.relative is None
