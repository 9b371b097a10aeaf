"""Inputs for timing MIMICRI. Each function builds its inputs and returns a `Case` of the calls to time."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import scipy.linalg
import soundfile
import torch
import torchaudio
from benchmarks.case import Case

import artnorm_torch as an
from artnorm_torch.evaluation.inversion.simulations import polar, random_paths
from artnorm_torch.inversion import FrontendStream

RATE = 16000


def hard_fit(paths: int = 100, cells: int = 256) -> Case:
    """The paper's polar case, 100 frames a path. The peer is scikit-learn's k-means, then scipy's dense eigh."""
    from sklearn.cluster import KMeans

    features = polar(random_paths(0, paths))

    def peer() -> np.ndarray:
        labels = KMeans(cells, n_init=1, random_state=0).fit_predict(features.flatten(0, 1).numpy())
        seconds = np.arange(100)[:, None] / 50
        phase = np.pi * seconds * np.arange(1, 25)
        basis = np.linalg.qr(np.hstack([np.ones_like(seconds), np.sin(phase), np.cos(phase), seconds]))[0]
        code = np.eye(cells)[labels]
        code = (code - code.mean(0))[:, 1:]
        projected = (basis.T @ code.reshape(paths, 100, -1)).reshape(-1, cells - 1)
        return scipy.linalg.eigh(projected.T @ projected, code.T @ code)[1][:, -2:]

    return Case(
        lambda: an.Mimicri(2, 12, 50, kind="hard", cells=cells, scaling="shared").fit(features),
        {"scikit-learn + scipy": peer},
    )


def default_fit(paths: int = 100) -> Case:
    """The paper's polar case with default settings."""
    features = polar(random_paths(0, paths))
    return Case(lambda: an.Mimicri(2, 12, 50).fit(features), {})


def frontend_fit(folder: Path, hours: float) -> Case:
    """`fit_frontend` on one-minute FLAC files. They are links to one file, written into `folder`."""
    soundfile.write(first := folder / "0.flac", _speech(60), RATE)
    for index in range(1, minutes := round(60 * hours)):
        (folder / f"{index}.flac").hardlink_to(first)
    return Case(partial(an.fit_frontend, folder, RATE), {}, _pace(60 * minutes))


def frontend_forward(seconds: float, batch: int = 1) -> Case:
    """The MFCC front end without gradients. The peer, torchaudio's MFCC, does only its first stage."""
    frontend, waveforms = _frontend(), _speech(seconds).expand(batch, -1)
    spectrogram = {"n_fft": 512, "win_length": 400, "hop_length": 160, "n_mels": 40}
    peer = torchaudio.transforms.MFCC(RATE, 20, log_mels=True, melkwargs=spectrogram)
    return Case(
        partial(frontend, waveforms), {"torchaudio's MFCC alone": partial(peer, waveforms)}, _pace(seconds * batch)
    )


def frontend_stream(seconds: float, chunk_seconds: float = 0.1) -> Case:
    """The MFCC front end, fed chunk by chunk."""
    stream, chunks = FrontendStream(_frontend()), _speech(seconds).split(round(chunk_seconds * RATE))
    return Case(lambda: [*map(stream.push, chunks), stream.finish()], {}, _pace(seconds))


def _pace(signal_seconds: float) -> Callable[[float], str]:
    return lambda seconds: f"{signal_seconds / seconds:,.0f}× real time"


def _frontend() -> Any:
    return an.fit_frontend([_speech(60)], RATE).requires_grad_(False)


def _speech(seconds: float) -> torch.Tensor:
    """Simulated speech, repeated to any length."""
    waveform = torch.cat([u.waveform for u in an.load_corpus("simulated", speakers=1, sentences=24)])
    samples = round(seconds * RATE)
    return waveform.repeat(-(-samples // len(waveform)))[:samples]
