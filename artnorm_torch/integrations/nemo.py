"""NeMo's convention: named arguments, and channels before time."""

from typing import Any

from torch import Tensor, nn

from artnorm_torch.integrations.features import AsrFeatures, FrontendSource


class NemoPreprocessor(nn.Module):
    """Takes the place of `AudioToMelSpectrogramPreprocessor`. The arguments are those of `AsrFeatures`."""

    def __init__(self, frontend: FrontendSource, **options: Any) -> None:
        super().__init__()
        self.features = AsrFeatures(frontend, **options)
        self._sample_rate = self.features.sample_rate  # NeMo's models read this to load audio

    def forward(self, input_signal: Tensor, length: Tensor) -> tuple[Tensor, Tensor]:
        """`input_signal` (B, samples) and its lengths to features (B, dims, T) and their lengths."""
        features, lengths = self.features(input_signal, length)
        return features.mT, lengths
