"""What phoneticians measure on markers: lip aperture, jaw opening, and the tongue's place under the palate."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn

from artnorm_torch.data.markers import find_marker, tongue_markers
from artnorm_torch.errors import InputError
from artnorm_torch.functional.outlines import nearest_on_outline, upper_outline

__all__ = ["TractVariables"]

CLOSED_SHARE = 0.02  # of the frames of speech, in which the lips are taken to be shut


class TractVariables(nn.Module):
    """Turns marker positions into the apertures and constrictions of articulatory phonology, in millimetres.

    It gives those that the markers allow, in the order of `names`. Gradients reach the positions.

    | Name | Is |
    |---|---|
    | `LA` | lip aperture: the distance between the two lips' markers |
    | `LP` | lip protrusion: how far forward they are, on average |
    | `JO` | jaw opening: how far the jaw's marker lies below the front end of the palate, or below 0 without one |
    | `TT_distance` | from a tongue marker to the nearest point of the palate; negative above it |
    | `TT_place` | how far back along the palate that point lies, from its front end |

    Args:
        markers: the names of the P markers. Lips, jaw and tongue are known by any of their usual names.
        palate: its outline (N, 2). If there is no trace, `fit` estimates it from the tongue. Until then, each call
            estimates it from the positions that it is given, so only measures from one call compare.

    Example:
        >>> variables = an.TractVariables(["UL", "LL", "TT"], palate=torch.tensor([[0.0, 5.0], [-40.0, 5.0]]))
        >>> variables.names
        ('LA', 'LP', 'TT_distance', 'TT_place')
        >>> variables(torch.tensor([[10.0, 4.0], [10.0, -16.0], [-12.0, 2.0]])).tolist()
        [20.0, 10.0, 3.0, 12.0]
    """

    palate: Tensor | None

    def __init__(self, markers: Sequence[str], palate: Tensor | None = None) -> None:
        super().__init__()
        self.markers = tuple(markers)
        self.upper_lip = find_marker(self.markers, "UL")
        self.lower_lip = find_marker(self.markers, "LL")
        self.jaw = find_marker(self.markers, "JAW")
        self.tongue = tongue_markers(self.markers)
        self.register_buffer("palate", None if palate is None else as_outline(palate))

    def arguments(self) -> dict[str, Any]:
        return {"markers": self.markers, "palate": self.palate}

    @property
    def names(self) -> tuple[str, ...]:
        """What each number of the output is."""
        lips = ["LA", "LP"] if self.upper_lip is not None and self.lower_lip is not None else []
        jaw = ["JO"] if self.jaw is not None else []
        tongue = [f"{self.markers[index]}_{measure}" for index in self.tongue for measure in ("distance", "place")]
        return (*lips, *jaw, *tongue)

    def fit(self, positions: Tensor) -> "TractVariables":
        """Estimate the palate from the tongue's highest points in `positions` (..., P, 2). Returns itself.

        Give it all of one speaker's speech: the tongue must reach the palate along its length.
        """
        self.palate = estimate_palate(positions, self.markers)
        return self

    def forward(self, positions: Tensor) -> Tensor:
        """Measure `positions` (..., P, 2). Returns (..., len(names)), NaN where a marker that it needs is missing."""
        if positions.shape[-2:] != (len(self.markers), 2):
            raise InputError(f"expected positions (..., {len(self.markers)}, 2), got {tuple(positions.shape)}")
        palate = estimate_palate(positions, self.markers) if self.palate is None else self.palate
        missing = ~positions.isfinite().all(-1)
        positions = positions.masked_fill(missing[..., None], 0)  # so that a gap spoils no gradient

        measures = [positions.new_empty(*positions.shape[:-2], 0)]
        if self.upper_lip is not None and self.lower_lip is not None:
            lips = [self.upper_lip, self.lower_lip]
            upper, lower = positions[..., lips, :].unbind(-2)
            both = torch.stack([(upper - lower).norm(dim=-1), (upper + lower)[..., 0] / 2], -1)
            measures.append(both.masked_fill(missing[..., lips].any(-1, keepdim=True), torch.nan))
        if self.jaw is not None:
            opening = (0 if palate is None else palate[-1, 1]) - positions[..., [self.jaw], 1]
            measures.append(opening.masked_fill(missing[..., [self.jaw]], torch.nan))
        if self.tongue:
            tongue = positions[..., self.tongue, :]
            both = tongue * torch.nan if palate is None else torch.stack(nearest_on_outline(tongue, palate), -1)
            measures.append(both.masked_fill(missing[..., self.tongue, None], torch.nan).flatten(-2))
        return torch.cat(measures, -1).to(positions.dtype)


def estimate_palate(positions: Tensor, markers: Sequence[str]) -> Tensor | None:
    """The outline (N, 2) over the tongue's markers in `positions` (..., P, 2), from back to front.

    It lies where the markers stop, which is a little under the palate itself. None if there is no tongue to go by.
    """
    points = positions.detach()[..., tongue_markers(markers), :].reshape(-1, 2)
    points = points[points.isfinite().all(1)]
    return upper_outline(points.cpu().float()).to(positions) if len(points) else None


def as_outline(palate: Tensor) -> Tensor:
    """A traced `palate` (N, 2) from back to front, with one height at each place: the highest."""
    points = torch.as_tensor(palate)
    points = points if points.is_floating_point() else points.float()
    if points.ndim != 2 or points.shape[1] != 2:
        raise InputError(f"a palate is an outline of shape (points, 2), not {tuple(points.shape)}")
    points = points[points.isfinite().all(1)]
    places, which = points[:, 0].unique(return_inverse=True)
    if len(places) < 2:
        raise InputError("a palate needs two points or more, at different places from back to front")
    heights = places.scatter_reduce(0, which, points[:, 1], "amax", include_self=False)
    return torch.stack([places, heights], 1)


def lip_closure(positions: Tensor, markers: Sequence[str]) -> float | None:
    """The lip aperture at which `positions` (N, P, 2) have the lips shut: its 2nd percentile. None without lips."""
    upper = find_marker(markers, "UL")
    lower = find_marker(markers, "LL")
    if upper is None or lower is None:
        return None
    apertures = (positions[:, upper] - positions[:, lower]).norm(dim=-1)
    return float(apertures.nanquantile(CLOSED_SHARE)) if apertures.isfinite().any() else None
