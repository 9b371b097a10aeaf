"""Forced alignment from a flat start: three Gaussian states a phone, with one covariance for all."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from tracker.speech import Recording

from artnorm_torch.features.spectra import MFCC
from artnorm_torch.inversion.tracker import taps

SILENCE = "SIL"
STATES = 3
FRAME_RATE = 100
SPECTRAL_ROUNDS = 10  # these tie the boundaries to the sound; Whisper's frames hear their neighbours
JOINT_ROUNDS = 5
COMPONENTS = 64  # of Whisper's features


class Segment(NamedTuple):
    """A `phone`, from frame `start` to before frame `stop`, at `FRAME_RATE`."""

    phone: str
    start: int
    stop: int


class Graph:
    """The states through which a recording's `words` may pass, with an optional silence around each.

    Attributes:
        models: (S,), each state's Gaussian.
        sources: (S, n), the states from which each can be reached, itself included.
        ends: the states in which the recording may end.
    """

    def __init__(self, words: list[list[list[str]]], phones: list[str]) -> None:
        models = []
        sources = []

        def chain(spoken: list[str], ends: list[int]) -> list[int]:
            for phone in spoken:
                for state in range(STATES):
                    sources.append([*ends, len(models)])
                    ends = [len(models)]
                    models.append(STATES * phones.index(phone) + state)
            return ends

        self.ends = chain([SILENCE], [])
        for pronunciations in words:
            self.ends = [end for spoken in pronunciations for end in chain(spoken, self.ends)]
            self.ends += chain([SILENCE], self.ends)
        width = max(map(len, sources))
        self.sources = np.array([own + own[-1:] * (width - len(own)) for own in sources])
        self.models = np.array(models)

    def best_path(self, scores: np.ndarray) -> np.ndarray:
        """The likeliest states (T,), given each Gaussian's log likelihood (T, models). This is Viterbi's algorithm."""
        totals = scores[:, self.models]
        totals[0, ~np.isin(np.arange(len(self.models)), (0, STATES))] = -np.inf  # the silence, or the first phone
        for frame in range(1, len(totals)):
            totals[frame] += totals[frame - 1, self.sources].max(1)
        path = []
        candidates = np.array(self.ends)
        for row in totals[::-1]:
            path.append(candidates[row[candidates].argmax()])
            candidates = self.sources[path[-1]]
        return np.array(path[::-1])


def align(recordings: list[Recording], features: list[Tensor]) -> list[list[Segment]]:
    """Each recording's phones. `features` (T, D) are Whisper's, standardized, at half of `FRAME_RATE`."""
    spoken = {phone for recording in recordings for word in recording.words for way in word for phone in way}
    phones = [SILENCE, *sorted(spoken)]
    graphs = [Graph(recording.words, phones) for recording in recordings]
    spectra = [_cepstra(recording.waveform) for recording in recordings]
    axes = torch.linalg.eigh(torch.cat(features[::4]).T.cov()).eigenvectors[:, -COMPONENTS:]
    joint = [torch.cat([own, _doubled(slow @ axes, len(own))], 1) for own, slow in zip(spectra, features, strict=True)]

    paths = [_flat_start(graph, cepstra[:, 0].numpy()) for graph, cepstra in zip(graphs, spectra, strict=True)]
    for frames in [spectra] * SPECTRAL_ROUNDS + [joint] * JOINT_ROUNDS:
        labels = np.concatenate([graph.models[path] for graph, path in zip(graphs, paths, strict=True)])
        weight, bias = _gaussians(torch.cat(frames).double(), torch.tensor(labels), STATES * len(phones))
        scores = ((own.double() @ weight + bias).numpy() for own in frames)
        paths = [graph.best_path(own) for graph, own in zip(graphs, scores, strict=True)]
    return [_segments(graph, path, phones) for graph, path in zip(graphs, paths, strict=True)]


def _cepstra(waveform: Tensor) -> Tensor:
    """MFCCs without their mean, and their slopes (T, 26)."""
    cepstra = MFCC()(0.05 * waveform[None] / waveform.std(), torch.tensor([len(waveform)]))[0]
    return torch.cat([cepstra - cepstra.mean(1), taps(cepstra, [2]) - taps(cepstra, [-2])], 2)[0]


def _doubled(frames: Tensor, count: int) -> Tensor:
    """`count` frames at twice the rate."""
    steps = torch.arange(count)
    return (frames[steps // 2] + frames[((steps + 1) // 2).clamp(max=len(frames) - 1)]) / 2


def _flat_start(graph: Graph, loudness: np.ndarray) -> np.ndarray:
    """Quiet frames are silence, and the phones' states share the others equally."""
    quiet, loud = np.quantile(loudness, [0.05, 0.95])
    speaking = loudness > 0.6 * quiet + 0.4 * loud
    states = np.flatnonzero(graph.models >= STATES)
    progress = (speaking.cumsum() - 1).clip(0) * len(states) // speaking.sum()
    return np.where(speaking, states[progress], np.arange(len(loudness)) % STATES)


def _gaussians(frames: Tensor, labels: Tensor, count: int) -> tuple[Tensor, Tensor]:
    """The weight (D, count) and bias (count,) that give each label's log likelihood, up to a term that all share."""
    sums = frames.new_zeros(count, frames.shape[1]).index_add_(0, labels, frames)
    means = sums / labels.bincount(minlength=count).clamp(min=1)[:, None]
    weight = torch.linalg.solve((frames - means[labels]).T.cov(), means.T)
    return weight, -(means.T * weight).sum(0) / 2


def _segments(graph: Graph, path: np.ndarray, phones: list[str]) -> list[Segment]:
    starts = np.flatnonzero(np.diff(path // STATES, prepend=-1)).tolist()
    stops = [*starts[1:], len(path)]
    names = [phones[graph.models[path[start]] // STATES] for start in starts]
    return list(map(Segment, names, starts, stops))
