"""A fitted transform, with the speakers and markers that it is for."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor, nn

from artnorm_torch.checks.mistracks import find_mistracks
from artnorm_torch.data.track import Track
from artnorm_torch.errors import InputError
from artnorm_torch.normalization.transforms import ClassicalProcrustes, Transform


class Normalizer(nn.Module):
    """Maps the `source` speaker's positions (..., len(markers), 2) into the `target`'s space, in millimetres.

    `summary` says what it was fitted on: how frames were paired, and how many samples were missing or mistracked.
    """

    def __init__(
        self,
        transform: Transform,
        markers: Sequence[str],
        source: str,
        target: str,
        method: str,
        summary: dict[str, Any] | None = None,
    ) -> None:
        super().__init__()
        self.transform, self.markers = transform, tuple(markers)
        self.source, self.target, self.method, self.summary = source, target, method, summary or {}

    def arguments(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in ("transform", "markers", "source", "target", "method", "summary")}

    def extra_repr(self) -> str:
        return f"{self.source} to {self.target} by {self.method}, markers={self.markers}"

    def forward(self, positions: Tensor) -> Tensor:
        return self.transform(self._checked(positions))

    def inverse(self, positions: Tensor) -> Tensor:
        """From the target's space back to the source's."""
        return self.transform.inverse(self._checked(positions))

    @torch.no_grad()
    def apply_to(self, track: Track, inverse: bool = False) -> Track:
        """The track of `markers`, matched by name and mapped, on the same clock. One that it lacks comes out NaN.

        A mistracked sample is mapped like any other, but is not mixed into the other markers.
        """
        if not set(track.markers) & set(self.markers):
            raise InputError(
                f"no shared marker: the track has {', '.join(track.markers)}, not {', '.join(self.markers)}"
            )
        positions = track.matched(self.markers).to(self.transform.shift.device)
        carry = self.inverse if inverse else self
        output = carry(positions)
        if len(positions) and (wild := find_mistracks(positions)[..., None]).any():
            output = torch.where(wild, output, carry(positions.masked_fill(wild, torch.nan)))
        return replace(track, positions=output.to(track.positions.device), markers=self.markers)

    def map_palate(self, outline: Tensor) -> Tensor:
        """Carry any points (..., 2) of the source's plane, such as a palate trace, into the target's."""
        if not isinstance(self.transform, ClassicalProcrustes):
            raise InputError(
                f"{self.method} moves each marker in its own way, so it is not defined at other points such as a "
                "palate; use the target's own palate, or the classical method"
            )
        return self.transform(outline)

    def _checked(self, positions: Tensor) -> Tensor:
        if positions.shape[-2:] != (len(self.markers), 2):
            raise InputError(
                f"expected positions (..., {len(self.markers)}, 2) of {', '.join(self.markers)}, "
                f"got {tuple(positions.shape)}; apply_to matches a track's markers by name"
            )
        return positions
