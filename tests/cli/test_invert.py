from pathlib import Path

import pandas as pd
import pytest
import soundfile
import torch
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import artnorm_torch as an

SMALL = ["data=simulated", "data.speakers=2", "data.sentences=9", "model.cells=64"]


def test_trains_scores_and_logs(artnorm, capsys):
    folder = artnorm("invert", *SMALL)
    scores = pd.read_csv(folder / "scores.csv", index_col="speaker")
    assert (list(scores.index), list(scores)) == (["F1", "M1", "mean"], ["MIMICRI", "smoothed MFCCs", "smoothed PCA"])
    assert (scores > 0.7).all(axis=None)
    assert f"{scores['MIMICRI']['mean']:.3f}" in capsys.readouterr().out
    tags = EventAccumulator(str(folder)).Reload().Tags()
    assert tags["scalars"] == []  # a closed form has no curve
    assert tags["audio"] == ["speech/F1"]
    assert set(tags["images"]) == {"0_result/1_paths", "0_result/2_continuity_map", "eigenvalues/roughness"}
    assert tags["histograms"] == ["cells/use_over_even_share"]
    assert {"paths.png", "projector_config.pbtxt", "frontend.safetensors"} <= {path.name for path in folder.iterdir()}


def test_a_folder_gives_the_python_calls_parameters(artnorm, simulated, tmp_path):
    (audio := tmp_path / "audio").mkdir()
    for index in range(3):
        soundfile.write(audio / f"{index}.flac", simulated[index].waveform, 16000)
    options = ["audio=audio", "model.dims=4", "model.steps=2", "model.invariance={loudness:1}"]
    stopped = artnorm("invert", *options, "+trainer.max_steps=2")
    assert not (stopped / "frontend.safetensors").exists()
    folder = artnorm("invert", *options, f"trainer.resume={stopped}")
    expected = an.fit_frontend(audio, 16000, dims=4, steps=2, invariance={"loudness": 1})
    torch.testing.assert_close(an.load(folder / "frontend.safetensors").state_dict(), expected.state_dict())


def test_a_parallel_sweep_refuses_several_devices_a_job(artnorm):
    parallel = ["--multirun", "hydra/launcher=joblib", "hydra.launcher.n_jobs=2", "model.dims=2,3"]
    with pytest.raises(SystemExit, match="parallel sweep trains on one device"):
        artnorm("invert", *SMALL, *parallel, "trainer.accelerator=cpu", "trainer.devices=2")


@pytest.mark.parametrize("name", ["polar", "swiss_roll", "many_to_one", "many_to_one_cubed"])
def test_the_papers_experiments(artnorm, name):
    folder = artnorm("invert", f"experiment={name}", "simulation.seeds=1")
    assert pd.read_csv(folder / "scores.csv", index_col="cells")["r"][256] > 0.96
    assert (folder / "simulation.png").is_file()


def test_the_papers_experiments_obey_the_trainer(artnorm, capsys):
    options = ["experiment=polar", "simulation.seeds=2", "model.cells=16"]
    stopped = artnorm("invert", *options, "trainer.max_steps=1")
    assert not (stopped / "scores.csv").exists()
    assert f"trainer.resume={stopped}" in capsys.readouterr().out
    resumed, unbroken = (artnorm("invert", *options, f"trainer.resume={run}") for run in (stopped, "null"))
    assert (resumed / "scores.csv").read_text() == (unbroken / "scores.csv").read_text()


def test_null_is_obeyed_and_an_unset_option_comes_from_the_features(artnorm):
    options = [*SMALL, "data.sentences=2", "holdout=null", "model.invariance.loudness=2"]
    model = an.load(artnorm("invert", *options, "model.knee_hz=null") / "frontend.safetensors").mimicri
    assert (model.band.knee_hz, model.band.cutoff_hz, model.options.kind) == (None, 8, "soft")
    assert model.options.invariance == {"loudness": 2}


def test_the_trained_model_moves_the_whole_codebook_and_logs_both_curves(artnorm):
    options = [*SMALL, "model=trained", "model.cells=16"]
    folder = artnorm("invert", *options, "model.steps=30")
    events = EventAccumulator(str(folder)).Reload()
    training, validation = ([event.value for event in events.Scalars(tag)] for tag in ("train/loss", "val/loss"))
    assert (len(training), len(validation)) == (30, 4)
    assert validation[-1] < validation[0]
    trained = an.load(folder / "frontend.safetensors").mimicri.codebook
    solved = an.load(artnorm("invert", *options, "model.steps=0") / "frontend.safetensors").mimicri.codebook
    assert all(not torch.allclose(tensor, solved.get_parameter(name)) for name, tensor in trained.named_parameters())


def test_early_stopping_finishes_the_front_end(artnorm, simulated):
    stopping = [
        "callbacks=early_stopping",
        "callbacks.early_stopping.patience=1",
        "callbacks.early_stopping.min_delta=9",
    ]
    folder = artnorm("invert", *SMALL, "model.steps=500", "model.dims=3", *stopping)
    assert torch.load(folder / "last.ckpt")["global_step"] == 20
    paths = an.load(folder / "frontend.safetensors")(simulated[0].waveform[None])[0]
    assert 0.5 < paths.std() < 1.5


def test_workers_read_the_audio_and_change_nothing(artnorm, monkeypatch):
    monkeypatch.setattr("artnorm_torch.inversion.fitting.SAMPLE_FRAMES", 600)
    options = [*SMALL, "holdout=0", "model.steps=2", "model.cells=8"]
    alone, helped = (an.load(artnorm("invert", *options, f"workers={n}") / "frontend.safetensors") for n in (0, 2))
    torch.testing.assert_close(helped.state_dict(), alone.state_dict(), atol=1e-3, rtol=0)


def test_a_checkpoint_of_format_1_resumes_to_where_that_release_ended(artnorm):
    """It was stopped after three steps, on simulated speech. Never regenerate these files."""
    models = Path(__file__).parents[1] / "models"
    data = ["data=simulated", "data.speakers=1", "data.sentences=3", "+data.syllables=2", "holdout=0"]
    options = ["model.dims=2", "model.cells=4", "model.steps=4", f"trainer.resume={models}/frontend.ckpt"]
    resumed = artnorm("invert", *data, *options)
    again = artnorm("invert", *data, *options[:-1], f"trainer.resume={resumed}")
    expected = an.load(models / "frontend.safetensors").state_dict()
    for folder in (resumed, again):
        torch.testing.assert_close(an.load(folder / "frontend.safetensors").state_dict(), expected, atol=1e-3, rtol=0)


def test_refitting_undoes_much_of_a_microphone(artnorm):
    scores = pd.read_csv(artnorm("invert", *SMALL, "experiment=microphones") / "scores.csv", index_col="microphone")
    assert scores["paths"]["unchanged"] == pytest.approx(1)
    assert 0.8 < scores["paths"]["telephone"] < 0.999


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ([], "give either audio=FOLDER or a corpus"),
        (["audio=absent"], "absent: no such folder"),
        ([*SMALL, "model.cutoff_hz=50"], "Nyquist"),
        ([*SMALL, "speaker=nobody"], "unknown speaker"),
        (["experiment=polar", "model.dims=3"], "does not apply"),
    ],
)
def test_faults_end_with_one_line(artnorm, options, message):
    with pytest.raises(SystemExit, match=message):
        artnorm("invert", *options)
