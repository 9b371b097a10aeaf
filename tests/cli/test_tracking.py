"""`artnorm calibrate` and `artnorm track`, on a small MFCC tracker but for one run of the built-in one."""

import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
import soundfile
import torch
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import artnorm_torch as an
from artnorm_torch.integrations import tracking
from artnorm_torch.inversion import tracker as tracker_module

DATA = ["data=simulated", "data.speakers=2", "data.sentences=4"]


@pytest.fixture(scope="module")
def utterances(simulated):
    return list(simulated.select(speaker="F1", group=simulated.groups[:3]))


@pytest.fixture(scope="module")
def saved(utterances, tmp_path_factory):
    path = tmp_path_factory.mktemp("models") / "tracker.safetensors"
    an.save(an.calibrate(an.fit_frontend([u.waveform for u in utterances], 16000, cells=8), utterances), path)
    return path


@pytest.fixture
def audio(utterances, tmp_path):
    (tmp_path / "audio").mkdir()
    for index, utterance in enumerate(utterances):
        soundfile.write(tmp_path / f"audio/{index}.wav", utterance.waveform, 16000, "FLOAT")
    return tmp_path / "audio"


@pytest.mark.parametrize(
    ("format", "name"), [("csv", "1.csv"), ("npz", "1.npz"), ("est", "1.ema"), ("mview", "x1.mat")]
)
def test_track_writes_each_format_and_resumes(artnorm, saved, audio, utterances, format, name, capsys):
    for _ in range(2):
        artnorm("track", f"tracker={saved}", "audio=audio", f"format={format}")
    said = capsys.readouterr().out
    assert "Wrote 3 files" in said and "3 were up to date" in said
    assert "not measurements. On held-out speech they followed measured movement with a mean r of" in said
    track, expected = an.read_track(f"outputs/tracks/{name}"), an.load(saved).track(utterances[1].waveform, 16000)
    assert (track.markers, track.rate) == (expected.markers, pytest.approx(100))
    torch.testing.assert_close(track.positions, expected.positions, atol=2e-3, rtol=0)


def test_track_draws_on_request(artnorm, saved, audio):
    soundfile.write("short.wav", soundfile.read(audio / "0.wav")[0][:8000], 16000)
    artnorm("track", f"tracker={saved}", "audio=short.wav", "plot=true")
    assert sorted(path.name for path in Path("outputs/tracks/plots").iterdir()) == ["short.gif", "short.png"]


def test_the_tracks_can_be_exported(artnorm, saved, audio):
    artnorm("track", f"tracker={saved}", "audio=audio")
    assert pd.read_csv(artnorm("export", "input=outputs/tracks") / "table.csv")["utterance"].nunique() == 3


def test_a_table_has_tract_variables_and_times_into_the_audio(artnorm, saved, audio):
    Path("list.csv").write_text("id,audio,start,end\n=a,audio/0.wav,0.5,1\nb,audio/1.wav,0,1\n")
    options = [f"tracker={saved}", "audio=list.csv", "output=all.parquet"]
    for _ in range(2):
        artnorm("track", *options)
    table = pd.read_parquet("all.parquet")
    assert table.groupby("item")["time_s"].min().to_dict() == {"=a": 0.5, "b": 0}
    lips = ((table["UL_x_mm"] - table["LL_x_mm"]) ** 2 + (table["UL_y_mm"] - table["LL_y_mm"]) ** 2) ** 0.5
    assert (table["LA_mm"] - lips).abs().max() < 1e-3
    Path("all.parquet").write_text("mine")
    with pytest.raises(SystemExit, match=r"all\.parquet exists"):
        artnorm("track", *options)


def test_a_long_file_is_read_in_sections(artnorm, saved, utterances, monkeypatch):
    waveform = torch.cat([u.waveform for u in utterances] * 2).repeat_interleave(2)
    soundfile.write("long.wav", waveform, 32000, "FLOAT")
    expected = an.load(saved).track(waveform, 32000).positions
    for module in (tracking, tracker_module):
        monkeypatch.setattr(module, "SECTION_FRAMES", 300)
    monkeypatch.setattr(tracker_module, "MARGIN_FRAMES", 300)
    assert len(expected) > 900
    artnorm("track", f"tracker={saved}", "audio=long.wav", "format=npz")
    torch.testing.assert_close(an.read_track("outputs/tracks/long.npz").positions, expected, atol=2e-3, rtol=0)


def test_audio_at_too_low_a_rate_is_listed_and_stops_no_other(artnorm, saved, audio):
    soundfile.write(audio / "slow.wav", torch.randn(4000) / 10, 4000)
    with pytest.raises(SystemExit, match=r"slow\.wav: this tracker needs audio at \d+ Hz or more, not 4000"):
        artnorm("track", f"tracker={saved}", "audio=audio")
    assert len(pd.read_csv("outputs/tracks/index.csv")) == 3


def test_joblib_runs_shards_side_by_side_into_one_table(saved, audio, tmp_path):
    pytest.importorskip("hydra_plugins.hydra_joblib_launcher")
    command = [sys.executable, "-c", "from artnorm_torch.cli import main; main()", "track", "--multirun"]
    options = ["hydra/launcher=joblib", f"tracker={saved}", "audio=audio", "format=table", "shards=2", "shard=0,1"]
    subprocess.run([*command, *options], cwd=tmp_path, check=True, capture_output=True)
    assert pd.read_csv(tmp_path / "outputs/tracks/table.csv")["item"].unique().tolist() == [0, 1, 2]


def test_calibrate_reports_each_marker_and_logs_the_result(artnorm, saved, capsys):
    run = artnorm("calibrate", *DATA, f"tracker={saved}")
    tracker, scores = an.load(run / "tracker.safetensors"), pd.read_csv(run / "scores.csv", index_col="marker")
    assert list(scores.index) == [*tracker.markers, "mean"]
    assert scores.loc["mean", "r"] == pytest.approx(tracker.expected_r, abs=1e-3)
    assert {"rmse_mm", "movement"} < set(scores)
    assert an.load(run / "space.safetensors").speakers == ("F1", "M1")
    assert "held-out speakers" in capsys.readouterr().out
    board = EventAccumulator(str(run)).Reload()
    assert board.Tags()["images"] == [f"0_result/{name}" for name in ("1_example", "2_held_out_r", "3_scores")]
    assert len(board.Scalars("val/r_by_penalty")) > 5


def test_the_built_in_tracker_is_calibrated_on_loose_files_and_then_used(artnorm, audio, utterances):
    pytest.importorskip("transformers")
    for index, utterance in enumerate(utterances):
        an.write_track(audio / f"{index}.csv", utterance.track.select(["UL", "LL", "T1"]))
    run = artnorm("calibrate", "input=audio")
    artnorm("track", "audio=audio/0.wav", f"tracker={run}/tracker.safetensors", "output=own")
    artnorm("track", "audio=audio/0.wav")
    assert an.read_track("own/0.csv").markers == ("UL", "LL", "T1")
    assert an.read_track("outputs/tracks/0.csv").markers == ("UL", "LL", "JAW", "TT", "TM", "TR")


@pytest.mark.parametrize(("option", "cause"), [("format=xls", "unknown format"), ("whisper=here", "built-in tracker")])
def test_a_bad_option_gives_one_line(artnorm, saved, audio, option, cause):
    with pytest.raises(SystemExit, match=cause):
        artnorm("track", f"tracker={saved}", "audio=audio", option)
