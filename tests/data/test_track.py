import numpy as np
import pytest
import torch

import artnorm_torch as an


def test_at_interpolates_and_is_missing_outside():
    track = an.Track(torch.randn(9, 1, 2), ["UL"], 50, 0.3)
    times = torch.linspace(0.25, 0.5, 40, dtype=torch.float64)
    expected = np.interp(times, track.times, track.positions[:, 0, 1], np.nan, np.nan)
    np.testing.assert_allclose(track.at(times)[:, 0, 1], expected, atol=1e-6)


def test_a_gap_does_not_spread_to_the_frames_beside_it(track):
    np.testing.assert_array_equal(track.at(track.times), track.positions)


def test_select_orders_by_name(track):
    np.testing.assert_array_equal(track.select(["TT", "UL"]).positions, track.positions[:, [2, 0]])
    with pytest.raises(ValueError, match="no marker LL"):
        track.select(["LL"])


@pytest.mark.parametrize(
    ("shape", "markers", "rate", "cause"),
    [((4, 2, 3), "AB", 9, "must have shape"), ((4, 2, 2), "AA", 9, "A is repeated"), ((4, 2, 2), "AB", 0, "rate")],
)
def test_a_malformed_track_is_refused(shape, markers, rate, cause):
    with pytest.raises(ValueError, match=cause):
        an.Track(torch.zeros(shape), tuple(markers), rate)
