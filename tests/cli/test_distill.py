import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import soundfile
import torch
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
from torch.testing import assert_close

import artnorm_torch as an
from artnorm_torch.cli import trackers
from artnorm_torch.evaluation.recognition import benchmark
from artnorm_torch.inversion import distillation

OPTIONS = {"steps": 4, "width": 8, "batch": 3, "fast": False}
TINY = [*(f"model.{name}={value}" for name, value in OPTIONS.items()), "trainer.enable_progress_bar=false"]


@pytest.fixture(scope="module")
def data(simulated, tmp_path_factory):
    """Four speakers' audio, transcribed with a word for each phone, and a tracker."""
    folder = tmp_path_factory.mktemp("data")
    (folder / "audio").mkdir()
    corpus = simulated.select(group=simulated.groups[:2])
    rows = []
    for utterance in corpus:
        name = f"audio/{utterance.speaker}_{utterance.item}.wav"
        soundfile.write(folder / name, utterance.waveform, 16000)
        rows.append({"audio": name, "speaker": utterance.speaker, "text": " ".join(x.text for x in utterance.labels)})
    pd.DataFrame(rows).to_csv(folder / "manifest.csv", index=False)
    (folder / "lexicon.txt").write_text("".join(f"{x.text} {x.text}\n" for each in corpus for x in each.labels))
    frontend = an.fit_frontend(folder / "audio", 16000, dims=3, cells=4)
    an.save(an.calibrate(frontend, corpus.select(speaker="F1")), folder / "teacher")
    return folder


@pytest.fixture
def given(data):
    return [f"audio={data / 'audio'}", f"teacher={data / 'teacher'}", *TINY]


def weights(run):
    return an.load(run / "frontend.safetensors").state_dict()


def test_takes_the_steps_that_python_takes_and_its_student_extracts(artnorm, data, given, tmp_path):
    run = artnorm("distill", *given, "holdout=0", f"noises={data / 'audio/M1_s001.wav'}", "workers=1")
    plain = an.distill(an.load(data / "teacher"), data / "audio", data / "audio/M1_s001.wav", **OPTIONS)
    assert_close(an.load(run / "tracker.safetensors").state_dict(), plain.state_dict(), atol=0, rtol=0)
    assert_close(weights(run), plain.frontend.state_dict(), atol=0, rtol=0)
    assert not list(run.glob("*cache*"))
    artnorm("extract", f"frontend={run / 'tracker.safetensors'}", f"audio={data / 'audio'}", "output=features")
    waveform = torch.from_numpy(soundfile.read(data / "audio/F1_s001.wav", dtype="float32")[0])
    features = torch.from_numpy(np.load(tmp_path / "features/F1_s001.npy"))
    assert_close(features, plain.frontend(waveform[None])[0][0], atol=1e-4, rtol=0)


def test_the_board_shows_two_curves_and_an_example_and_nothing_else(artnorm, given, capsys):
    events = EventAccumulator(str(artnorm("distill", *given, "holdout=0.3"))).Reload()
    assert sorted(events.Tags()["scalars"]) == ["train/loss", "val/loss"]
    assert events.Tags()["images"] == ["0_result/1_example"]
    for curve in ("train/loss", "val/loss"):
        assert [event.step for event in events.Scalars(curve)] == [1, 2, 3, 4]
    assert "follows the teacher with r = " in capsys.readouterr().out


def test_the_teacher_is_the_built_in_tracker_by_default(artnorm, data, monkeypatch):
    folders = []
    monkeypatch.setattr(trackers, "pretrained_tracker", lambda own: folders.append(own) or an.load(data / "teacher"))
    assert (artnorm("distill", f"audio={data / 'manifest.csv'}", *TINY) / "tracker.safetensors").exists()
    assert folders == [None]


def test_a_resumed_run_ends_as_an_unbroken_one_without_its_teacher(artnorm, given, monkeypatch):
    unbroken = artnorm("distill", *given)
    stopped = artnorm("distill", *given, "trainer.max_steps=1")
    assert not (stopped / "frontend.safetensors").exists()
    monkeypatch.delattr(distillation, "taught_frames")
    for other in ("seed=1", "holdout=0.5", given[0] + "/F1_s001.wav"):
        with pytest.raises(SystemExit, match="cannot resume"):
            artnorm("distill", *given, other, f"trainer.resume={stopped}")
    again = artnorm("distill", *given, "trainer.max_steps=3", f"trainer.resume={stopped}")
    artnorm("distill", *given, f"trainer.resume={again}", f"hydra.run.dir={again}")
    assert_close(weights(again), weights(unbroken), atol=0, rtol=0)


def test_resumes_on_a_second_device(artnorm, given, second_device):
    stopped = artnorm("distill", *given, "trainer.max_steps=2")
    resumed = artnorm("distill", *given, f"trainer.resume={stopped}")
    assert_close(weights(resumed), weights(artnorm("distill", *given)), atol=1e-3, rtol=0)


def test_early_stopping_finishes_a_student(artnorm, given):
    stopping = [
        "callbacks=early_stopping",
        "callbacks.early_stopping.min_delta=9",
        "callbacks.early_stopping.patience=1",
    ]
    run = artnorm("distill", *given, *stopping)
    assert torch.load(run / "last.ckpt")["global_step"] == 2
    assert (run / "frontend.safetensors").exists()


def test_two_processes_give_what_one_does(artnorm, given, tmp_path):
    command = [Path(sys.executable).with_name("artnorm"), "distill", *given, "trainer.accelerator=cpu"]
    subprocess.run([*command, "trainer.devices=2", "hydra.run.dir=shared"], check=True, cwd=tmp_path, timeout=300)
    assert_close(weights(tmp_path / "shared"), weights(artnorm("distill", *given)), atol=1e-4, rtol=0)


def test_bad_input_is_one_line_that_names_it(artnorm, data, given, tmp_path):
    (tmp_path / "bad.wav").write_text("no audio")
    for options, message in [
        ([], "give either audio="),
        (["experiment=recognition"], r"benchmark\.corpus="),
        ([*given, "audio=bad.wav"], r"bad\.wav"),
        ([*given, "noises=absent"], "absent: no such file"),
        ([*given, "holdout=1"], "holdout is a share"),
        ([*given, "model.step=1"], r"did you mean 'model\.steps'"),
    ]:
        with pytest.raises(SystemExit, match=message):
            artnorm("distill", *options)


def test_the_benchmark_scores_every_row_and_resumes_row_by_row(artnorm, data, monkeypatch, capsys):
    trained = []

    def train(model, training, validation, every, patience):
        trained.append(len(training))
        return model.eval(), [90.0, 80.0]

    monkeypatch.setattr(benchmark, "train_recognizer", train)
    settings = {"corpus": data / "manifest.csv", "lexicon": data / "lexicon.txt", "noises": data / "audio/M1_s001.wav"}
    settings |= {"seeds": 1, "copies": 2, "shares": "[1,0.5]", "blind": False}
    options = [f"benchmark.{name}={value}" for name, value in settings.items()]
    options += ["experiment=recognition", f"teacher={data / 'teacher'}", *TINY]
    stopped = artnorm("distill", *options, "trainer.max_steps=1")  # which stops the student
    assert capsys.readouterr().out.endswith(f"trainer.resume={stopped}\n")
    assert trained == [4, 2] * 5
    with pytest.raises(SystemExit, match="other data or settings"):
        artnorm("distill", *options, "benchmark.noise_db=0", f"trainer.resume={stopped}")

    run = artnorm("distill", *options, f"trainer.resume={stopped}")
    assert trained == [4, 2] * 6
    results = pd.read_csv(run / "results.csv")
    assert list(results["condition"].unique()) == ["clean", "babble", "engine", "siren", "clatter", "M1_s001"]
    assert len(results) == 6 * 2 * 6 and (results[["phones", "words"]] > 0).all().all()
    sizes = results.groupby("row")["weights"].first()
    student = sum(weight.numel() for weight in weights(run / "benchmark_trials/student_0").values())
    assert 1 <= sizes["large"] / (sizes["filterbanks"] + student) < 1.4
    assert (run / "curves.png").exists()
