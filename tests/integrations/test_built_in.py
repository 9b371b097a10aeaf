import pytest
import torch

import artnorm_torch as an
from artnorm_torch.data.files.audio import resample_audio
from artnorm_torch.functional.metrics import correlation, movement
from artnorm_torch.integrations import built_in

transformers = pytest.importorskip("transformers")
SCORED = ("LL", "TT", "TM", "TR")


@pytest.fixture(scope="module")
def tracker():
    return an.pretrained_tracker()


@pytest.fixture(scope="module")
def utterances(stem_e2va):
    return list(stem_e2va.select(speaker="DPM", emotion="NE", group=["01", "03", "05"]))


def estimated_and_measured(tracker, utterances, hear=lambda waveform: (waveform, 16000)):
    """Both (frames, 4, 2), with each utterance's mean removed."""
    tracks = [tracker.track(*hear(utterance.waveform)).select(SCORED) for utterance in utterances]
    measured = [u.track.select(SCORED).at(track.times) for u, track in zip(utterances, tracks, strict=True)]
    return (torch.cat([part - part.nanmean(0) for part in side]) for side in ([t.positions for t in tracks], measured))


def test_follows_real_movement_at_any_level_and_at_8_khz(tracker, utterances):
    estimated, measured = estimated_and_measured(tracker, utterances)
    quiet, _ = estimated_and_measured(tracker, utterances, lambda waveform: (waveform / 100, 16000))
    narrow, _ = estimated_and_measured(tracker, utterances, lambda w: (resample_audio(w, 16000, 8000), 8000))
    r = correlation(estimated, measured).mean()
    assert r > 0.68
    assert 0.75 < movement(estimated, measured) < 1.25
    assert (quiet - estimated).std() < 0.05
    assert correlation(narrow, measured).mean() > r - 0.03


def test_the_lips_close_for_p_b_and_m(tracker, real_data):
    utterance = an.load_corpus("hprc", real_data / "formats/hprc")[0]
    track = tracker.track(utterance.waveform, utterance.sample_rate)
    gaps = (track.positions[:, 0] - track.positions[:, 1]).norm(dim=1) - tracker.head.closed_lips
    closures = [label for label in utterance.tiers["phones"] if label.text in ("P", "B", "M")]
    assert len(closures) == 3
    assert all(gaps[(track.times > start - 0.04) & (track.times < end)].min() < 0.5 for start, end, _ in closures)
    assert gaps.min() > -1e-3
    assert gaps.median() > 2


@pytest.mark.parametrize("level", [0, 1e-3])
def test_silence_gives_a_resting_mouth(tracker, level):
    track = tracker.track(level * torch.randn(32000), 16000)
    assert track.markers == ("UL", "LL", "JAW", "TT", "TM", "TR")
    assert track.positions.std(0).max() < 0.8
    assert (track.positions.mean(0).flatten() - tracker.head.bias).abs().max() < 3


def test_it_saves_without_whisper_and_ships_small(tracker, tmp_path):
    an.save(tracker, tmp_path / "tracker")
    waveform = torch.randn(1, 4000)
    assert torch.equal(an.load(tmp_path / "tracker")(waveform)[0], tracker(waveform)[0])
    assert (tmp_path / "tracker").stat().st_size < 1e6
    assert sum(path.stat().st_size for path in built_in.MODELS.iterdir()) < 1e6
    assert "Carnegie Mellon" in (built_in.MODELS / "LICENSE-AN4").read_text()


def test_whisper_may_come_from_a_folder_but_no_other_model(tracker, tmp_path):
    config = transformers.utils.cached_file(built_in.WHISPER, "config.json", revision=built_in.WHISPER_COMMIT)
    waveform = torch.randn(1, 4000)
    assert torch.equal(an.pretrained_tracker(config.removesuffix("config.json"))(waveform)[0], tracker(waveform)[0])
    sizes = {"d_model": 12, "encoder_layers": 6, "encoder_ffn_dim": 8, "decoder_layers": 0}
    transformers.WhisperModel(transformers.WhisperConfig(**sizes)).save_pretrained(tmp_path)
    with pytest.raises(an.InputError, match="does not hold the weights of openai/whisper-small"):
        an.pretrained_tracker(tmp_path)
