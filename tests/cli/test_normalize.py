import errno
import json
import signal
from pathlib import Path
from unittest.mock import Mock

import pandas as pd
import pytest
import torch
from lightning.pytorch.utilities import rank_zero_only
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
from torch.utils.tensorboard import SummaryWriter

import artnorm_torch as an
from artnorm_torch.normalization.fitting import Fit
from artnorm_torch.normalization.methods import METHODS

SMALL = ["data.sentences=4", "data.speakers=3"]
PAIR = [*SMALL, "source=F1", "target=M1", "trainer.accelerator=cpu"]
MODEL = "normalizer.safetensors"


@pytest.fixture(scope="module")
def corpus():
    return an.load_corpus("simulated", sentences=4, speakers=3)


def assert_same(first, second):
    torch.testing.assert_close(first.state_dict(), second.state_dict(), atol=0, rtol=0, equal_nan=True)


@pytest.mark.parametrize("method", METHODS)
def test_the_command_and_the_call_give_the_same_parameters(artnorm, corpus, method):
    folder = artnorm("normalize", *PAIR, f"method={method}")
    assert_same(an.load(folder / MODEL), an.fit_normalizer(corpus, "F1", "M1", method))


def test_tensorboard_and_the_summary_are_filled(artnorm):
    folder = artnorm("normalize", *PAIR, "method=synthesis", "method.steps=3")
    events = EventAccumulator(str(folder)).Reload()
    acoustic = [event.value for event in events.Scalars("loss/acoustic_mfcc_distance")]
    assert len(acoustic) == 4
    assert acoustic == sorted(acoustic, reverse=True)
    assert {"loss/articulatory_mm", "train/loss"} < set(events.Tags()["scalars"])
    assert sorted(events.Tags()["images"]) == [
        f"0_result/{name}" for name in ("1_before_and_after", "2_F1/example", "2_F1/report")
    ]
    assert "epoch" not in events.Tags()["scalars"]
    assert sorted(events.Tags()["audio"]) == ["speech/F1", "speech/M1"]
    assert b"synthesis" in events.PluginTagToContent("hparams")["_hparams_/session_start_info"]
    assert json.loads((folder / "summary.json").read_text())["F1"]["target"]["mistracked_samples"] == 0


def test_a_crashed_run_resumes_to_the_same_end(artnorm, corpus, monkeypatch, tmp_path):
    options, step, calls = [*PAIR, "method=synthesis", "trainer.checkpoint_every=2"], Fit.step, []

    def crash_once(fit, batches):
        calls.append(int(fit.steps))
        if len(calls) == 6:
            raise OSError("power cut")
        return step(fit, batches)

    monkeypatch.setattr(Fit, "step", crash_once)
    with pytest.raises(SystemExit, match="power cut"):
        artnorm("normalize", *options, "hydra.run.dir=broken")
    assert not (tmp_path / "broken" / MODEL).exists()
    resumed = an.load(artnorm("normalize", *options, "trainer.resume=broken") / MODEL)
    assert calls[:7] == [0, 1, 2, 3, 4, 5, 4]
    assert_same(resumed, an.fit_normalizer(corpus, "F1", "M1", "synthesis"))
    with pytest.raises(SystemExit, match="other data, speakers or settings"):
        artnorm("normalize", *options, "data.seed=1", "trainer.resume=broken")


def test_a_run_that_is_cut_short_saves_no_model(artnorm, capsys):
    folder = artnorm("normalize", *PAIR, "method=synthesis", "+trainer.max_steps=2")
    assert not (folder / MODEL).exists()
    assert "trainer.resume=" in capsys.readouterr().out


def test_a_checkpoint_cannot_run_code(artnorm, tmp_path):
    class Payload:
        def __reduce__(self):
            return open, (str(tmp_path / "ran"), "w")

    torch.save({"state_dict": Payload()}, tmp_path / "evil.ckpt")
    with pytest.raises(SystemExit, match=r"evil\.ckpt: not a checkpoint"):
        artnorm("normalize", *PAIR, "trainer.resume=evil.ckpt")
    assert not (tmp_path / "ran").exists()


def test_a_model_is_no_checkpoint(artnorm):
    an.save(an.ClassicalProcrustes(), MODEL)
    with pytest.raises(SystemExit, match=f"{MODEL}: not a checkpoint"):
        artnorm("normalize", *PAIR, f"trainer.resume={MODEL}")


def test_a_terminated_run_fails_and_says_how_to_go_on(artnorm, monkeypatch, tmp_path):
    step = Fit.step
    monkeypatch.setattr(Fit, "step", lambda *arguments: (step(*arguments), signal.raise_signal(signal.SIGTERM))[0])
    with pytest.raises(SystemExit, match=r"terminated before the end.*trainer\.resume="):
        artnorm("normalize", *PAIR, "method=synthesis")
    assert not list(tmp_path.rglob(MODEL))


def test_a_full_disk_under_tensorboard_names_the_folder(artnorm, monkeypatch):
    monkeypatch.setattr(SummaryWriter, "add_scalar", Mock(side_effect=OSError(errno.ENOSPC, "No space left")))
    with pytest.raises(SystemExit, match=r"cannot write to .*full: No space left"):
        artnorm("normalize", *PAIR, "method=extended", "hydra.run.dir=full")


def test_a_task_of_a_slurm_job_is_a_run_of_its_own(artnorm, monkeypatch):
    for name, value in {"SLURM_NTASKS": "4", "SLURM_PROCID": "2", "SLURM_JOB_NAME": "job"}.items():
        monkeypatch.setenv(name, value)
    monkeypatch.setattr(rank_zero_only, "rank", 2)  # as Lightning sets it on import
    assert {MODEL, "last.ckpt"} < {path.name for path in artnorm("normalize", *PAIR).iterdir()}


def test_a_space_is_fitted_and_extended(artnorm, corpus):
    first = artnorm("normalize", *SMALL, "trainer.accelerator=cpu", "+data.select.speaker=[F1,M1]") / MODEL
    expected = an.fit_speaker_space(corpus.select(speaker=["F1", "M1"]))
    assert_same(an.load(first), expected)
    second = artnorm("normalize", *SMALL, "trainer.accelerator=cpu", "source=F2", f"extend={first}") / MODEL
    assert_same(an.load(second), expected.add(corpus, "F2"))


def test_compare_prints_and_writes_everything(artnorm, capsys):
    folder = artnorm("compare", "data.sentences=4", "methods=[constant,shift,joint]")
    results = pd.read_csv(folder / "results.csv")
    assert len(results) == 12 * 3
    assert results[["error_mm", "judge", "movement", "acoustic_improvement"]].notna().all(axis=None)
    assert results.groupby("method")["error_mm"].mean().sort_values().index.tolist() == ["joint", "shift", "constant"]
    assert {"summary.csv", "tukey.csv", "anova.csv", "scores.png", "markers.png"} < {p.name for p in folder.iterdir()}
    assert "12 ordered pairs" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("options", "figure", "jobs"),
    [
        (
            ["experiment=tradeoff", "options.acoustic_weight=0,1", "hydra/launcher=joblib", "hydra.launcher.n_jobs=2"],
            "tradeoff.png",
            2,
        ),
        (["experiment=learning_curves", "seconds=2,null"], "learning_curves.png", 2),
    ],
)
def test_sweeps_are_joined_and_plotted(artnorm, options, figure, jobs):
    folder = artnorm("compare", "--multirun", "data.sentences=4", "data.speakers=2", "methods=[shift,joint]", *options)
    errors = pd.read_csv(folder / "results.csv").query("method == 'joint'").groupby("job")["error_mm"].mean()
    assert errors.nunique() == jobs
    assert (folder / figure).stat().st_size > 10_000


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["normalise"], "unknown command 'normalise'"),
        (["normalize", "sorce=F1"], "unknown key 'sorce'; did you mean 'source'?"),
        (["normalize", "+method.stps=3"], "did you mean 'method.steps'?"),
        (["normalize", "trainer.max_step=3"], "did you mean 'max_steps'?"),
        (["normalize", "method.steps=null"], "method.steps must be a whole number, not null"),
        (["normalize", "method.transform._target_=absent.Net"], "No module named 'absent'"),
        (
            ["normalize", "method=joint", "method.optimizer._target_=torch.optim.Adam", "method.optimizer.lrr=1"],
            "mean 'method.optimizer.lr'",
        ),
        (["normalize", *PAIR, "callbacks=early_stopping"], "holdout=0.25"),
        (["apply", "normalizer=a", "+invert=true"], "unknown key 'invert'; did you mean 'inverse'?"),
        (["compare", "trainer.devices=2"], "one device"),
        (["compare", "trainer.accelerator=abacus"], "abacus"),
        (["invert", "experiment=polar", "trainer.accelerator=abacus"], "abacus"),
        (["normalize", "method=best"], "Could not find 'method/best'"),
        (["normalize", "source=F1"], "give source= and target="),
        (["normalize", "source=F1", "target=X9"], "unknown speaker 'X9'"),
        (["normalize", *PAIR, "method.steps=many"], "steps must be a whole number"),
        (["normalize", *PAIR, "+trainer.max_step=1"], "max_step"),
        (["normalize", *PAIR, "trainer.devices=2"], "one device"),
        (["normalize", *PAIR, "+trainer.logger=false"], "logger"),
        (["normalize", *PAIR, "+trainer.gradient_clip_val=1"], "gradient clipping"),
        (["normalize", "trainer.accelerator=abacus"], "abacus"),
        (["invert", "data=simulated", "trainer.accelerator=abacus"], "trainer's settings cannot be used"),
        (["invert", "data=simulated", "+trainer.precision=bf16-true"], "too coarse"),
        (["invert", "data=simulated", "+model.cell=8"], "did you mean 'model.cells'?"),
        (["compare", "folds=two"], "folds must be a whole number, not 'two'"),
        (["compare", "train=NE"], "train must be a mapping"),
        (["compare", "shared_text=maybe"], "shared_text must be true or false"),
        (["compare", "data.speakers=F1"], "speakers must be a whole number"),
        (["compare", "data=stem_e2va"], "give data.root="),
        (["compare", "methods=[best]"], "unknown method 'best'"),
        (["compare", "hydra.run.dir=/dev/null/run"], "/dev/null"),
    ],
)
def test_mistakes_end_in_one_line(artnorm, arguments, cause, capsys):
    with pytest.raises(SystemExit) as stop:
        artnorm(*arguments)
    assert cause in stop.value.code
    assert "\n" not in stop.value.code
    assert capsys.readouterr().err == ""


def test_a_bug_of_ours_is_not_presented_as_the_users(artnorm, monkeypatch):
    monkeypatch.setattr(Fit, "finish", Mock(side_effect=ValueError("a bug")))
    with pytest.raises(ValueError, match="a bug"):
        artnorm("normalize", *PAIR)


def test_any_logger_and_callback_can_be_named(artnorm):
    best = ["callbacks.best._target_=lightning.pytorch.callbacks.ModelCheckpoint", "callbacks.best.monitor=val/loss"]
    folder = artnorm(
        "normalize", *PAIR, "method=extended", "logger=csv", "holdout=0.25", *best, "callbacks.best.dirpath=best"
    )
    assert {"train/loss", "val/loss", "loss/articulatory_mm"} < set(pd.read_csv(folder / "metrics.csv"))
    assert len(list(Path("best").glob("*.ckpt"))) == 1
    assert not list(folder.glob("events*"))


def test_compare_obeys_the_trainers_step_limit(artnorm):
    options = ["data.speakers=2", "data.sentences=4", "methods=[synthesis]"]
    limits = ("trainer.max_steps=1", "options.steps=1", "options.steps=9")
    by_trainer, by_option, longer = (pd.read_csv(artnorm("compare", *options, one) / "results.csv") for one in limits)
    assert by_trainer["error_mm"].tolist() == by_option["error_mm"].tolist() != longer["error_mm"].tolist()


def test_a_checkpoint_of_format_1_resumes_to_where_that_release_ended(artnorm):
    """It was stopped after two steps, on simulated speech. Never regenerate these files."""
    models = Path(__file__).parents[1] / "models"
    options = ["data.speakers=2", "data.sentences=2", "+data.syllables=2", "source=F1", "target=M1", "method=synthesis"]
    folder = artnorm("normalize", *options, f"trainer.resume={models}/synthesis.ckpt", "trainer.max_steps=3")
    progress = torch.load(folder / "last.ckpt")["state_dict"]["modules_of_fits.0._extra_state"]
    assert progress["optimizer"]["state"][0]["n_iter"] == 15
    folder = artnorm("normalize", *options, f"trainer.resume={models}/synthesis.ckpt")
    ours, theirs = (an.load(path).transform for path in (folder / MODEL, models / "synthesis.safetensors"))
    torch.testing.assert_close(ours.state_dict(), theirs.state_dict(), atol=0.05, rtol=0)
    with pytest.raises(SystemExit, match="other data"):
        artnorm("normalize", *options, "data.seed=1", f"trainer.resume={models}/synthesis.ckpt")
