from dataclasses import replace

import pytest
import torch
from torch.nn.utils.rnn import pad_sequence

import artnorm_torch as an
from artnorm_torch.data.files.audio import resample_audio
from artnorm_torch.inversion import calibrate


@pytest.fixture
def utterances(simulated):
    return list(simulated.select(speaker="F1"))


def moved(utterance, change):
    return replace(utterance, track=replace(utterance.track, positions=change(utterance.track.positions.clone())))


def relative_error(tracker, utterances):
    """Root mean squared error in millimetres, over that of the mean position."""
    tracks = [tracker.track(u.waveform, u.sample_rate) for u in utterances]
    measured = torch.cat([u.track.select(t.markers).at(t.times) for u, t in zip(utterances, tracks, strict=True)])
    errors = torch.cat([track.positions for track in tracks]) - measured
    return (errors.square().nanmean() / (measured - measured.nanmean(0)).square().nanmean()).sqrt()


@pytest.mark.parametrize("supervised", [False, True])
def test_gives_named_markers_in_millimetres(frontend, utterances, supervised, device, tmp_path):
    state = {key: value.clone() for key, value in frontend.to(device).state_dict().items()}
    tracker = calibrate(frontend, utterances[:8], supervised)
    torch.testing.assert_close(frontend.state_dict(), state)
    an.save(tracker, tmp_path / "tracker.safetensors")
    tracker = an.load(tmp_path / "tracker.safetensors")
    assert tracker.head.markers == utterances[0].track.markers
    assert relative_error(tracker, utterances[8:]) < 0.5


def test_batches_and_other_rates_give_the_same_track(frontend, utterances):
    tracker, short = calibrate(frontend, utterances[:3]), utterances[9].waveform[:8000]
    alone = tracker.track(short, 16000).positions
    positions, lengths = tracker(pad_sequence([utterances[8].waveform, short], True), torch.tensor([16000, 8000]))
    torch.testing.assert_close(positions[1, : lengths[1]], alone, atol=1e-3, rtol=0)
    assert positions[1, lengths[1] :].isnan().all()
    assert (tracker.track(resample_audio(short, 16000, 48000), 48000).positions - alone).abs().mean() < 0.3


def test_missing_markers_cost_little(frontend, utterances):
    def lose(positions):
        positions[:, 0], positions[:60, 3] = torch.nan, torch.nan
        return positions

    tracker = calibrate(frontend, [moved(utterance, lose) for utterance in utterances[:8]])
    assert tracker.head.markers == utterances[0].track.markers[1:]
    assert relative_error(tracker, utterances[8:]) < 0.5


def test_speakers_must_share_a_space(frontend, utterances):
    other = replace(utterances[1], speaker="other")
    assert relative_error(calibrate(frontend, [utterances[0], other]), utterances[8:]) < 1
    with pytest.raises(ValueError, match="normalize the tracks"):
        calibrate(frontend, [utterances[0], moved(other, lambda positions: positions + 30)])


def test_bad_input_is_refused(frontend, utterances):
    with pytest.raises(ValueError, match="no utterances"):
        calibrate(frontend, [])
    with pytest.raises(ValueError, match="has no audio"):
        calibrate(frontend, [replace(utterances[0], waveform=None)])
    with pytest.raises(ValueError, match="overlap in only 0 frames"):
        calibrate(frontend, [replace(utterances[0], track=replace(utterances[0].track, start=99.0))])
