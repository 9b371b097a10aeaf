"""ESPnet's convention: an `AbsFrontend` that is told the audio's rate as `fs`."""

from copy import deepcopy
from typing import Any

from torch import Tensor

from artnorm_torch.integrations.features import AsrFeatures, FrontendSource

try:
    from espnet2.asr.frontend.abs_frontend import AbsFrontend
except ModuleNotFoundError:  # the base class only declares the convention
    from torch.nn import Module as AbsFrontend


class EspnetFrontend(AbsFrontend):
    """Takes the place of `DefaultFrontend`. `fs` is in Hz, or such as "16k"; the rest is as for `AsrFeatures`."""

    def __init__(self, frontend: FrontendSource, fs: int | str | None = None, **options: Any) -> None:
        super().__init__()
        if fs is not None:
            options["sample_rate"] = round(float(str(fs).lower().replace("k", "e3")))
        self.features = AsrFeatures(frontend, **options)
        self._fitted = deepcopy(self.features.state_dict() | dict(self.features.named_parameters()))

    def output_size(self) -> int:
        return self.features.dims

    def forward(self, input: Tensor, input_lengths: Tensor) -> tuple[Tensor, Tensor]:
        """`input` (B, samples) and its lengths to features (B, T, dims) and their lengths."""
        return self.features(input, input_lengths)

    def reload_pretrained_parameters(self) -> None:
        """ESPnet calls this after its `init` option has drawn every weight of the model anew, frozen or not."""
        self.features.load_state_dict(self._fitted)
