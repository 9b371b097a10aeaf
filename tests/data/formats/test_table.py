"""Tables as people save them."""

import numpy as np
import pytest

import artnorm_torch as an

CLEAN = "time,UL_x,UL_y,TT_x,TT_y\n0.02,1.5,-2.25,3,4\n0.03,5.5,6,,\n0.04,9.125,10,11,12.5\n"
EXPECTED = [[[1.5, -2.25], [3, 4]], [[5.5, 6], [np.nan, np.nan]], [[9.125, 10], [11, 12.5]]]
VARIANTS = {
    "clean": CLEAN,
    "semicolons and decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "tabs": CLEAN.replace(",", "\t"),
    "spaces": CLEAN.replace(",,", ",NaN,NaN").replace(",", "  "),
    "byte-order mark": "\ufeff" + CLEAN,
    "UTF-16": CLEAN.replace(",", "\t").encode("utf-16"),
    "Windows-1252": ("Séance\n" + CLEAN).encode("cp1252"),
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "lower case": CLEAN.lower(),
    "upper case": CLEAN.upper(),
    "blank rows": CLEAN.replace("\n", "\n\n,,,,\n"),
    "title": "Séance 2, March,,,\n\n" + CLEAN,
    "padding": CLEAN.replace(",", " , "),
    "trailing delimiters": CLEAN.replace("\n", ",,\n"),
    "quoted decimal commas": "".join(
        '"' + line.replace(",", '","').replace(".", ",") + '"\n' for line in CLEAN.split()
    ),
    "typographic minus": CLEAN.replace("-", "−"),
    "words for missing": CLEAN.replace(",,", ",NA,#N/A"),
    "other titles": CLEAN.replace("time,UL_x,UL_y,TT_x,TT_y", "Time (s),ULx,ULy,x_TT,TT Y"),
    "milliseconds": CLEAN.replace("time", "time_ms").replace("0.02", "20").replace("0.03", "30").replace("0.04", "40"),
    "another column": "".join(f'"a, b",{line}\n' for line in CLEAN.split()),
}


@pytest.mark.parametrize("text", VARIANTS.values(), ids=VARIANTS)
def test_a_table_reads_the_same_however_it_is_saved(tmp_path, text):
    (path := tmp_path / "prise n° 1.CSV").write_bytes(text if isinstance(text, bytes) else text.encode())
    track = an.read_track(path, unit="mm")
    np.testing.assert_array_equal(track.positions, EXPECTED)
    assert (track.markers, track.rate, track.start) == (("UL", "TT"), 100, 0.02)


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (CLEAN.replace("5.5", "5\0"), "null bytes"),
        ("UL_x;UL_y\n1,500;2\n750;4\n", "'1,500' may have a thousands separator"),
        ("UL_x,UL_y\n1.500,2\n750,4\n", "'1.500' may have a thousands separator"),
        (CLEAN + "0.05", "line 5 has 1 cells"),
        (CLEAN.replace("5.5,", ""), "line 3 has 4 cells"),
        (CLEAN.replace("5.5", "5,5,1"), "line 3 has 7 cells"),
        (CLEAN.replace("5.5", "5,5"), "line 3 has 6 cells"),
        (CLEAN.replace("5.5", "oops"), "line 3, column 2: 'oops' is not a number"),
        (CLEAN.replace(",", ";").replace("5.5", "1,234"), "decimal"),
        (CLEAN.replace("0.03", "0.02"), "does not increase at frame 2"),
        (CLEAN.replace("0.04", "9e9"), "too long for a gap"),
        (CLEAN.replace("0.0", ""), "steps too far for seconds"),
        (CLEAN.replace("TT_y", "note"), "TT_x has no partner"),
        (CLEAN.replace("TT_", "ul_"), "ul_x is repeated"),
        (CLEAN.replace("TT_y", "TT_y (cm)"), "different units"),
        ("#DIV/0!,2,3,4\n5,6,7,8\n", "line 1, column 1"),
        ("UL_x,UL_y\n" + "1.25,12.25\n" * 20 + "1.25,1", "cut short inside its last number"),
        (CLEAN.split()[0], "no frames"),
        ("UL_x,UL_y\n1,2\n,\n3,4\n", "line 3 has only empty cells"),
    ],
)
def test_an_ambiguous_table_is_refused_with_the_cause(tmp_path, data, cause):
    (path := tmp_path / "a.csv").write_bytes(data if isinstance(data, bytes) else data.encode())
    with pytest.raises(ValueError, match=f"a.csv: .*{cause}"):
        an.read_track(path, unit="mm", rate=100)


@pytest.mark.parametrize("text", ["1,2,3,4\n5,6,7,8\n", "1,2,3,4,\n5,6,7,8,\n", "0,1,2,3\n1,2,3,4\n5,6,7,8\n"])
def test_bare_numbers(tmp_path, text):
    (tmp_path / "a.csv").write_text(text)
    track = an.read_track(tmp_path / "a.csv", markers=["UL", "TT"], rate=100, unit="mm")
    assert track.positions.flatten().tolist() == list(range(1, 9))
