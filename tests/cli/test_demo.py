import io

import pandas as pd
import pytest

import artnorm_torch as an
from artnorm_torch.cli import COMMANDS


def test_the_demo_shows_both_halves(artnorm):
    folder = artnorm("demo", "sentences=6")
    assert an.load(folder / "normalize/normalizer.safetensors").speakers == ("F1", "M1", "F2", "M2")
    assert pd.read_csv(folder / "compare/summary.csv", index_col="method")["error_mm"].idxmin() == "joint"
    assert isinstance(an.load(folder / "invert/frontend.safetensors"), an.ArticulatoryFrontend)
    assert {"midsagittal.png", "scores.png", "paths.png"} <= {path.name for path in folder.rglob("*.png")}


@pytest.mark.parametrize("command", COMMANDS)
def test_every_command_has_help(artnorm, command, capsys):
    with pytest.raises(SystemExit) as stop:
        artnorm(command, "--help")
    assert stop.value.code == 0
    assert f"usage: artnorm {command}" in capsys.readouterr().out


def test_a_console_that_cannot_show_a_sign_stops_no_run(artnorm, monkeypatch):
    monkeypatch.setattr("sys.stdout", console := io.TextIOWrapper(io.BytesIO(), "ascii", write_through=True))
    artnorm("compare", "data.speakers=2", "data.sentences=4", "methods=[shift]")
    assert rb"mean \xb195% interval" in console.buffer.getvalue()
