"""The MIMICRI paper's claim that paths do not depend on the microphone: refit on altered audio, and compare."""

from collections.abc import Callable
from dataclasses import replace

import scipy.signal
import torch
from torch import Tensor

from artnorm_torch.data.corpus import Corpus
from artnorm_torch.evaluation.inversion.probe import ABLATION, BASELINE, BLIND, mean_correlation, probe, probe_frontend
from artnorm_torch.inversion import ArticulatoryFrontend
from artnorm_torch.inversion.calibration import Example, examples_of, measured_markers


def _filtered(waveform: Tensor, sample_rate: int, order: int, hertz: float | list[float], kind: str) -> Tensor:
    sections = scipy.signal.butter(order, hertz, kind, fs=sample_rate, output="sos")
    return torch.from_numpy(scipy.signal.sosfilt(sections, waveform.numpy())).float()


MICROPHONES: dict[str, Callable[..., Tensor]] = {
    "unchanged": lambda waveform, _: waveform,
    "tilted": lambda waveform, rate: _filtered(waveform, rate, 1, 2000, "highpass"),
    "telephone": lambda waveform, rate: _filtered(waveform, rate, 4, [300, 3400], "bandpass"),
    "saturated": lambda waveform, _: (waveform / (level := waveform.std() + 1e-9)).tanh() * level,
}


def compare_microphones(
    fit: Callable[[Corpus], ArticulatoryFrontend], train: Corpus, test: Corpus
) -> list[dict[str, object]]:
    """A row for each of `MICROPHONES`, on the unseen sentences of one speaker.

    "paths" is r between the refitted paths and those of the unchanged audio, up to an affine map, and "paths, not
    refitted" is the same for the first front end on the altered audio. The rest is r with the measured markers.
    """
    markers = measured_markers(train)
    first = fit(train)
    originals = [examples_of(first, part, markers) for part in (train, test)]

    def agreement(frontend: ArticulatoryFrontend, parts: list[Corpus]) -> float:
        pairs = (
            [
                Example(new.inputs, old.inputs)
                for new, old in zip(examples_of(frontend, part, markers), olds, strict=True)
            ]
            for part, olds in zip(parts, originals, strict=True)
        )
        return mean_correlation(probe(*pairs))

    rows = []
    for name, microphone in MICROPHONES.items():
        parts = [
            Corpus(replace(u, waveform=microphone(u.waveform, u.sample_rate)) for u in part) for part in (train, test)
        ]
        frontend = fit(parts[0])  # of the unchanged audio too: that row is the control
        probed = probe_frontend(frontend, *parts)
        rows.append(
            {"microphone": name, "paths": agreement(frontend, parts), "paths, not refitted": agreement(first, parts)}
            | {method: probed[method].correlation for method in (BLIND, BASELINE, ABLATION)}
        )
    return rows
