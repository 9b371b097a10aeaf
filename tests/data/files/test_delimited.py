import numpy as np
import pytest

import artnorm_torch as an
from artnorm_torch.data.files import cells

ROWS = "time_s;note;TT_y_mm;TT_x_mm\n0;a;1,5;2\n0,01;b;;\n0,02;c;3;4\n"


@pytest.mark.parametrize("title", ["", "\ufeff", "Session 1\n\n", 'A 3" plate\n'])
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_large_files_which_pandas_opens_itself_read_the_same(title, newline, tmp_path, monkeypatch):
    monkeypatch.setattr(cells, "PARALLEL_BYTES", 0)
    (tmp_path / "a.csv").write_bytes((title + ROWS).replace("\n", newline).encode())
    np.testing.assert_equal(an.read_track(tmp_path / "a.csv").positions[:, 0].numpy(), [[2, 1.5], [np.nan] * 2, [4, 3]])
    (tmp_path / "a.csv").write_bytes((title + ROWS + "0,03;d;5\n").replace("\n", newline).encode())
    with pytest.raises(ValueError, match="has 3 cells, not 4"):
        an.read_track(tmp_path / "a.csv")
