import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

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
