import pytest

import artnorm_torch as an
from artnorm_torch.data.files.disk import reading, writing


def test_a_failed_write_leaves_the_old_file_and_nothing_else(tmp_path):
    (path := tmp_path / "a.txt").write_text("old")
    with pytest.raises(KeyboardInterrupt), writing(path) as partial:
        partial.write_text("half")
        raise KeyboardInterrupt
    assert [(file.name, file.read_text()) for file in tmp_path.iterdir()] == [("a.txt", "old")]
    with pytest.raises(OSError, match=r"cannot write .*b\.txt"), writing(path / "b.txt"):
        pass


def test_a_fault_names_the_file_once_in_one_line(tmp_path):
    (path := tmp_path / "a  b.txt").touch()
    with pytest.raises(ValueError) as fault, reading(path), reading(path):
        raise RuntimeError("two\nlines")
    assert str(fault.value) == f"{path}: two lines"
    with pytest.raises(FileNotFoundError, match="no such file"), reading(tmp_path / "absent"):
        pass


def test_a_tilde_is_the_home_folder(tmp_path, monkeypatch, track):
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.chdir(tmp_path)
    for name in ("~/a.csv", "~1.csv"):
        an.write_track(name, track)
        assert an.read_track(name).markers == track.markers
    assert sorted(tmp_path.rglob("*.csv")) == [tmp_path / "home/a.csv", tmp_path / "~1.csv"]
