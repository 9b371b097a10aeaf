"""The data-driven articulatory synthesizer of Kaburagi and Honda, as a differentiable layer."""

from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

from artnorm_torch.errors import InputError
from artnorm_torch.functional.devices import fitting, is_on_hand, widened
from artnorm_torch.functional.kmeans import kmeans
from artnorm_torch.functional.metrics import spread
from artnorm_torch.functional.soft_knn import soft_knn

FRAMES_PER_UNIT = 20  # the most that k-means looks at


class SoftKNNSynthesizer(nn.Module):
    """Acoustic features from marker positions: the units' features, weighted by squared distance to the power -2.

    Distances are taken after z-scoring each coordinate by the units' mean and SD, which are fixed at construction.

    Args:
        units: positions (M, P, 2) in millimetres. A buffer, unless passed as a `Parameter`.
        features: their acoustic features (M, F). A buffer, unless passed as a `Parameter`.
        neighbours: use only this many nearest units. None uses them all.
        fused: use the Triton kernel, which needs CUDA and all units. It is not saved with the module.

    Example:
        >>> units = torch.tensor([[[0.0, 0.0]], [[2.0, 0.0]]])
        >>> synthesizer = an.SoftKNNSynthesizer(units, features=torch.tensor([[0.0], [10.0]]))
        >>> synthesizer(torch.tensor([[1.0, 0.0]]))
        tensor([5.])
    """

    units: Tensor
    features: Tensor
    mean: Tensor
    deviation: Tensor

    def __init__(self, units: Tensor, features: Tensor, neighbours: int | None = None, fused: bool = False) -> None:
        super().__init__()
        if units.ndim != 3 or units.shape[2] != 2 or features.ndim != 2 or not 0 < len(units) == len(features):
            raise InputError(
                f"units (M, P, 2) need features (M, F), with M > 0; got {tuple(units.shape)}, {tuple(features.shape)}"
            )
        if not (units.isfinite().all() and features.isfinite().all()):
            raise InputError("units and features must be finite; from_frames leaves out frames with missing values")
        if neighbours is not None and neighbours < 1:
            raise InputError(f"neighbours must be at least 1, or None for all units, not {neighbours}")
        self.neighbours = neighbours
        self.fused = fused
        for name, tensor in (("units", units), ("features", features)):
            if isinstance(tensor, nn.Parameter):
                self.register_parameter(name, tensor)
            else:
                self.register_buffer(name, tensor)
        self.register_buffer("mean", units.detach().mean(0))
        self.register_buffer("deviation", spread(units.detach()))

    @classmethod
    @fitting()
    def from_frames(
        cls,
        positions: Tensor,
        features: Tensor,
        fraction: float = 0.1,
        max_units: int = 2000,
        neighbours: int | None = None,
        seed: int = 0,
    ) -> "SoftKNNSynthesizer":
        """Reduce `positions` (N, P, 2) and `features` (N, F) to `fraction` as many units, by k-means on both z-scored.

        Frames with a missing value are left out. Returns the synthesizer, with at most `max_units` units.
        """
        joined = widened(torch.cat([positions.flatten(1), features], 1))
        joined = joined[joined.isfinite().all(1)]
        if not len(joined):
            raise InputError("the synthesizer needs frames that have audio and every marker, and there are none")
        count = min(max(round(fraction * len(joined)), 2), max_units)
        joined = joined[:: max(1, len(joined) // (FRAMES_PER_UNIT * count))]
        mean = joined.mean(0)
        deviation = spread(joined)
        centres = kmeans((joined - mean) / deviation, count, iterations=10, seed=seed)[0] * deviation + mean
        units, values = centres.split([2 * positions.shape[1], features.shape[1]], 1)
        return cls(units.unflatten(1, (-1, 2)).contiguous(), values.contiguous(), neighbours).eval()

    def arguments(self) -> dict[str, Any]:
        return {"units": self.units, "features": self.features, "neighbours": self.neighbours}

    def forward(self, positions: Tensor) -> Tensor:
        """Synthesize `positions` (..., P, 2). Returns features (..., F), NaN for a frame with a missing marker."""
        if positions.shape[-2:] != self.mean.shape:
            raise InputError(f"expected positions (..., {len(self.mean)}, 2), got {tuple(positions.shape)}")
        queries = ((positions - self.mean) / self.deviation).reshape(-1, self.mean.numel())
        units = ((self.units - self.mean) / self.deviation).flatten(1)
        interpolate = partial(soft_knn, units=units, values=self.features, neighbours=self.neighbours, fused=self.fused)
        if is_on_hand(queries) and queries.detach().sum().isfinite():
            features = interpolate(queries)
        else:
            missing = ~queries.detach().sum(1, keepdim=True).isfinite()
            features = interpolate(queries.masked_fill(missing, 0)).masked_fill(missing, torch.nan)
        return features.view(*positions.shape[:-2], features.shape[1])
