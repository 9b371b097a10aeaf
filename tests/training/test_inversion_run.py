import subprocess
import sys
from pathlib import Path

import pytest
import torch

import artnorm_torch as an
from artnorm_torch.errors import StoppedEarly
from artnorm_torch.evaluation.inversion.simulations import polar, random_paths
from artnorm_torch.inversion.clips import clips_of
from artnorm_torch.inversion.fitting import MimicriFit
from artnorm_torch.training.inversion import train_mimicri
from artnorm_torch.training.trainer import Training

FEATURES = polar(random_paths(0))  # three batches of statistics


def prepared(features=FEATURES, **options):
    return MimicriFit(an.Mimicri(2, 12, 50, cells=8, **options), clips_of(features, torch.full((100,), 100)))


def run(fit, folder, **settings):
    """Whether it finished."""
    try:
        train_mimicri(fit, Training(folder, accelerator="cpu", enable_progress_bar=False, **settings))
    except StoppedEarly:
        return False
    return True


@pytest.mark.parametrize(
    ("options", "stop"),
    [({}, 2), ({"steps": 4, "variances": "learned"}, 5), ({"steps": 4, "start": "random", "kind": "hard"}, 4)],
)
def test_a_resumed_run_ends_as_the_plain_fit_does(tmp_path, options, stop):
    (plain := prepared(**options)).run()
    assert run(prepared(**options), tmp_path / "first", max_steps=stop) == (options.get("steps") == stop)
    resumed = prepared(**options)
    assert run(resumed, tmp_path / "second", resume=tmp_path / "first")
    torch.testing.assert_close(resumed.model.state_dict(), plain.model.state_dict(), atol=0, rtol=0)


def test_will_not_resume_another_run(tmp_path):
    run(prepared(), tmp_path, max_steps=1)
    for other in (prepared(ridge=0.1), prepared(FEATURES + 1)):
        with pytest.raises(ValueError, match="cannot resume"):
            run(other, tmp_path / "other", resume=tmp_path)


def test_two_processes_give_what_one_does(tmp_path, simulated):
    options = ["data=simulated", "data.sentences=12", "holdout=0", "model.cells=16", "model.steps=5"]
    command = [Path(sys.executable).with_name("artnorm"), "invert", *options, "trainer.accelerator=cpu"]
    subprocess.run([*command, "trainer.devices=2", f"hydra.run.dir={tmp_path}"], check=True, cwd=tmp_path, timeout=300)
    shared = an.load(tmp_path / "frontend.safetensors")
    alone = an.fit_frontend([utterance.waveform for utterance in simulated], 16000, cells=16, steps=5)
    torch.testing.assert_close(shared.mimicri.eigenvalues, alone.mimicri.eigenvalues, atol=1e-4, rtol=0)
    torch.testing.assert_close(*(f(simulated[0].waveform[None]) for f in (shared, alone)), atol=2e-3, rtol=0)
