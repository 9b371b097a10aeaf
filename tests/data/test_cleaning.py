import numpy as np
import pytest
import torch

import artnorm_torch as an
from artnorm_torch.data.cleaning import clean, fill_gaps, low_pass, resample


def motion(times):
    """Far from zero, and moving at both ends."""
    return torch.stack([120 + 8 * torch.sin(2 * torch.pi * 2 * times + 0.3), -80 + 30 * times], -1)[:, None]


def moving(frames=501, rate=250):
    return an.Track(motion(0.1 + torch.arange(frames).double() / rate), ["TT"], rate, 0.1)


def test_only_short_inner_gaps_are_filled():
    track = moving()
    for gap in (slice(0, 2), slice(100, 105), slice(200, 230)):
        track.positions[gap] = torch.nan
    filled = fill_gaps(track, 0.02).positions
    assert filled.isnan().any(-1).nonzero()[:, 0].tolist() == [0, 1, *range(200, 230)]
    assert np.nanmax((filled - motion(track.times)).abs()) < 0.02
    assert track.positions[100].isnan().all()


def test_filtering_removes_noise_and_bends_no_edge():
    track = moving()
    hum = torch.sin(2 * torch.pi * 50 * (track.times - 0.1))[:, None, None]
    track.positions[251:300] = torch.nan
    filtered = low_pass(an.Track(track.positions + hum, ["TT"], 250), 20).positions
    np.testing.assert_allclose(filtered, track.positions, atol=0.03)


@pytest.mark.parametrize("rate", [100, 145.6, 1000])
def test_resampling_keeps_the_clock_the_edges_and_the_gaps(rate):
    track = moving()
    track.positions[200:230] = torch.nan
    new = resample(track, rate)
    in_gap = (new.times > track.times[199] + 1e-9) & (new.times < track.times[230] - 1e-9)
    assert torch.equal(new.positions.isnan().any(-1)[:, 0], in_gap)
    assert np.nanmax((new.positions - motion(new.times)).abs()) < 0.01
    assert 0 <= track.times[-1] - new.times[-1] + 1e-9 < 1 / rate


def test_downsampling_does_not_alias():
    tone = torch.sin(2 * torch.pi * 100 * torch.arange(501) / 250)[:, None, None].expand(-1, 1, 2)
    assert resample(an.Track(tone, ["TT"], 250), 80).positions.abs().max() < 0.01


@pytest.mark.parametrize("frames", [1, 2, 4])
def test_the_shortest_tracks_survive(frames):
    track = clean(moving(frames), max_gap=0.05, lowpass=20, rate=500)
    np.testing.assert_allclose(track.positions, motion(track.times), atol=0.03)


def test_a_cutoff_past_half_the_rate_is_refused():
    with pytest.raises(ValueError, match="between 0 and 125 Hz"):
        low_pass(moving(), 125)
