"""Inputs for timing the checks, tables, files and drawings of a normalization."""

from dataclasses import replace
from functools import partial
from pathlib import Path

import torch
from benchmarks.case import Case
from benchmarks.commands import command
from benchmarks.normalization import _speakers

import artnorm_torch as an
from artnorm_torch.plots import animate_mouth, plot_utterance

MINUTE_FRAMES = 6000


def checks(sentences: int) -> Case:
    """The default fit from waveforms in memory, beside the same fit without its checks."""
    fit = partial(an.fit_normalizer, _speakers(2, sentences), "F1", "M1")
    return Case(fit, {"`check=False`": partial(fit, check=False)})


def table(sentences: int, by: str) -> Case:
    """`to_table` of two speakers through their space."""
    corpus = _speakers(2, sentences)
    return Case(partial(an.to_table, corpus, an.fit_speaker_space(_speakers(2, 15)), by), {})


def files_command(folder: Path, name: str, minutes: int) -> Case:
    """`artnorm export` to Parquet, or `artnorm apply` to CSV, on one-minute files. They are links to one file."""
    corpus = _speakers(2, 40)
    an.save(an.fit_speaker_space(corpus), folder / "space.safetensors")
    tracks = [utterance.track for utterance in corpus.select(speaker="F1")]
    minute = replace(tracks[0], positions=torch.cat([track.positions for track in tracks])[:MINUTE_FRAMES])
    an.write_track(folder / "F1/0.npz", minute)
    for number in range(1, minutes):
        (folder / f"F1/{number}.npz").hardlink_to(folder / "F1/0.npz")
    format = {"export": "parquet", "apply": "csv"}[name]
    return command(folder, name, "input=F1", "normalizer=space.safetensors", f"format={format}")


def drawings(folder: Path) -> Case:
    """The figure and the animation of one sentence of 2 s."""
    utterance = _speakers(2, 15)[0]

    def draw() -> None:
        plot_utterance(utterance).savefig(folder / "utterance.png")
        animate_mouth(utterance, folder / "mouth.gif")

    return Case(draw, {})
