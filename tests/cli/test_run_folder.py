from pathlib import Path

import pytest

import artnorm_torch as an

RUN = ["normalize", "data.speakers=3", "data.sentences=2", "hydra.run.dir=run"]
MODEL = Path("run/normalizer.safetensors")


def overrides(folder):
    return Path(folder, ".hydra/overrides.yaml").read_text()


@pytest.fixture
def used(artnorm):
    artnorm(*RUN, "source=M1", "target=F1")
    Path("run/notes.txt").write_text("mine")
    return lambda *options: artnorm(*RUN, *options)


def test_a_run_replaces_the_earlier_results_and_nothing_else(used):
    earlier_events = set(Path("run").rglob("events.out.*"))
    used("source=F1", "target=M1")
    assert an.load(MODEL).source == "F1"
    assert "source=F1" in overrides("run")
    events = set(Path("run").rglob("events.out.*"))
    assert earlier_events and events and not earlier_events & events
    assert Path("run/notes.txt").exists()


def test_a_stopped_run_leaves_no_old_model_beside_its_settings_and_resumes(used):
    settings = ["source=F1", "target=M1", "method=joint", "method.steps=2"]
    used(*settings, "trainer.max_steps=1")
    assert not MODEL.exists()
    assert an.load("run/earlier_run/normalizer.safetensors").source == "M1"
    assert "source=M1" in overrides("run/earlier_run")
    used(*settings, "trainer.resume=run")
    assert an.load(MODEL).source == "F1"


def test_a_refused_run_leaves_the_folder_as_it_was(used):
    before = {path: path.read_bytes() for path in Path("run").rglob("*") if path.is_file()}
    with pytest.raises(SystemExit, match="unknown speaker"):
        used("source=nobody", "target=M1")
    assert {path: path.read_bytes() for path in Path("run").rglob("*") if path.is_file()} == before


def test_a_space_is_extended_in_its_own_folder(artnorm):
    artnorm(*RUN, "data.select.speaker=[F1,M1]")
    artnorm(*RUN, "source=F2", f"extend={MODEL}")
    assert an.load(MODEL).speakers == ("F1", "M1", "F2")
