"""Inputs for timing a student and its distillation. Each function returns a `Case` of the calls to time."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

import soundfile
import torch
from benchmarks.case import Case
from benchmarks.inversion import RATE, _pace, _speech

import artnorm_torch as an

CHUNK_SECONDS = 0.1


def student_forward(seconds: float, batch: int = 1, device: str = "cpu") -> Case:
    """A student of the built-in tracker, without gradients. The peer is its teacher."""
    teacher = an.pretrained_tracker().frontend.requires_grad_(False).to(device)
    waveforms = _speech(seconds).expand(batch, -1).to(device)
    peers: dict[str, Callable[[], object]] = {"its teacher": partial(teacher, waveforms)} if seconds <= 600 else {}
    return Case(partial(_student(teacher), waveforms), peers, _pace(seconds * batch))


def student_stream(seconds: float) -> Case:
    """That student, fed chunk by chunk. The peer runs it afresh on as much past audio as each chunk's frames need."""
    student = _student(an.pretrained_tracker().frontend)
    stream = an.FrontendStream(student)
    waveform = _speech(seconds)
    chunk = round(CHUNK_SECONDS * RATE)
    needed = student.features.context * student.features.hop + chunk

    def afresh() -> list[torch.Tensor]:
        return [
            student(waveform[None, max(end - needed, 0) : end])[0] for end in range(chunk, len(waveform) + 1, chunk)
        ]

    return Case(
        lambda: [*map(stream.push, waveform.split(chunk)), stream.finish()], {"with no state": afresh}, _pace(seconds)
    )


def distill(folder: Path, minutes: int) -> Case:
    """`an.distill` with the built-in teacher, on one-minute FLAC files. They are links to one file in `folder`."""
    first = folder / "0.flac"
    soundfile.write(first, _speech(60), RATE)
    for index in range(1, minutes):
        (folder / f"{index}.flac").hardlink_to(first)
    return Case(lambda: an.distill(an.pretrained_tracker(), folder), {}, _pace(60 * minutes))


def _student(teacher: an.ArticulatoryFrontend) -> an.ArticulatoryFrontend:
    """Two steps are enough, since its speed does not depend on its weights."""
    return an.distill(teacher, [_speech(5)], steps=2).requires_grad_(False)
