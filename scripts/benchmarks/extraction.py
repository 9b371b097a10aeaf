"""Inputs for timing `extract_features`. The peer is the plain loop: read a file, run the front end, save the array."""

import tempfile
from pathlib import Path

import numpy as np
import soundfile
import torch
from benchmarks.case import Case

import artnorm_torch as an
from artnorm_torch.integrations import AsrFeatures
from artnorm_torch.integrations.extraction import extract_features

RATE = 16000


def extract(folder: Path, files: int, resumed: bool = False) -> Case:
    """Files of 1 to 5 s of simulated speech. A `resumed` run finds them all done."""
    speech = [utterance.waveform for utterance in an.load_corpus("simulated", speakers=2, sentences=8)]
    features, lengths = AsrFeatures(an.fit_frontend(speech, RATE)), torch.randint(RATE, 5 * RATE, (files,)).tolist()
    (audio := folder / "audio").mkdir()
    for index, length in enumerate(lengths):
        soundfile.write(audio / f"{index}.wav", torch.cat(speech[index % 10 :])[:length], RATE)

    def ours() -> None:
        extract_features(features, audio, folder / "done" if resumed else tempfile.mkdtemp(dir=folder))

    @torch.no_grad()
    def loop() -> None:
        output = Path(tempfile.mkdtemp(dir=folder))
        for path in audio.iterdir():
            waveform = torch.from_numpy(soundfile.read(path, dtype="float32")[0])
            np.save(output / path.stem, features.frontend(waveform[None])[0][0].numpy())

    if resumed:
        ours()
    peers = {} if resumed else {"a file at a time": loop}
    return Case(ours, peers, lambda seconds: f"{sum(lengths) / RATE / seconds:,.0f}× real time")
