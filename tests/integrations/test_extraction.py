"""`artnorm extract`, and the library call under it."""

import json
import os
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import soundfile
import torch
import torchaudio

import artnorm_torch as an
from artnorm_torch.data.files.audio import resample_audio
from artnorm_torch.integrations import AsrFeatures
from artnorm_torch.integrations.extraction import extract_features

NAMES = ["a/0.npy", "a/2.npy", "b/1.npy", "b/3.npy"]


@pytest.fixture
def audio(speech, tmp_path):
    for index, waveform in enumerate(speech):
        (path := tmp_path / "audio" / "ab"[index % 2] / f"{index}.wav").parent.mkdir(parents=True, exist_ok=True)
        soundfile.write(path, waveform, 16000, "FLOAT")
    return tmp_path / "audio"


@pytest.fixture
def output(tmp_path):
    return tmp_path / "out"


@pytest.fixture
def extract(frontend, audio, output):
    def run(source=audio, features=None, **options):
        result = extract_features(features or AsrFeatures(frontend), source, output, **options)
        return result.written, result.kept, len(result.faults)

    return run


@pytest.fixture
def other(saved):
    features = AsrFeatures(saved)
    features.frontend.mimicri.codebook.means.data += 1
    return features


def contents(folder):
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in sorted(folder.rglob("*.npy"))}


def test_the_command_writes_the_front_ends_paths_and_resumes(artnorm, saved, frontend, audio, speech, capsys):
    fast = torchaudio.functional.resample(speech[0], 16000, 48000)
    soundfile.write(audio / "=stereo.wav", torch.stack([fast * 0.5, fast * 1.5], 1), 48000, "FLOAT")
    for _ in range(2):
        artnorm("extract", f"frontend={saved}", "audio=audio")
    assert "Wrote 0 files" in capsys.readouterr().out.split("Hz")[1]

    output = Path("outputs/features")
    for name in NAMES:
        expected = frontend(speech[int(Path(name).stem)][None])[0][0].detach()
        np.testing.assert_allclose(np.load(output / name), expected, atol=1e-4)
    expected = frontend(resample_audio(fast, 48000, 16000)[None])[0][0].detach()
    np.testing.assert_allclose(np.load(output / "=stereo.npy"), expected, atol=1e-3)
    index = pd.read_csv(output / "index.csv")
    assert [len(np.load(output / name)) for name in index["features"]] == list(index["frames"])
    assert len(index) == 5 and json.loads((output / "features.json").read_text())["frame_rate"] == 100


def test_bad_files_are_listed_and_stop_no_other(artnorm, saved, audio, output, capsys):
    (audio / "text.wav").write_text("not audio")
    for name, samples in {"empty": [], "nan": [0.0, np.nan], "huge": [1e30] * 999}.items():
        soundfile.write(audio / f"{name}.wav", np.array(samples), 16000, "FLOAT")
    Path("list.txt").write_text("\n".join([*map(str, audio.rglob("*.wav")), "gone.wav"]))
    with pytest.raises(SystemExit, match="5 files failed"):
        artnorm("extract", f"frontend={saved}", "audio=list.txt", f"output={output}", "filterbanks=8")
    listing = capsys.readouterr().out
    assert all(f"{name}.wav: " in listing for name in ("text", "empty", "nan", "huge", "gone"))
    assert list(contents(output / "audio")) == NAMES and np.load(output / "audio/a/0.npy").shape[1] == 12


@pytest.mark.parametrize(
    ("option", "cause"),
    [("device=abacus", "cannot use device"), ("batch_seconds=0", "positive"), ("audio=nowhere", "no such file or")],
)
def test_a_bad_option_gives_one_line(artnorm, saved, audio, option, cause):
    with pytest.raises(SystemExit, match=cause):
        artnorm("extract", f"frontend={saved}", "audio=audio", option)


@pytest.mark.parametrize("renames", range(6))
def test_a_run_stopped_at_any_write_ends_as_an_unbroken_one(extract, frontend, audio, output, monkeypatch, renames):
    extract_features(AsrFeatures(frontend), audio, whole := output.with_name("whole"), batch_seconds=1)
    replace, allowed = Path.replace, iter(range(renames))

    def dying(*arguments):
        if next(allowed, None) is None:
            raise KeyboardInterrupt
        return replace(*arguments)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Path, "replace", dying)
        extract(batch_seconds=1)
    assert not (output / "index.csv").exists()
    with (output / "features.ledger").open("a") as ledger:
        ledger.write('\n["b/1", "cut sho')
    done = len(contents(output))
    assert extract(batch_seconds=1) == (4 - done, done, 0)
    assert contents(output) == contents(whole)


def test_changed_audio_and_damaged_output_are_made_again(extract, audio, output, speech):
    extract(batch_seconds=1)
    before, status = contents(output), (audio / "a/0.wav").stat()
    soundfile.write(audio / "a/0.wav", speech[0].flip(0), 16000, "FLOAT")
    os.utime(audio / "a/0.wav", ns=(status.st_atime_ns, status.st_mtime_ns))
    (output / "a/2.npy").write_bytes(before["a/2.npy"][:200])
    (output / "b/1.npy").unlink()
    assert extract(batch_seconds=1) == (3, 1, 0)
    assert [name for name, content in contents(output).items() if content != before[name]] == ["a/0.npy"]


def test_audio_that_has_gone_bad_leaves_no_stale_features(extract, audio, output):
    extract()
    (audio / "a/0.wav").write_text("not audio")
    assert extract() == (0, 3, 1)
    assert list(contents(output)) == NAMES[1:] and len(pd.read_csv(output / "index.csv")) == 3


def test_moved_audio_is_not_done_again(extract, audio, output):
    extract()
    assert extract(audio.rename(audio.with_name("moved"))) == (0, 4, 0)
    assert pd.read_csv(output / "index.csv")["audio"].str.contains("/moved/").all()


def test_two_models_never_share_a_folder(extract, frontend, other, audio, output):
    extract()
    before = contents(output)
    for features in other, AsrFeatures(frontend, normalize=True):
        with pytest.raises(ValueError, match="another front end or other options"):
            extract(features=features)
    assert contents(output) == before
    (output / "mine.npy").write_text("kept")
    assert extract(audio / "a", other, overwrite=True) == (2, 0, 0)
    assert list(contents(output)) == ["0.npy", "2.npy", "mine.npy"]


@pytest.mark.parametrize("name", ["b/3.npy", "index.csv", "features.json"])
def test_other_peoples_files_are_kept(extract, output, name):
    (output / "b").mkdir(parents=True)
    (output / name).write_text("mine")
    for _ in range(2):
        with pytest.raises(ValueError, match=f"{name} exists"):
            extract()
    assert (output / name).read_text() == "mine"
    assert extract(overwrite=True) == (4, 0, 0)


def test_two_inputs_never_share_an_output(extract, audio, output, speech):
    extract(audio / "a")
    shutil.copy(audio / "b/1.wav", audio / "b/0.wav")
    with pytest.raises(ValueError, match=r"0\.npy was made from .*a/0\.wav"):
        extract(audio / "b")
    soundfile.write(audio / "a/0.flac", speech[1], 16000)
    with pytest.raises(ValueError, match="would both be written"):
        extract(audio / "a", overwrite=True)


def test_inputs_are_never_replaced(extract, artnorm, frontend, audio, output):
    output.mkdir()
    (output / "index.csv").write_text(f"audio\n{audio}/a/0.wav\n")
    with pytest.raises(ValueError, match="is an input"):
        extract(output / "index.csv", overwrite=True)
    an.save(frontend, output / "0.npy")
    with pytest.raises(SystemExit, match="is an input"):
        artnorm("extract", "frontend=out/0.npy", "audio=audio/a", "output=out", "overwrite=true")


def test_runs_that_share_a_folder_do_each_file_once(extract):
    with ThreadPoolExecutor(3) as pool:
        assert sorted(pool.map(lambda _: extract(), range(3))) == [(0, 4, 0), (0, 4, 0), (4, 0, 0)]


def test_of_two_models_that_start_together_one_is_refused(extract, other):
    with ThreadPoolExecutor(2) as pool:
        runs = [pool.submit(extract, features=features) for features in (None, other)]
    assert sorted(type(run.exception()).__name__ for run in runs) == ["InputError", "NoneType"]


def test_shards_share_a_folder_and_the_last_writes_the_index(extract, frontend, audio, output):
    extract_features(AsrFeatures(frontend), audio, whole := output.with_name("whole"), batch_seconds=1)
    assert extract(shard=2, shards=3, batch_seconds=1) == (1, 0, 0)
    assert not (output / "index.csv").exists()
    with ThreadPoolExecutor(2) as pool:
        assert list(pool.map(lambda shard: extract(shard=shard, shards=3, batch_seconds=1)[0], (0, 1))) == [2, 1]
    assert contents(output) == contents(whole)
    assert (output / "index.csv").read_text() == (whole / "index.csv").read_text()
    assert extract() == (0, 4, 0)
    with pytest.raises(an.InputError, match="counted from 0"):
        extract(shard=3, shards=3)


def test_a_shard_stops_if_another_model_takes_its_folder(extract, frontend, other, output):
    features = AsrFeatures(frontend)
    features.register_forward_pre_hook(lambda *_: extract(features=other, overwrite=True) and None)
    with pytest.raises(an.InputError, match="another front end"):
        extract(features=features, shards=2)
    assert extract(features=other) == (0, 4, 0)


def test_another_channel_is_made_again(extract, audio, output, speech):
    soundfile.write(audio / "two.wav", torch.stack([speech[0][:8000], speech[1][:8000]], 1), 16000)
    extract(audio / "two.wav", channel=1)
    first = contents(output)
    assert extract(audio / "two.wav", channel=2) == (1, 0, 0)
    assert contents(output) != first
