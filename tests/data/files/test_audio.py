import numpy as np
import pytest
import scipy.signal
import soundfile
import torch

import artnorm_torch as an
from artnorm_torch.data.files.audio import audio_length, find_audio, read_audio, resample_audio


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


def test_finds_audio_through_links_to_folders_once(tmp_path):
    for folder in ("elsewhere", "train"):
        (tmp_path / folder).mkdir()
    (tmp_path / "elsewhere/a.wav").touch()
    (tmp_path / "train/anna").symlink_to(tmp_path / "elsewhere")
    (tmp_path / "train/loop").symlink_to(tmp_path / "train")
    assert find_audio(tmp_path / "train") == [tmp_path / "train/anna/a.wav"]


@pytest.mark.parametrize("suffix", [".wav", ".aiff", ".flac"])
def test_a_file_that_is_cut_short_is_refused(tmp_path, suffix):
    soundfile.write(path := tmp_path / f"a{suffix}", torch.randn(16000) / 9, 16000)
    path.write_bytes(path.read_bytes()[:10_000])
    with pytest.raises(ValueError, match=rf"a\{suffix}: "):
        read_audio(path)


@pytest.mark.parametrize("claimed", [0xFFFFFFFF, 0x7FFFF000, 32044], ids=["ffmpeg", "sox", "with the header"])
def test_a_whole_file_with_a_loose_header_is_read(tmp_path, claimed):
    soundfile.write(path := tmp_path / "a.wav", torch.zeros(16000), 16000)
    path.write_bytes(path.read_bytes()[:40] + claimed.to_bytes(4, "little") + path.read_bytes()[44:])
    assert len(read_audio(path)[0]) == 16000


@pytest.mark.parametrize(("rate", "new_rate"), [(21739, 16000), (16000, 21739), (24414, 16000), (44100, 16000)])
def test_odd_rates_are_resampled_with_a_small_filter(rate, new_rate):
    waveform = torch.sin(2 * torch.pi * 200 * torch.arange(rate + 7) / rate)
    with torch.profiler.profile(profile_memory=True) as profile:
        resampled = resample_audio(waveform, rate, new_rate)
    assert max(event.cpu_memory_usage for event in profile.events()) < 20e6
    expected = scipy.signal.resample_poly(waveform, new_rate, rate)
    np.testing.assert_allclose(resampled[20:-20], expected[20:-20], atol=0.015)


@pytest.mark.parametrize("dtype", ["int16", "int32"])
def test_integer_samples_mean_what_they_mean_in_a_file(tmp_path, track, dtype):
    soundfile.write(path := tmp_path / "a.wav", torch.randn(800) / 9, 8000)
    utterance = an.Utterance("A", "a", track, *soundfile.read(path, dtype=dtype))
    torch.testing.assert_close(utterance.audio_at(16000), resample_audio(*read_audio(path), 16000))
