import pytest
import torch

from artnorm_torch.features import corruptions
from artnorm_torch.features.corruptions import Corruptions
from artnorm_torch.features.encoder import MELS, MelPowers

POWERS = MelPowers(16000, 160)
CLIPS = 200


@pytest.fixture
def corrupt():
    return Corruptions(POWERS.centres, 100, POWERS.frames(torch.randn(1, 32000))[0], torch.Generator().manual_seed(0))


def decibels(ratio):
    return 10 * ratio.log10()


def test_a_change_of_tract_moves_a_formant_both_ways(corrupt):
    formant = (-(((POWERS.centres - 1500) / 150) ** 2)).exp().expand(CLIPS, 1, MELS)
    moved = corrupt.change_tract(formant)[:, 0]
    ratios = moved @ POWERS.centres / moved.sum(1) / 1500
    assert 0.84 < ratios.min() < 0.9 and 1.12 < ratios.max() < 1.18


def test_an_echo_follows_its_sound_and_dies_away(corrupt):
    click = torch.zeros(CLIPS, 100, MELS).index_fill(1, torch.tensor([10]), 1)
    heard = corrupt.reverberate(click).mean(2)
    assert not heard[:, :10].any() and (heard[:, 10] == 1).all()
    tails = heard[heard[:, 11] > 0, 11:]
    assert 0.15 < len(tails) / CLIPS < 0.35
    assert decibels(1 / tails.sum(1)).min() > -3 and decibels(1 / tails.sum(1)).max() < 16
    assert (decibels(tails[:, 80] / tails[:, 0]) < -55).all()


def test_noise_comes_at_the_stated_ratios(corrupt):
    speech = torch.rand(CLIPS, 50, MELS) * torch.rand(CLIPS, 1, 1)
    ratios = decibels(speech.mean((1, 2)) / (corrupt.add_noise(speech) - speech).mean((1, 2)))
    assert 0.03 < ratios.isinf().float().mean() < 0.2
    noisy = ratios[ratios.isfinite()]
    assert -5.01 < noisy.min() < -3 and 23 < noisy.max() < 25.01


def test_babble_never_holds_the_clip_itself(corrupt, monkeypatch):
    monkeypatch.setattr(corruptions, "BABBLE_SHARE", 1)
    speech = torch.zeros(4, 50, MELS).index_fill(0, torch.tensor([0]), 1)
    assert torch.equal(corrupt.add_noise(speech)[0], speech[0])


def test_half_of_the_noise_is_the_users(corrupt):
    speech = torch.ones(CLIPS, 20, MELS)
    whistle = torch.zeros_like(speech).index_fill(2, torch.tensor([30]), 1)
    added = corrupt.add_noise(speech, whistle) - speech
    assert 0.35 < ((added[..., 30] > 0).all(1) & (added[..., :30] == 0).all((1, 2))).float().mean() < 0.55


def test_channels_colour_and_narrow_but_keep_the_telephones_band(corrupt):
    flat = torch.ones(CLIPS, 2, MELS)
    assert 2 < decibels(corrupt.change_channel(flat)).std() < 5
    narrowed = corrupt.narrow(flat)[:, 0]
    assert narrowed[:, (POWERS.centres > 500) & (POWERS.centres < 3000)].min() > 0.8
    assert (narrowed[:, POWERS.centres > 4500].amax(1) < 0.01).any()


@pytest.mark.parametrize("clips", [1, 7])
def test_silence_stays_silence(corrupt, clips):
    silence = torch.zeros(clips, 30, MELS)
    assert torch.equal(corrupt(silence, silence), silence)
