import shutil
import subprocess

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from praatio import textgrid

from artnorm_torch.data.corpus import Label
from artnorm_torch.data.labels import read_tiers

LAYOUTS = {
    "plain.lab": ("", "{0} {1} {2}\r\n\n"),
    "mngu0.lab": ("separator ;\nnfields 1\n#\n", "\t{1}\t26\t{2}\n"),
    "usc.trans": ("", "{0},{1},{2},word,1\n"),
}


@pytest.mark.parametrize("name", LAYOUTS)
@settings(derandomize=True, database=None, deadline=None, max_examples=20, suppress_health_check=list(HealthCheck))
@given(ends=st.lists(st.floats(1e-6, 999), min_size=1, unique=True), text=st.sampled_from(["a", "#", "ʃ", "a b", "1"]))
def test_label_files(tmp_path, name, ends, text):
    labels = [Label(start, end, text) for start, end in zip([0.0, *sorted(ends)], sorted(ends), strict=False)]
    header, line = LAYOUTS[name]
    (tmp_path / name).write_bytes((header + "".join(line.format(*label) for label in labels)).encode())
    assert read_tiers(tmp_path / name) == {"phones": labels}


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("a.lab", "0 2500000 sil", "must be seconds"),
        ("a.lab", "0 0.2 a\nthe words", "line 2 is not"),
        ("a.lab", "", "empty"),
        ("a.TextGrid", 'File type = "ooTextFile"', "not a TextGrid"),
    ],
)
def test_faulty_label_files_are_named(tmp_path, name, text, cause):
    (tmp_path / name).write_text(text)
    with pytest.raises(ValueError, match=f"{name}: .*{cause}"):
        read_tiers(tmp_path / name)


def write_textgrid(path, start=0.0, form="long_textgrid", encoding="utf-8"):
    grid = textgrid.Textgrid()
    grid.addTier(textgrid.IntervalTier("phones", [(start, 0.5, "ʃ"), (0.5, 1, "a")], start, 1))
    grid.addTier(textgrid.PointTier("bursts", [(0.2, "b")], start, 1))
    grid.addTier(textgrid.IntervalTier("words", [(0.25, 1, "sha")], start, 1))
    grid.save(path, form, includeBlankSpaces=False)
    path.write_text(path.read_text("utf-8"), encoding)
    return path


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_a_textgrid_that_is_cut_at_any_line_is_refused(tmp_path, encoding):
    path = write_textgrid(tmp_path / "a.TextGrid", encoding=encoding)
    assert read_tiers(path) == {"phones": [(0, 0.5, "ʃ"), (0.5, 1, "a")], "words": [(0.25, 1, "sha")]}
    lines = path.read_text(encoding).rstrip().splitlines(keepends=True)
    for count in range(1, len(lines)):
        path.write_text("".join(lines[:count]), encoding)
        with pytest.raises(ValueError, match="cut short"):
            read_tiers(path)


@pytest.mark.parametrize("form", ["long_textgrid", "short_textgrid"])
@pytest.mark.parametrize("start", [-0.1, 2e-05])
def test_a_textgrids_times_may_have_a_sign_or_an_exponent(tmp_path, start, form):
    assert read_tiers(write_textgrid(tmp_path / "a.TextGrid", start, form))["phones"][0] == (start, 0.5, "ʃ")


def test_real_textgrids_read_as_praatio_reads_them(real_data):
    paths = sorted(real_data.glob("formats/xrmb/*/*.TextGrid"))
    grids = [textgrid.openTextgrid(path, includeEmptyIntervals=False) for path in paths]
    assert len(grids) == 5
    assert list(map(read_tiers, paths)) == [{tier.name: list(map(tuple, tier.entries)) for tier in g} for g in grids]


@pytest.mark.skipif(not shutil.which("praat"), reason="Praat is not installed")
@pytest.mark.parametrize("form", ["text", "short text"])
def test_praats_own_files(tmp_path, form):
    script = [
        'Create TextGrid: -0.5, 2, "phones bell phones", "bell"',
        "Insert boundary: 1, 0.00002",
        'Set interval text: 1, 2, "ʃ ""1"" ! [2]" + newline$ + "item [3]"',
        'Insert point: 2, 1, "p"',
        'Set interval text: 3, 1, "a"',
        f'Save as {form} file: "a.TextGrid"',
    ]
    (tmp_path / "a.praat").write_text("\n".join(script), "utf-8")
    subprocess.run(["praat", "--run", tmp_path / "a.praat"], check=True)
    expected = {"phones": [(2e-05, 2, 'ʃ "1" ! [2]\nitem [3]')], "phones_2": [(-0.5, 2, "a")]}
    assert read_tiers(tmp_path / "a.TextGrid") == expected


def test_a_label_that_ends_before_it_starts_is_dropped(inputs, tmp_path):
    assert [label.text for label in read_tiers(inputs / "usctimit_ema_f1_001_005.trans")["phones"]] == [
        "sil",
        "k",
        "ae",
    ]
    assert read_tiers(inputs / "backward.TextGrid") == {"phones": [(0, 0.4, "a"), (0.4, 1, "b")]}
    (tmp_path / "a.lab").write_text("0.2 0.1 a\n0.4 0.2 b\n")
    with pytest.raises(ValueError, match="most of its labels end before they start"):
        read_tiers(tmp_path / "a.lab")


def test_samples_are_not_taken_for_seconds(inputs):
    with pytest.raises(ValueError, match=r"samples\.lab: its times run to 9600.*must be seconds"):
        read_tiers(inputs / "samples.lab")


def test_a_plain_transcript_has_no_labels(tmp_path):
    (tmp_path / "a.lab").write_text("20 cats sat on the mat\n")
    assert read_tiers(tmp_path / "a.lab") == {}
