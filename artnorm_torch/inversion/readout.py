"""The last layer of a student."""

from copy import deepcopy
from typing import Any

import torch
from torch import Tensor, nn

from artnorm_torch.functional.devices import full_precision
from artnorm_torch.functional.padding import checked_lengths, inside


class Readout(nn.Linear):
    """An affine map from features to paths, frame by frame. In a student it takes the place of a `Mimicri`.

    Args:
        width: how many features a frame has.
        dims: dimensions of the path.
        frame_rate: frames a second.
    """

    def __init__(self, width: int, dims: int, frame_rate: float) -> None:
        super().__init__(width, dims)
        self.dims = dims
        self.frame_rate = frame_rate

    def arguments(self) -> dict[str, Any]:
        return {"width": self.in_features, "dims": self.dims, "frame_rate": self.frame_rate}

    def forward(self, features: Tensor, lengths: Tensor | None = None) -> Any:
        """`features` (B, T, width) to paths (B, T, dims), which are 0 in the padding, and their lengths."""
        lengths = checked_lengths(features, lengths)
        return self.frames(features) * inside(features, lengths)[..., None], lengths

    @torch.no_grad()
    def extended(self, weight: Tensor) -> "Readout":
        """A copy with further dimensions, which are the features times `weight` (width, N)."""
        copy = deepcopy(self)
        copy.dims = copy.out_features = self.dims + weight.shape[1]
        copy.weight = nn.Parameter(torch.cat([self.weight, weight.T.to(self.weight)]))
        copy.bias = nn.Parameter(nn.functional.pad(self.bias, (0, weight.shape[1])))
        return copy

    def frames(self, features: Tensor) -> Tensor:
        """Any `features` (..., width) to points of the path (..., dims)."""
        with full_precision(features):
            return nn.functional.linear(features, self.weight, self.bias)
