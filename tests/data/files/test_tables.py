import codecs
import csv
import shutil
import subprocess

import numpy as np
import pandas as pd
import pytest

import artnorm_torch as an
from artnorm_torch.data.files import tables
from artnorm_torch.data.files.tables import write_table, write_tables


def frame(speaker, label, rows=3):
    values = np.random.default_rng(rows).normal(0, 20, rows).astype(np.float32)
    values[1:2] = np.nan
    return pd.DataFrame({"speaker": pd.Categorical([speaker] * rows), "label": [label] * rows, "x": values})


@pytest.mark.parametrize("batch_rows", [2, 1000])
@pytest.mark.parametrize("suffix", [".csv", ".tsv", ".parquet"])
def test_streamed_tables_read_back_exactly(tmp_path, monkeypatch, suffix, batch_rows):
    monkeypatch.setattr(tables, "BATCH_ROWS", batch_rows)
    parts = [frame("Bo", None), frame("Al", 'a "b",\tc\nd', 7), frame("Zoë", "ʃ", 1)]
    path = tmp_path / f"a{suffix}"
    write_tables(iter(parts), path)
    back = pd.read_parquet(path) if suffix == ".parquet" else pd.read_csv(path, sep=tables.DELIMITERS[suffix])
    assert list(back) == ["speaker", "label", "x"]
    assert back["speaker"].tolist() == ["Bo"] * 3 + ["Al"] * 7 + ["Zoë"]
    assert back["label"].fillna("").tolist() == [""] * 3 + ['a "b",\tc\nd'] * 7 + ["ʃ"]
    np.testing.assert_array_equal(back["x"].astype(np.float32), pd.concat(parts)["x"])
    assert list(tmp_path.iterdir()) == [path]


def test_text_that_looks_like_a_formula_is_guarded_and_numbers_are_not(tmp_path):
    table = pd.DataFrame({"=a": ["@x", "'-1", "it's"], "mixed": [-1.5, "-b", [1, 2]], "flag": [True, False, True]})
    write_table(table, tmp_path / "a.csv")
    assert list(csv.reader((tmp_path / "a.csv").read_text().splitlines())) == [
        ["'=a", "mixed", "flag"],
        ["'@x", "-1.5", "True"],
        ["''-1", "'-b", "False"],
        ["it's", "[1, 2]", "True"],
    ]


@pytest.mark.parametrize(("speaker", "marks"), [("Bo", 0), ("Zoë", 1)])
def test_only_a_file_that_needs_it_has_a_byte_order_mark(tmp_path, monkeypatch, speaker, marks):
    monkeypatch.setattr(tables, "BATCH_ROWS", 2)
    write_tables([frame("Al", "a"), frame(speaker, "a", 9)], tmp_path / "a.csv")
    assert (tmp_path / "a.csv").read_bytes().startswith(codecs.BOM_UTF8 * marks + b"speaker,label,x\nAl,a,")


@pytest.mark.skipif(not shutil.which("Rscript"), reason="R is not installed")
def test_r_reads_the_first_name_and_the_accents(tmp_path, monkeypatch):
    monkeypatch.setenv("LC_ALL", "C.UTF-8")
    write_table(frame("Zoë", "a"), tmp_path / "a.csv")
    script = 'table <- read.csv("a.csv"); cat(names(table)[1], table[1, 1])'
    assert subprocess.check_output(["Rscript", "-e", script], cwd=tmp_path).decode() == "speaker Zoë"


def test_a_table_without_rows_keeps_its_header(tmp_path):
    write_table(pd.DataFrame([], columns=["a", "b"]), tmp_path / "a.csv")
    assert (tmp_path / "a.csv").read_text() == "a,b\n"


@pytest.mark.parametrize("name", ["a.csv", "a.parquet"])
def test_a_stream_that_fails_leaves_the_old_file(tmp_path, monkeypatch, name):
    monkeypatch.setattr(tables, "BATCH_ROWS", 2)
    (tmp_path / name).write_text("old")
    with pytest.raises(ValueError, match="columns differ"):
        write_tables([frame("Zoë", "a"), frame("Bo", "a").drop(columns="x")], tmp_path / name)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]
    with pytest.raises(an.InputError, match=r"written as \.csv"):
        write_table(frame("Bo", "a"), tmp_path / "a.xls")
