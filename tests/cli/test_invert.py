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
    assert {"loss/rough_share", "cells/perplexity", "eigenvalues/by_rank", "r/MIMICRI"} <= set(tags["scalars"])
    assert tags["audio"] == ["speech/F1"]
    assert set(tags["images"]) == {"continuity_map", "eigenvalues/roughness", "paths"}
    assert tags["histograms"] == ["cells/use"]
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
