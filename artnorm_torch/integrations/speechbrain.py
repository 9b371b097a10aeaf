"""SpeechBrain's convention: lengths are shares of the longest, and only the features come back."""

from typing import Any

from torch import Tensor, nn

from artnorm_torch.errors import InputError
from artnorm_torch.integrations.features import AsrFeatures, FrontendSource


class SpeechBrainFeatures(nn.Module):
    """Takes the place of `speechbrain.lobes.features.Fbank`. The arguments are those of `AsrFeatures`.

    Like `Fbank` it is frozen by default, since a global `InputNormalization` cannot follow a layer that trains.
    """

    def __init__(self, frontend: FrontendSource, freeze: bool = True, **options: Any) -> None:
        super().__init__()
        self.features = AsrFeatures(frontend, freeze=freeze, **options)

    def forward(self, wav: Tensor, wav_lens: Tensor | None = None) -> Tensor:
        """`wav` (B, samples) and its relative lengths to (B, T, dims). Without them, padding counts as silence."""
        if wav_lens is not None and not wav_lens.is_floating_point():
            raise InputError("wav_lens are relative in SpeechBrain: floats from 0 to 1, not numbers of samples")
        return self.features(wav, None if wav_lens is None else (wav_lens * wav.shape[1]).round().long())[0]
