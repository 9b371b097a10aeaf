import numpy as np
import pandas as pd
import pytest
import soundfile
import torch

import artnorm_torch as an


def test_the_one_speaker_with_swapped_channels_is_found_in_a_carstens_tree(artnorm, tmp_path, capsys):
    for utterance in an.load_corpus("simulated", speakers=12, sentences=2):
        frames = np.zeros((len(utterance.track), 12, 7), "<f4")
        order = [0, 1, 2, 4, 3, 5, 6] if utterance.speaker == "M4" else range(7)
        frames[:, :7, [0, 2]] = utterance.track.positions[:, order]
        (folder := tmp_path / "lab" / utterance.speaker / "pos").mkdir(parents=True, exist_ok=True)
        header = b"AG50xDATA_V002\n00000070\nNumberOfChannels=12\nSamplingFrequencyHz=100\n".ljust(70)
        (folder / f"0{utterance.item[1:]}.pos").write_bytes(header + frames.tobytes())
    (tmp_path / "lab/prompts.txt").write_text("one\ntwo\n")
    for channels in ("null", "{UL:1,LL:2,T1:3,T2:4,T3:5,T4:6,MNI:7}"):
        folder = artnorm("inspect", "data=carstens", "data.root=lab", f"data.read.markers={channels}")
        assert pd.read_csv(folder / "problems.csv")[["speaker", "kind"]].to_numpy().tolist() == [
            ["M4", "swapped channels"]
        ]
    assert "M4: swapped channels: T2 and T3" in capsys.readouterr().out
    assert (pd.read_csv(folder / "shared_items.csv", index_col=0) == 2).all(axis=None)
    assert (folder / "midsagittal.png").read_bytes().startswith(b"\x89PNG")


def test_faults_of_files_are_listed(artnorm, tmp_path):
    for number in range(6):
        positions = torch.randn(150, 2, 2) + torch.tensor([[0, 0], [-20.0, 15.0 * (number == 2)]])
        positions[:50, 0] = torch.nan
        an.write_track(tmp_path / f"in/{number}.csv", an.Track(positions, ["=UL", "$TT$"], 100))
        soundfile.write(tmp_path / f"in/{number}.wav", np.zeros(16000 if number == 3 else 12000), 8000)
    (tmp_path / "in/4.wav").unlink()
    (tmp_path / "in/6.csv").touch()
    problems = pd.read_csv(artnorm("inspect", "input=in", "speaker=A") / "problems.csv")
    assert {kind: detail[:8] for _, kind, detail in problems.to_numpy()} == {
        "unreadable": "in/6.csv",
        "displaced sensor": "in/2.csv",
        "lengths disagree": "in/3.csv",
        "no audio": "in/4.csv",
        "missing data": "'=UL is ",
    }


def test_a_real_file_comes_with_its_audio(artnorm, real_data, capsys):
    artnorm("inspect", f"input={real_data}/formats/mocha/fsew0_001.ema")
    assert "the audio ends at 2.22 s, but the track at 1.93 s" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("options", "cause"),
    [([], "give either input"), (["input=a.pos"], "a.pos: no such file"), (["input=*.pos"], "no track file")],
)
def test_nothing_to_read_is_one_line(artnorm, options, cause):
    with pytest.raises(SystemExit, match=cause):
        artnorm("inspect", *options)


def test_one_recording_is_drawn_with_what_is_laid_over_it(artnorm, simulated):
    an.save(an.fit_normalizer(simulated, "F1", "M1", "zscore"), "model.safetensors")
    for name in ("F1_a.csv", "M1_a.csv"):
        an.write_track(name, simulated.select(speaker=name[:2])[0].track)
    folder = artnorm("inspect", "input=F1_a.csv", "normalizer=model.safetensors", "overlay=M1_a.csv", "end=0.2")
    assert {"utterance.png", "mouth.gif"} < {path.name for path in folder.iterdir()}
    with pytest.raises(SystemExit, match=r"M1_a\.csv: the normalizer is for F1, not M1"):
        artnorm("inspect", "input=M1_a.csv", "normalizer=model.safetensors")
    with pytest.raises(SystemExit, match="overlay is for drawing one recording, and this is 2"):
        artnorm("inspect", "input=*.csv", "overlay=M1_a.csv")
