"""A fitted transform, with the speakers and markers that it is for."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, Self

import torch
from torch import Tensor, nn

from artnorm_torch.checks.mistracks import find_mistracks
from artnorm_torch.checks.ranges import out_of_range
from artnorm_torch.checks.rules import refusal
from artnorm_torch.data.track import Track
from artnorm_torch.errors import InputError
from artnorm_torch.functional.gaps import across_gaps, bridged, completed
from artnorm_torch.functional.metrics import covariance
from artnorm_torch.normalization.report import measure_map, report_text

MEASURED_FRAMES = 20_000
JUDGED_FRAMES = 200
BRIDGING_SECONDS = 0.25  # from a gap's edge, over which what was measured gives way to what is predicted


class MarkerCloud(nn.Module):
    """Where a speaker's markers lie: their `mean` (P, 2) and `covariance` (2P, 2P), in millimetres."""

    mean: Tensor
    covariance: Tensor

    def __init__(self, mean: Tensor, covariance: Tensor) -> None:
        super().__init__()
        self.register_buffer("mean", mean)
        self.register_buffer("covariance", covariance)

    @classmethod
    def of(cls, positions: Tensor) -> "MarkerCloud":
        """The cloud of `positions` (N, P, 2)."""
        return cls(positions.mean(0), covariance(positions.flatten(1))).eval()

    def arguments(self) -> dict[str, Any]:
        return {"mean": self.mean, "covariance": self.covariance}


class Normalizer(nn.Module):
    """Maps one speaker's positions into another's mouth, in millimetres. `fit_normalizer` makes one.

    A missing marker stays NaN, and is filled in before the transform sees it.

    Args:
        transform: any module on positions (..., P, 2).
        markers: the names of those P markers.
        source: the speaker whose positions it takes.
        target: the speaker whose mouth it puts them in.
        method: the name of the method that fitted it.
        summary: what it was fitted on and what it does, which `report` puts in words.
        inputs: where the positions that it was fitted on lay. Without it, the transform gets the gaps as they are.
        outputs: where it put them.
        palate: the target's (N, 2), traced or estimated from the tongue.
        knows_range: whether `apply_to` refuses a track that lies far from `inputs`.

    Example:
        >>> normalizer = an.Normalizer(an.ClassicalProcrustes(scale=2), ["TT"], "Ann", "Bo", "by hand")
        >>> normalizer(torch.tensor([[1.0, 3.0]])).tolist()
        [[2.0, 6.0]]
    """

    palate: Tensor | None

    def __init__(
        self,
        transform: nn.Module,
        markers: Sequence[str],
        source: str,
        target: str,
        method: str,
        summary: dict[str, Any] | None = None,
        inputs: MarkerCloud | None = None,
        outputs: MarkerCloud | None = None,
        palate: Tensor | None = None,
        knows_range: bool = False,
    ) -> None:
        super().__init__()
        self.transform: Any = transform
        self.markers = tuple(markers)
        self.source = source
        self.target = target
        self.method = method
        self.summary = summary or {}
        self.inputs: Any = inputs
        self.outputs: Any = outputs
        self.register_buffer("palate", palate)
        self.knows_range = knows_range

    def arguments(self) -> dict[str, Any]:
        names = ("transform", "markers", "source", "target", "method", "summary", "inputs", "outputs", "palate")
        return {name: getattr(self, name) for name in (*names, "knows_range")}

    def extra_repr(self) -> str:
        return f"{self.source} to {self.target} by {self.method}, markers={self.markers}"

    def forward(self, positions: Tensor) -> Tensor:
        """Map the source's `positions` (..., P, 2) of `markers`. Returns the same shape."""
        return self._map(self.transform, positions, self.inputs)

    def inverse(self, positions: Tensor) -> Tensor:
        """Undo `forward`: from the target's mouth back to the source's. Returns the same shape."""
        if not hasattr(self.transform, "inverse"):
            raise InputError(f"{type(self.transform).__name__} has no inverse; fit the other direction")
        return self._map(self.transform.inverse, positions, self.outputs)

    @torch.no_grad()
    def apply_to(self, track: Track, inverse: bool = False, check: bool = True) -> Track:
        """Map a whole track, whose markers are matched by name.

        A mistracked sample is mapped like any other, but is not mixed into the other markers. Nor does a gap make
        them jump.

        Args:
            inverse: map from the target's mouth to the source's.
            check: refuse a track far from those of the fit, as one in centimetres or one normalized already is.

        Returns:
            The track of `markers` on the same clock. One that `track` lacks is NaN.
        """
        if not set(track.markers) & set(self.markers):
            raise InputError(
                f"no shared marker: the track has {', '.join(track.markers)}, not {', '.join(self.markers)}"
            )
        positions = self._as_own(track.matched(self.markers))
        cloud = self.outputs if inverse else self.inputs
        if check and self.knows_range:
            self._check_range(positions, track.duration, inverse)

        def mapped(frames: Tensor) -> Tensor:
            function = self.inverse if inverse else self
            if cloud is None or not self._mixes_markers:
                return function(frames)
            filled = bridged(frames, cloud.mean, cloud.covariance, round(BRIDGING_SECONDS * track.rate))
            return function(filled).masked_fill(~frames.isfinite().all(-1, keepdim=True), torch.nan)

        output = mapped(positions)
        wild = find_mistracks(positions)[..., None] if len(positions) and self._mixes_markers else None
        if wild is not None and wild.any():
            output = torch.where(wild, output, mapped(positions.masked_fill(wild, torch.nan)))
        return replace(track, positions=output.to(track.positions), markers=self.markers)

    def map_palate(self, outline: Tensor) -> Tensor:
        """Map the source's palate, an `outline` (N, 2), into the target's mouth. Returns the same shape."""
        if not hasattr(self.transform, "map_palate"):
            raise InputError(
                f"{self.method} moves each marker in its own way, so it is not defined at other points such as a "
                "palate; use the target's own palate, or the method anatomical or classical"
            )
        return self.transform.map_palate(outline)

    def report(self) -> str:
        """Returns text that says what it was fitted on, its angle and gains, and what each marker takes from others."""
        return report_text(f"{self.source} to {self.target} by {self.method}", self.summary)

    @torch.no_grad()
    def measure(self, positions: Tensor, report: bool = False) -> Self:
        """Set `inputs` and `outputs`, and the `report`'s figures, from the source's `positions`. Returns itself."""
        positions = self._as_own(completed(positions[:: len(positions) // MEASURED_FRAMES + 1]).nan_to_num())
        output = self.transform(positions)
        if output.shape != positions.shape:
            raise InputError(
                f"a transform must keep the shape of its input, but {type(self.transform).__name__} made "
                f"{tuple(output.shape)} of {tuple(positions.shape)}"
            )
        self.inputs = MarkerCloud.of(positions)
        self.outputs = MarkerCloud.of(output)
        if report:
            self.summary |= measure_map(self.transform, positions, self.markers)
        return self

    @property
    def _mixes_markers(self) -> bool:
        return getattr(self.transform, "mixes_markers", True)

    def _check_range(self, positions: Tensor, seconds: float, inverse: bool) -> None:
        own, other = (self.outputs, self.inputs) if inverse else (self.inputs, self.outputs)
        spreads = own.covariance.diagonal().view(-1, 2).sum(1).sqrt()
        tensors = (positions[:: len(positions) // JUDGED_FRAMES + 1], own.mean, spreads, other.mean)
        positions, mean, spreads, mapped = (tensor.cpu().float() for tensor in tensors)
        if cause := out_of_range(positions, seconds, mean, spreads, mapped):
            raise refusal(f"this is not like {self.target if inverse else self.source}'s tracks: {cause}")

    def _as_own(self, positions: Tensor) -> Tensor:
        """`positions` on this module's device, and in its precision."""
        tensors = (*self.parameters(), *self.buffers())
        return positions.to(next((tensor for tensor in tensors if tensor.is_floating_point()), positions))

    def _map(self, function: Callable[[Tensor], Tensor], positions: Tensor, cloud: MarkerCloud | None) -> Tensor:
        if positions.shape[-2:] != (len(self.markers), 2):
            raise InputError(
                f"expected positions (..., {len(self.markers)}, 2) of {', '.join(self.markers)}, "
                f"got {tuple(positions.shape)}; apply_to matches a track's markers by name"
            )
        if cloud is None:
            return function(positions)
        scatter = cloud.covariance if self._mixes_markers else None
        frames = positions.reshape(-1, len(self.markers), 2)
        return across_gaps(function, frames, cloud.mean, scatter).reshape(positions.shape)
