import pytest
import torch
import torchaudio
from torch.testing import assert_close

from artnorm_torch.errors import InputError
from artnorm_torch.features import encoder as module
from artnorm_torch.features.encoder import MELS, Convolution, DistilledEncoder, MelPowers

RATES = [(16000, 320), (16000, 160), (8000, 160), (22050, 441), (16000, 640)]


def random_encoder(sample_rate=16000, hop=320, look_ahead=0.25):
    encoder = DistilledEncoder(sample_rate, hop, look_ahead, width=8).requires_grad_(False)
    for parameter in encoder.parameters():
        parameter.normal_(0, 0.3)
    return encoder


def encoded(encoder, waveform):
    return encoder(waveform[None], torch.tensor([len(waveform)]))[0][0]


def test_the_powers_are_torchaudios():
    waveform = torch.randn(1, 3200)
    spectrogram = torchaudio.transforms.MelSpectrogram(16000, 512, 400, 160, n_mels=MELS, pad_mode="constant")
    ours = MelPowers(16000, 320)(waveform, torch.tensor([3200]))[0].view(-1, MELS)
    assert_close(ours[:21], spectrogram(waveform)[0].T, rtol=1e-3, atol=1e-3)


@pytest.mark.parametrize("frames", [20, 3000], ids=["as a product", "as a convolution"])
def test_a_convolution_is_torchs(frames):
    layer = Convolution(8, 5, dilation=3)
    inputs = torch.randn(2, frames, 8)
    expected = torch.nn.functional.conv1d(inputs.mT, layer.weight.view(5, 3, 8).mT, layer.bias, dilation=3).mT
    assert_close(layer(inputs), expected)


@pytest.mark.parametrize(("sample_rate", "hop"), RATES)
@pytest.mark.parametrize("look_ahead", [0.05, 0.25])
def test_a_frame_hears_as_far_ahead_as_is_stated_and_no_further(sample_rate, hop, look_ahead):
    encoder = random_encoder(sample_rate, hop, look_ahead)
    waveform = torch.randn(sample_rate, requires_grad=True)
    encoded(encoder, waveform)[10, 0].backward()
    heard = (waveform.grad.nonzero().max() - 10 * hop) / sample_rate
    assert encoder.look_ahead - 0.012 < heard < encoder.look_ahead <= look_ahead  # a window is 0 at its edges
    assert DistilledEncoder(**encoder.arguments()).frames_ahead == encoder.frames_ahead


@pytest.mark.parametrize(("sample_rate", "hop"), RATES)
@pytest.mark.parametrize("samples", [0, 100, 3200, 9999])
def test_a_stream_gives_the_whole_recordings_frames(sample_rate, hop, samples):
    encoder = random_encoder(sample_rate, hop)
    waveform = torch.randn(samples) * torch.rand(samples).square()
    cuts = torch.randint(samples + 1, (12,)).sort().values
    stream = encoder.stream()
    streamed = torch.cat([*map(stream.push, waveform.tensor_split(cuts)), stream.finish()])
    assert_close(streamed, encoded(encoder, waveform), atol=1e-3, rtol=0)


def test_a_long_recording_is_cut_without_a_trace(monkeypatch):
    encoder = random_encoder()
    waveform = torch.randn(16000 * 5 + 17)
    whole = encoded(encoder, waveform)
    monkeypatch.setattr(module, "FRAMES_AT_ONCE", 50)
    assert_close(encoded(encoder, waveform), whole, atol=1e-3, rtol=0)


def test_gradients_are_right():
    encoder = random_encoder(8000, 160).double()
    waveform = torch.randn(400, dtype=torch.float64, requires_grad=True)
    assert torch.autograd.gradcheck(lambda samples: encoded(encoder, samples), waveform, fast_mode=True)


def test_too_short_a_look_ahead_is_refused():
    with pytest.raises(InputError, match=r"at least 0\.026 s"):
        DistilledEncoder(16000, 320, 0.02, 8)
