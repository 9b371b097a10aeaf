import numpy as np
import pytest
import torch
from scipy.signal import find_peaks

import artnorm_torch as an
from artnorm_torch.checks.mistracks import find_mistracks
from artnorm_torch.data.simulator.acoustics import FREQUENCIES, _tubes


def test_a_uniform_tube_resonates_at_odd_quarter_wavelengths():
    peaks = FREQUENCIES[find_peaks(abs(_tubes(np.ones((1, 20)), 175.0)[0]))[0]]
    assert peaks[:4] == pytest.approx([500, 1500, 2500, 3500], abs=32)


def test_vowels_differ_in_tongue_and_sound_as_they_should(simulated):
    tongue, highs = {"i": [], "a": []}, {"i": [], "a": []}
    for utterance in simulated.select(speaker="M1"):
        for start, end, phone in utterance.labels:
            if phone in tongue:
                middle = (start + end) / 2
                tongue[phone].append(utterance.track.select(["T2"]).at(torch.tensor([middle]))[0, 0])
                power = (
                    torch.fft.rfft(utterance.waveform[int(16000 * middle) - 400 :][:800] * torch.hann_window(800)).abs()
                    ** 2
                )
                highs[phone].append(power[90:140].sum() / power[30:70].sum())  # 1.8-2.8 kHz over 0.6-1.4 kHz
    assert (torch.stack(tongue["i"]).mean(0) > torch.stack(tongue["a"]).mean(0) + 3).all()
    assert min(highs["i"]) > 10 * max(highs["a"])


def test_speakers_share_the_text_but_not_the_timing(simulated):
    first, second = simulated.select(item="s003", speaker=["F1", "M1"])
    assert [label.text for label in first.labels] == [label.text for label in second.labels]
    assert first.labels[-1].end == pytest.approx(first.track.duration) != second.labels[-1].end
    assert [speaker.sex for speaker in simulated.speakers.values()] == list("FMFM")


def test_the_seed_decides_and_size_does_not(simulated):
    assert torch.equal(an.load_corpus("simulated", speakers=1, sentences=1)[0].waveform, simulated[0].waveform)
    assert not torch.equal(an.load_corpus("simulated", seed=1)[0].track.positions[:9], simulated[0].track.positions[:9])


def test_only_wild_samples_are_mistracks(simulated):
    positions = simulated[0].track.positions.clone()
    positions[5, 2] += 60
    positions[6, 3] = torch.nan
    assert find_mistracks(positions).nonzero().tolist() == [[5, 2]]
