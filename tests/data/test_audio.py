import numpy as np
import pytest
import soundfile

from artnorm_torch.data.audio import audio_length, find_audio, read_audio


def test_reads_part_of_a_stereo_file(tmp_path):
    soundfile.write(path := tmp_path / "a.wav", np.arange(20).reshape(10, 2) / 32, 8000)
    waveform, rate = read_audio(path, 2, 4)
    assert (waveform.tolist(), rate) == ([4.5 / 32, 6.5 / 32], 8000)
    assert audio_length(path) == (10, 8000)


def test_finds_audio_but_not_hidden_files(tmp_path):
    (tmp_path / "inner").mkdir()
    for name in ("b.WAV", "inner/a.flac", "._b.wav", "notes.txt"):
        (tmp_path / name).touch()
    assert find_audio(tmp_path) == [tmp_path / "b.WAV", tmp_path / "inner/a.flac"]


def test_errors_name_the_place(tmp_path):
    with pytest.raises(ValueError, match="holds no audio"):
        find_audio(tmp_path)
    with pytest.raises(FileNotFoundError, match="absent: no such folder"):
        find_audio(tmp_path / "absent")
    (tmp_path / "bad.wav").write_text("not audio")
    with pytest.raises(ValueError, match=r"bad\.wav"):
        audio_length(tmp_path / "bad.wav")
