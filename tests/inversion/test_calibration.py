from dataclasses import replace

import pytest
import torch
from torch.nn.utils.rnn import pad_sequence

import artnorm_torch as an
from artnorm_torch.data.files.audio import resample_audio
from artnorm_torch.functional.metrics import correlation, movement
from artnorm_torch.inversion import MarkerHead, calibrate, calibration, tracker
from artnorm_torch.inversion.calibration import run_calibration
from artnorm_torch.inversion.examples import Example, examples_of, pooled
from artnorm_torch.inversion.predictors import Predictors
from artnorm_torch.inversion.regression import deal_folds, regress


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


def tracked(tracker, utterances):
    """Estimated and measured positions (frames, 2P), with each utterance's mean removed."""
    tracks = [tracker.track(u.waveform, u.sample_rate) for u in utterances]
    measured = [u.track.select(t.markers).at(t.times) for u, t in zip(utterances, tracks, strict=True)]
    return pooled(Example(t.positions.flatten(1), m.flatten(1)) for t, m in zip(tracks, measured, strict=True))


@pytest.mark.parametrize("supervised", [False, True])
def test_a_tracker_gives_exactly_the_regressions_estimates(frontend, utterances, supervised):
    predictors = Predictors(calibrate(frontend, utterances[:2]), supervised)
    features = examples_of(frontend.features, utterances[:1], ["UL"])[0].inputs[None]
    with torch.no_grad():
        inputs = predictors(features)
        weight = torch.randn(inputs.shape[2], 4) / 100
        new, on_taps = predictors.modules(weight)
        output = MarkerHead(["A", "B"], predictors.lags, on_taps, torch.zeros(4))(*new.mimicri(features))
    torch.testing.assert_close(output.flatten(2), inputs @ weight, atol=1e-3, rtol=0)


def test_estimates_keep_their_range_and_the_report_is_honest(frontend, utterances):
    noisy = [replace(u, waveform=u.waveform + u.waveform.std() * torch.randn_like(u.waveform)) for u in utterances]
    result = run_calibration(frontend, noisy[:8])
    estimated, measured = tracked(result.tracker, noisy[8:])
    assert 0.85 < movement(estimated, measured) < 1.15
    assert movement(*tracked(calibrate(frontend, noisy[:8], keep_range=False), noisy[8:])) < 0.75
    assert result.tracker.expected_r == pytest.approx(float(correlation(estimated, measured).nanmean()), abs=0.1)


def test_held_out_estimates_of_pure_noise_do_not_correlate():
    examples = [Example(torch.randn(100, 300) / 17, torch.randn(100, 2)) for _ in range(8)]
    folds = deal_folds("A" * 8, "01234567")
    regression = regress(examples, folds, torch.zeros(300, 2), keep_range=True)
    assert correlation(*pooled(regression.held_out.values())).abs().max() < 0.1
    assert correlation(examples[0].inputs @ regression.weight, examples[0].positions).min() > 0.3


@pytest.mark.parametrize(("speakers", "groups"), [("AAAAAA", "112233"), ("AAABBBCCC", "123123123"), ("AABB", "1234")])
def test_folds_share_no_sentence_and_no_speaker(speakers, groups):
    folds = deal_folds(speakers, groups)
    assert len(folds) >= 2
    for training, held_out in folds:
        for names in (groups, speakers) if len(set(speakers)) > 1 else (groups,):
            assert not {names[index] for index in training} & {names[index] for index in held_out}


def test_the_lips_close_as_far_as_the_measured_ones(frontend, utterances):
    estimator = calibrate(frontend, utterances[:8])
    tracks = [estimator.track(u.waveform, 16000) for u in utterances[8:]], [u.track for u in utterances[8:]]
    lips = [torch.cat([track.select(["UL", "LL"]).positions for track in side]) for side in tracks]
    estimated, measured = (side.diff(dim=1).norm(dim=2) for side in lips)
    assert estimated.quantile(0.02) == pytest.approx(measured.quantile(0.02), abs=0.5)
    assert estimated.min() > measured.min() - 1


def test_one_utterance_will_do_and_many_are_thinned(frontend, utterances, monkeypatch):
    assert relative_error(calibrate(frontend, utterances[:1]), utterances[8:]) < 1
    monkeypatch.setattr(calibration, "MOST_FRAMES", 500)
    result = run_calibration(frontend, utterances[:8])
    assert sum(len(example.inputs) for example in result.held_out) < 520
    assert relative_error(result.tracker, utterances[8:]) < 0.5


def test_a_mistrack_is_left_out(frontend, utterances):
    def wild(positions):
        positions[50:70, 3] += 200
        return positions

    clean, mistracked = (
        tracked(calibrate(frontend, [first, *utterances[1:4]]), utterances[8:]).inputs
        for first in (utterances[0], moved(utterances[0], wild))
    )
    assert (clean - mistracked).std(0).max() < 0.3


def test_several_speakers_are_put_into_their_common_space(frontend, simulated):
    corpus = simulated.select(speaker=["F1", "F2"], group=simulated.groups[:4])
    apart = [u if u.speaker == "F1" else moved(u, lambda positions: positions + 30) for u in corpus]
    result = run_calibration(frontend, apart)
    unseen = [replace(u, track=result.space["F1"].apply_to(u.track)) for u in simulated.select(speaker="F1")][8:]
    assert relative_error(result.tracker, unseen) < 0.6


def test_8_khz_audio_is_refused_unless_the_tracker_follows_it(frontend, utterances, tmp_path):
    narrow = [replace(u, waveform=resample_audio(u.waveform, 16000, 8000), sample_rate=8000) for u in utterances]
    hissing = [
        replace(u, waveform=u.waveform + 0.01 * torch.randn_like(u.waveform).diff(n=3, prepend=torch.zeros(3)))
        for u in utterances
    ]
    an.save(calibrate(frontend, hissing[:4]), tmp_path / "wide")
    with pytest.raises(an.InputError, match="16000 Hz or more, not 8000"):
        an.load(tmp_path / "wide").track(narrow[8].waveform, 8000)
    an.save(calibrate(frontend, narrow[:8]), tmp_path / "narrow")
    assert relative_error(an.load(tmp_path / "narrow"), narrow[8:]) < 0.7


def test_a_long_recording_is_tracked_in_sections_that_leave_no_trace(frontend, utterances, monkeypatch):
    estimator, waveform = calibrate(frontend, utterances[:2]), torch.cat([u.waveform for u in utterances])[:160_000]
    monkeypatch.setattr(tracker, "SECTION_FRAMES", 500)
    monkeypatch.setattr(tracker, "MARGIN_FRAMES", 300)
    whole = estimator(waveform[None])[0][0]
    torch.testing.assert_close(estimator.track(waveform, 16000).positions, whole, atol=1e-3, rtol=0)


@pytest.mark.parametrize("supervised", [False, True])
def test_a_tracker_made_in_inference_mode_and_under_autocast_is_ordinary(frontend, utterances, supervised):
    expected, waveform = calibrate(frontend, utterances[:2], supervised), utterances[8].waveform[None]
    with torch.inference_mode(), torch.autocast("cpu", torch.bfloat16):
        estimator = calibrate(frontend, utterances[:2], supervised)
    torch.testing.assert_close(estimator.state_dict(), expected.state_dict(), atol=0, rtol=0)
    estimator(waveform)[0].sum().backward()
    assert all(weight.grad.isfinite().all() for weight in estimator.parameters())
    assert estimator(waveform[:0])[0].shape[::2] == (0, len(estimator.markers))


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16])
def test_a_16_bit_tracker_runs(frontend, utterances, dtype):
    estimator, waveform = calibrate(frontend, utterances[:4]), utterances[8].waveform
    expected = estimator.track(waveform, 16000).positions
    assert estimator.to(dtype)(waveform[None].to(dtype))[0].dtype == dtype
    assert (estimator.track(waveform, 16000).positions - expected).abs().mean() < 0.3


def test_bad_input_is_refused(frontend, utterances):
    with pytest.raises(ValueError, match="no utterances"):
        calibrate(frontend, [])
    with pytest.raises(ValueError, match="has no audio"):
        calibrate(frontend, [replace(utterances[0], waveform=None)])
    with pytest.raises(ValueError, match="overlap in only 0 frames"):
        calibrate(frontend, [replace(utterances[0], track=replace(utterances[0].track, start=99.0))])


def test_audio_that_is_out_of_step_is_refused(frontend, utterances):
    late = [replace(u, track=replace(u.track, start=0.3)) for u in utterances]
    with pytest.raises(an.InputError, match=r"the sound comes 0\.3"):
        calibrate(frontend, late)
    assert calibrate(frontend, late[:2], check=False).expected_r < 0.5


def test_repeats_of_one_sentence_do_not_flatter_the_report(frontend, utterances):
    once, twice = (calibrate(frontend, utterances[:1] * count, supervised=True).expected_r for count in (1, 2))
    assert twice == pytest.approx(once, abs=0.05)
