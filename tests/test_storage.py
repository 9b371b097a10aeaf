import json
from pathlib import Path

import pandas as pd
import pytest
import safetensors.torch
import torch
from torch import nn

import artnorm_torch as an
from artnorm_torch.data.files.tables import write_table


@pytest.mark.parametrize(
    "make",
    [
        lambda: an.ClassicalProcrustes(0.2, 1.1, (3, 4)),
        lambda: an.ExtendedProcrustes(3, 0.1, 0.9, torch.randn(3, 2)).double(),
        lambda: an.Normalizer(
            an.AffineTransform(3).assign(torch.randn(9, 3, 2), torch.randn(6, 6), torch.ones(3, 2)),
            "abc",
            "Zoë",
            "=B",
            "joint",
            {"class": "x"},
        ),
        lambda: an.SoftKNNSynthesizer(torch.randn(8, 3, 2), nn.Parameter(torch.randn(8, 4)), neighbours=3),
    ],
)
def test_round_trip(make, tmp_path):
    module, positions = make(), torch.randn(5, 3, 2)
    positions[0, 0] = torch.nan
    an.save(module, tmp_path / "new folder" / "model")
    loaded = an.load(tmp_path / "new folder" / "model")
    torch.testing.assert_close(loaded(positions), module(positions), atol=0, rtol=0, equal_nan=True)
    assert (repr(loaded), loaded.training) == (repr(module), False)
    assert dict(loaded.named_parameters()).keys() == dict(module.named_parameters()).keys()
    assert getattr(loaded, "summary", None) == getattr(module, "summary", None)


def described(**description):
    return safetensors.torch.save({"x": torch.ones(1)}, {"artnorm_torch": json.dumps(description)})


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "not a model"),
        (safetensors.torch.save({"x": torch.ones(1)}), "not a model"),
        (described(format=1)[:-2], "damaged"),
        (described(format=1), "damaged"),
        (described(format=3), "newer than this release"),
        (described(format=1, arguments={"command": "true"}, **{"class": "os.system"}), "not a class of this release"),
        (described(format=1, arguments={}, **{"class": "ClassicalProcrustes"}), "Missing key"),
    ],
)
def test_bad_files_are_named_in_one_line(content, cause, tmp_path):
    (tmp_path / "bad.model").write_bytes(content)
    with pytest.raises(ValueError, match=rf"bad\.model: .*{cause}") as error:
        an.load(tmp_path / "bad.model")
    assert "\n" not in str(error.value)


def test_a_flipped_bit_is_noticed(tmp_path):
    an.save(an.ExtendedProcrustes(3), path := tmp_path / "model")
    path.write_bytes(path.read_bytes()[:-1] + b"\x40")
    with pytest.raises(ValueError, match="damaged"):
        an.load(path)


def test_a_full_disk_leaves_the_old_model(tmp_path, monkeypatch):
    def fill_up(path, data):
        path.write_text("half")
        raise OSError(28, "No space left on device")

    an.save(an.ClassicalProcrustes(scale=2), tmp_path / "model")
    monkeypatch.setattr(Path, "write_bytes", fill_up)
    with pytest.raises(OSError, match="model: No space left"):
        an.save(an.ClassicalProcrustes(), tmp_path / "model")
    assert [path.name for path in tmp_path.iterdir()] == ["model"]
    assert an.load(tmp_path / "model").scale == 2


def test_other_modules_are_refused(tmp_path):
    with pytest.raises(ValueError, match="cannot save a Linear"):
        an.save(nn.Linear(1, 1), tmp_path / "model")


def test_text_stays_text_in_tables(tmp_path):
    write_table(pd.DataFrame({"speaker": ["=1+1", "Zoë"], "score": [-1.5, 2]}), tmp_path / "table.csv")
    assert pd.read_csv(tmp_path / "table.csv").values.tolist() == [["'=1+1", -1.5], ["Zoë", 2]]


@pytest.mark.parametrize("name", ["classical", "extended", "space", "synthesizer", "tracker"])
def test_models_of_format_1_load_and_give_what_they_gave(name):
    """They were fitted on simulated speech. Never regenerate them: users hold files like these."""
    folder = Path(__file__).parent / "models"
    model, saved = an.load(folder / f"{name}.safetensors"), safetensors.torch.load_file(folder / "expected.safetensors")
    if name == "tracker":
        output = model(saved["waveforms"])[0]
    else:
        output = (model["F1"] if name == "space" else model)(saved["positions"])
    torch.testing.assert_close(output, saved[name], atol=0.01, rtol=0, equal_nan=True)
