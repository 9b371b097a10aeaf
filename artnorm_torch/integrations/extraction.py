"""Features for a whole folder or manifest of audio."""

import io
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np
from torch import Tensor

from artnorm_torch.data.corpora.audio_lists import Segment, list_segments
from artnorm_torch.data.files.disk import expanded
from artnorm_torch.integrations.feature_folder import FeatureFolder, Output
from artnorm_torch.integrations.features import AsrFeatures
from artnorm_torch.integrations.resumable import Batching, Extraction, fill_folder, model_digest


def extract_features(
    features: AsrFeatures,
    audio: str | Path,
    output: str | Path,
    batch_seconds: float = Batching.batch_seconds,
    overwrite: bool = False,
    protected: Iterable[Path] = (),
    channel: int | None = None,
    shard: int = 0,
    shards: int = 1,
) -> Extraction:
    """Write a float32 array (T, dims) under `output` for each segment of `audio` that lacks an up-to-date one.

    Args:
        audio: a folder, an audio file or a manifest; see `list_segments`. Bad audio is reported and stops no other.
        batch_seconds: how much audio, padding included, runs at once. A longer file runs alone.
        overwrite: replace files that were made from other audio or by other programs, and delete another model's.
        protected: files that, like the audio and the manifest, are never replaced.
        channel: of the audio, counted from 1.
        shard: which of the `shards` this call does, counted from 0. All of them may write to `output` at once.

    Returns:
        What was written, kept and failed.
    """
    batching = Batching(batch_seconds, shard, shards)
    segments = list_segments(audio, channel)
    names = ("dims", "filterbanks", "frame_rate", "sample_rate", "normalize")
    description = {name: getattr(features, name) for name in names}
    description["frontend_sha256"] = model_digest(features.frontend)
    folder = FeatureFolder(expanded(output), "features", ".npy", description)
    return fill_folder(folder, FeatureWorker(features), segments, batching, overwrite, [expanded(audio), *protected])


class FeatureWorker:
    """Turns segments into .npy files."""

    def __init__(self, features: AsrFeatures) -> None:
        self.features = features

    def read(self, segment: Segment) -> Tensor:
        return segment.read(self.features.sample_rate)

    def compute(self, readings: dict[Segment, Tensor]) -> list[Output | None]:
        arrays = self.features.extract(list(readings.values()))
        return [_npy(frames) if frames.isfinite().all() else None for frames in arrays]

    def finish(self, folder: FeatureFolder, segments: Sequence[Segment]) -> None:
        """The arrays are all that there is to write."""


def _npy(frames: Tensor) -> Output:
    content = io.BytesIO()
    np.save(content, frames.numpy())
    return Output(content.getvalue(), len(frames))
