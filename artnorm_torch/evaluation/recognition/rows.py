"""What each row's recognizer hears."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import torch
from torch import Tensor

from artnorm_torch.evaluation.recognition.feature_store import Features
from artnorm_torch.features.spectra import LogMels
from artnorm_torch.functional.devices import device_of
from artnorm_torch.functional.metrics import covariance, spread
from artnorm_torch.inversion import ArticulatoryFrontend

FILTERBANKS = 40
PCA_FRAMES = 30_000


class Source(NamedTuple):
    """`features` that several rows may share, at `frame_rate`, and the `channels` that each of those rows hears."""

    features: Features
    frame_rate: float
    channels: dict[str, slice]

    @property
    def dims(self) -> int:
        return max(channels.stop for channels in self.channels.values())


def filterbank_source(sample_rate: int, device: torch.device) -> Source:
    log_mels = LogMels(sample_rate, 100, FILTERBANKS, top_hz=8000).to(device)
    return Source(log_mels, log_mels.frame_rate, dict.fromkeys(("filterbanks", "large"), slice(0, FILTERBANKS)))


def mfcc_source(frontend: ArticulatoryFrontend) -> Source:
    """Filterbanks, and then the paths of an MFCC `frontend`."""
    filterbanks = filterbank_source(frontend.sample_rate, device_of(frontend))

    def features(waveforms: Tensor, lengths: Tensor) -> tuple[Tensor, Tensor]:
        paths, counts = frontend(waveforms, lengths)
        return torch.cat([filterbanks.features(waveforms, lengths)[0], paths], 2), counts

    return Source(features, frontend.frame_rate, {"mfcc_paths": slice(0, FILTERBANKS + frontend.dims)})


def student_source(student: ArticulatoryFrontend) -> Source:
    return Source(student, student.frame_rate, {"student": slice(0, student.dims)})


@torch.no_grad()
def teacher_source(teacher: ArticulatoryFrontend, waveforms: Iterable[Tensor]) -> Source:
    """The teacher's paths, and then its features' principal components, which are found on the first `waveforms`."""
    sample: list[Any] = []
    for waveform in waveforms:
        sample.append(teacher.features(waveform[None].to(device_of(teacher)), torch.tensor([len(waveform)]))[0][0])
        if sum(map(len, sample)) >= PCA_FRAMES:
            break
    frames = torch.cat(sample)
    scale = spread(frames)
    axes = torch.linalg.eigh(covariance(frames / scale)).eigenvectors.flip(1)[:, : teacher.dims] / scale[:, None]

    def features(waveforms: Tensor, lengths: Tensor) -> tuple[Tensor, Tensor]:
        states, counts = teacher.features(waveforms, lengths)
        return torch.cat([teacher.mimicri(states, counts)[0], states @ axes], 2), counts

    channels = {"teacher": slice(0, teacher.dims), "pca": slice(teacher.dims, teacher.dims + axes.shape[1])}
    return Source(features, teacher.frame_rate, channels)
