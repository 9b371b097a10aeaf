from pathlib import Path

import pandas as pd
import pytest
import torch

import artnorm_torch as an

DATA = ["data=simulated", "data.speakers=2", "data.sentences=2"]


@pytest.fixture(scope="module")
def corpus():
    return an.load_corpus("simulated", speakers=2, sentences=2)


@pytest.fixture
def space(corpus, tmp_path):
    model = an.fit_speaker_space(corpus)
    an.save(model, tmp_path / "space.safetensors")
    return model


@pytest.mark.parametrize(("name", "read"), [("t.csv", pd.read_csv), ("t.parquet", pd.read_parquet)])
@pytest.mark.parametrize("by", ["frame", "label"])
def test_it_writes_the_table_that_python_gives(artnorm, corpus, space, name, read, by):
    artnorm("export", *DATA, "normalizer=space.safetensors", f"by={by}", f"output={name}")
    pd.testing.assert_frame_equal(read(name), an.to_table(corpus, space, by), check_dtype=False, atol=1e-4)


def test_the_table_reads_back_as_a_corpus(artnorm, corpus):
    back = an.load_corpus("table", artnorm("export", *DATA) / "table.csv")
    assert [(u.speaker, u.item, u.track.markers) for u in back] == [
        (u.speaker, u.item, u.track.markers) for u in corpus
    ]
    torch.testing.assert_close(back[3].track.positions, corpus[3].track.positions)


def test_it_obeys_clean_and_speaker(artnorm):
    table = pd.read_csv(artnorm("export", *DATA, "data.clean.rate=20", "speaker=M1") / "table.csv")
    assert set(table["speaker"]) == {"M1"}
    assert table["time_s"][1] == pytest.approx(0.05)


def test_loose_files_get_their_speakers_from_their_paths(artnorm, corpus, space):
    for utterance in corpus:
        an.write_track(f"lab/{utterance.speaker}/{utterance.item}.npz", utterance.track)
    for _ in range(2):  # the second run does not take the first one's table for a track
        artnorm("export", "input=lab", "normalizer=space.safetensors", "output=lab/all.csv", "overwrite=true")
    table = pd.read_csv("lab/all.csv")
    assert table["T1_x_mm"].tolist() == pytest.approx(an.to_table(corpus, space)["T1_x_mm"].tolist(), abs=1e-4)
    an.write_track("lab/stranger.npz", corpus[0].track)
    with pytest.raises(SystemExit, match=r"stranger\.npz: .*speaker=NAME"):
        artnorm("export", "input=lab", "normalizer=space.safetensors")


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["output=a.csv", "overwrite=true"], "is an input"),
        (["output=old.csv"], "exists"),
        (["output=a.xls"], ".parquet"),
    ],
)
def test_refusals(artnorm, corpus, options, cause):
    an.write_track("a.csv", corpus[0].track)
    Path("old.csv").write_text("kept")
    with pytest.raises(SystemExit, match=cause):
        artnorm("export", "input=a.csv", *options)
    assert Path("old.csv").read_text() == "kept"
