import time
from dataclasses import replace
from pathlib import Path
from threading import Event, Thread

import numpy as np
import pytest
import soundfile
import torch
from filelock import FileLock

import artnorm_torch as an
from artnorm_torch.data.cleaning import clean
from artnorm_torch.data.corpora.sources import Source


@pytest.fixture(scope="module")
def normalizer(simulated):
    return an.fit_normalizer(simulated, "F1", "M1", method="zscore")


@pytest.fixture
def track(simulated, normalizer, tmp_path):
    """Leaves model.safetensors, and F1/a.csv with audio, labels and a short gap."""
    utterance = simulated.select(speaker="F1")[0]
    track = replace(utterance.track, positions=utterance.track.positions.clone(), rate=250, start=0.01)
    track.positions[10:12, 2] = torch.nan
    an.save(normalizer, tmp_path / "model.safetensors")
    an.write_track(tmp_path / "F1/a.csv", track)
    soundfile.write(tmp_path / "F1/a.wav", np.full(800, 0.5), 8000)
    (tmp_path / "F1/a.lab").write_text("0 0.1 a\n")
    return track


@pytest.fixture
def apply(artnorm, track):
    return lambda *options: artnorm("apply", "normalizer=model.safetensors", *options)


@pytest.mark.parametrize(("kind", "name"), [("csv", "a.csv"), ("npz", "a.npz"), ("est", "a.ema"), ("mview", "a.mat")])
def test_there_and_back_in_each_format(apply, normalizer, track, kind, name):
    there = Source(path := apply("input=F1/a.csv", f"format={kind}") / name).read()
    np.testing.assert_array_equal(there.track.positions, normalizer(track.positions).detach())
    assert (there.track.rate, there.track.start) == (250, 0.01)
    if kind == "mview":
        assert (there.waveform.tolist(), there.tiers) == ([0.5] * 800, {"phones": [(0, 0.1, "a")]})
    back = an.read_track(apply(f"input={path}", "inverse=true", "speaker=M1") / "a.csv")
    np.testing.assert_allclose(back.positions, track.positions, atol=1e-4)


def test_a_corpus_keeps_its_gaps_and_rate_and_other_speakers_are_left_out(apply, track, capsys):
    an.write_track("M1/a.csv", track)
    Path("list.csv").write_text("speaker,item,track\nF1,x,F1/a.csv\nM1,x,M1/a.csv\n")
    (path,) = apply("data=manifest", "data.root=list.csv").rglob("*.csv")
    assert torch.equal(an.read_track(path).positions.isnan(), track.positions.isnan())
    assert "Left out M1" in capsys.readouterr().out


def test_items_cannot_leave_the_folder_or_share_a_file(apply):
    rows = "".join(f"F1,{item},F1/a.csv,0.{i},0.{i + 1}\n" for i, item in enumerate(["../x", "a", "a", "A"]))
    Path("list.csv").write_text("speaker,item,track,start,end\n" + rows)
    apply("data=manifest", "data.root=list.csv", "output=out")
    assert {path.name for path in Path("out/F1").iterdir()} == {"_._x.csv", "a.csv", "a~2.csv", "A~3.csv"}


def test_a_speaker_space_maps_each_speaker_by_their_own(apply, simulated):
    an.save(
        space := an.fit_speaker_space(simulated.select(speaker=["F1", "M1"]), method="kinematic"), "model.safetensors"
    )
    folder = apply("data=simulated", "data.speakers=2", "data.sentences=1")
    for speaker in ("F1", "M1"):
        expected = space[speaker].apply_to(simulated.select(speaker=speaker)[0].track)
        np.testing.assert_array_equal(an.read_track(folder / speaker / "s001.csv").positions, expected.positions)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["input=F2/a.csv"], "the normalizer is for F1"),
        (["input=F1/a.csv", "speaker=F2"], "is for F1, not F2"),
        (["input=F1/a.csv", "inverse=true"], "the normalizer is for M1"),
        (["data=simulated", "speaker=M2"], "is for F1, not M2"),
        (["input=F1/a.csv", "output=link", "overwrite=true"], "is an input"),
        (["input=F1/a.csv", "output=F2"], "exists"),
        (["input=[F1/a.csv,F1/a.npz]"], "would both be written"),
        (["input=F1/a.csv", "format=xls"], "unknown format"),
    ],
)
def test_refusals_write_nothing(apply, track, tmp_path, options, cause):
    an.write_track("F2/a.csv", track)
    an.write_track("F1/a.npz", track)
    Path("link").symlink_to("F1")
    before = {path: path.read_bytes() for path in tmp_path.rglob("*.csv")}
    with pytest.raises(SystemExit, match=cause):
        apply(*options)
    assert {path: path.read_bytes() for path in tmp_path.rglob("*.csv")} == before


def test_bad_files_are_listed_and_stop_no_other(apply, track, capsys):
    an.write_track("F2/b.csv", track.select(["UL", "LL"]))
    an.write_track("F2/0.csv", an.Track(torch.ones(4, 1, 2), ["ch1"], 100))
    Path("F2/1.ema").touch()
    with pytest.raises(SystemExit, match="2 files failed"):
        apply("input=F2", "any_speaker=true", "output=out")
    printed = capsys.readouterr().out
    assert all(
        part in printed for part in ("0.csv: no shared marker", "1.ema: the file is empty", "T1 is missing in 1")
    )
    assert [path.name for path in Path("out").glob("[!.]*")] == ["b.csv"]


@pytest.mark.parametrize(
    ("source", "key"), [(["data=manifest", "data.root=list.csv"], "data.clean"), (["input=F1"], "clean")]
)
def test_cleaning_that_is_asked_for_is_done(apply, normalizer, track, source, key):
    Path("list.csv").write_text("speaker,item,track\nF1,x,F1/a.csv\n")
    (path,) = apply(*source, f"{key}.lowpass=5", f"{key}.max_gap=0.1").rglob("*.csv")
    expected = normalizer.apply_to(clean(track, max_gap=0.1, lowpass=5))
    np.testing.assert_allclose(an.read_track(path).positions, expected.positions, atol=1e-4)


def test_a_track_outside_the_range_of_the_fit_is_refused(apply, track):
    an.write_track("F1/b.csv", replace(track, positions=track.positions / 10))
    with pytest.raises(SystemExit, match=r"b\.csv: .* cm had been read as mm.*check=false"):
        apply("input=F1", "output=out")
    assert [path.name for path in Path("out").glob("*.csv")] == ["a.csv"]
    assert len(list(apply("input=F1", "check=false").glob("*.csv"))) == 2


@pytest.mark.parametrize("first", ["F1/normalized", "."])
def test_a_run_never_takes_an_earlier_ones_output(apply, first):
    apply("input=F1", f"output={first}", "format=npz")
    apply("input=.", "speaker=F1", "output=second")
    assert [path.name for path in Path("second").rglob("*.csv")] == ["a.csv"]


def test_a_loop_over_speakers_writes_where_one_run_does(apply, simulated):
    an.save(an.fit_speaker_space(simulated.select(speaker=["F1", "M1"]), method="zscore"), "model.safetensors")
    an.write_track("M1/a.csv", simulated.select(speaker="M1")[0].track)
    Path("list.csv").write_text("speaker,item,track\nF1,x,F1/a.csv\nM1,x,M1/a.csv\n")
    for speaker in ("F1", "M1"):
        apply("data=manifest", "data.root=list.csv", f"speaker={speaker}", "output=out")
    assert sorted(Path("out").rglob("*.csv")) == [Path("out/F1/a.csv"), Path("out/M1/a.csv")]


def test_a_broken_link_is_listed_and_the_rest_is_done(apply):
    Path("F1/gone.csv").symlink_to("nowhere.csv")
    with pytest.raises(SystemExit, match=r"gone\.csv: it is a broken link"):
        apply("input=F1", "output=out")
    assert Path("out/a.csv").exists()


def test_a_run_waits_for_another_in_its_output_folder_and_then_overwrites_nothing(apply):
    Path("out").mkdir()
    holds = Event()

    def other_run():
        with FileLock("out/.lock"):
            holds.set()
            time.sleep(1)
            Path("out/a.csv").write_text("the other run's")

    Thread(target=other_run).start()
    holds.wait()
    with pytest.raises(SystemExit, match="exists"):
        apply("input=F1", "output=out")
    assert Path("out/a.csv").read_text() == "the other run's"
