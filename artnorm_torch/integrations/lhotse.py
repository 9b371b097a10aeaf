"""Lhotse's convention: a registered `FeatureExtractor`, with one rule for the number of frames."""

from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
import torch
from lhotse.features.base import FeatureExtractor, register_extractor
from torch import Tensor

from artnorm_torch.data.files.audio import resample_audio
from artnorm_torch.errors import InputError
from artnorm_torch.integrations.features import AsrFeatures


@dataclass
class LhotseConfig:
    """`frontend` is a front end's or a tracker's file, which runs on `device`; the rest is as for `AsrFeatures`."""

    frontend: str
    filterbanks: int = 0
    frame_rate: float | None = None
    normalize: bool = False
    device: str = "cpu"

    def to_dict(self) -> dict[str, Any]:
        return asdict(self) | {"frontend": str(self.frontend), "device": str(self.device)}

    @classmethod
    def from_dict(cls, data: dict[str, Any]) -> "LhotseConfig":
        return cls(**data)


@register_extractor
class LhotseExtractor(FeatureExtractor):
    """Takes the place of `lhotse.Fbank`, for audio at any rate."""

    name = "artnorm"
    config_type = LhotseConfig

    def __init__(self, config: LhotseConfig | None = None) -> None:
        if config is None:  # Lhotse builds an extractor with no config in order to mix stored features
            raise InputError("give a LhotseConfig; stored paths cannot be mixed, so mix cuts before extracting them")
        super().__init__(config)
        options = asdict(config)
        device = options.pop("device")
        self.features = AsrFeatures(**options).to(device).eval()

    @property
    def device(self) -> str:
        return self.config.device

    @property
    def frame_shift(self) -> float:
        return 1 / self.features.frame_rate

    def feature_dim(self, sampling_rate: int) -> int:
        return self.features.dims

    def extract(self, samples: np.ndarray | Tensor, sampling_rate: int) -> Any:
        """`samples` (samples,) or (channels, samples), which are averaged, to features (T, dims) of the same type."""
        return self.extract_batch([samples], sampling_rate)[0]

    def extract_batch(self, samples: Any, sampling_rate: int, lengths: Any = None) -> list[Any]:
        """Features (T, dims) for each of a list of recordings, or each row of a padded batch with its `lengths`."""
        if lengths is not None:
            samples = [row[..., :length] for row, length in zip(samples, lengths, strict=True)]
        waveforms = [torch.atleast_2d(torch.as_tensor(row)).mean(0) for row in samples]
        batch = self.features.extract([resample_audio(w, sampling_rate, self.features.sample_rate) for w in waveforms])
        # Lhotse counts frames in hops of whole samples, which at rates such as 22,050 Hz are not quite a frame_shift.
        hop = round(self.frame_shift * sampling_rate)
        results = []
        for waveform, features in zip(waveforms, batch, strict=True):
            seconds = torch.arange((len(waveform) + hop // 2) // hop).double() * hop / sampling_rate
            results.append(features[(seconds / self.frame_shift).round().long().clamp(max=len(features) - 1)])
        return results if isinstance(samples[0], Tensor) else [features.numpy() for features in results]
