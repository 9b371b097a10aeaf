"""Outlines such as a palate's: points (N, 2) in order of rising x, joined by straight lines."""

from collections.abc import Sequence

import torch
from torch import Tensor

from artnorm_torch.functional.devices import widened
from artnorm_torch.functional.padding import in_pieces

BIN_WIDTH = 2.0
MOST_BINS = 200  # no mouth needs so many, but positions in the wrong unit would fill the memory
STRAY_SHARE = 0.01  # of the points in a bin, which may lie above the outline
END_SHARE = 0.01  # of all points, which may lie beyond each of its ends
FEWEST_STRAYS = 3
STEEPEST = 1.5  # at its ends the string would drop down the side of the points
DISTANCES_AT_ONCE = 2**18


def upper_outline(points: Tensor) -> Tensor:
    """The outline (N, 2) of a string pulled over the top of finite `points` (M, 2), but for a few strays."""
    x, y = points.unbind(1)
    back, front = (x.kthvalue(int(share * (len(x) - 1)) + 1).values for share in (END_SHARE, 1 - END_SHARE))
    count = min(max(2, int((front - back) / BIN_WIDTH) + 1), MOST_BINS)
    places = torch.linspace(float(back), max(float(front), float(back) + BIN_WIDTH), count)
    tops = []
    for place in places.tolist():
        heights = y[(x - place).abs() <= BIN_WIDTH / 2]
        if len(heights):
            strays = min(max(FEWEST_STRAYS, int(STRAY_SHARE * len(heights))), len(heights) - 1)
            tops.append((place, float(heights.topk(strays + 1).values[-1])))
    hull = torch.tensor(_upper_hull(tops) if len(tops) > 1 else [(float(place), tops[0][1]) for place in places])
    slopes_down = height_at(hull, places) - STEEPEST * (places[:, None] - places).abs()
    return torch.stack([places, slopes_down.amax(1)], 1)


def height_at(outline: Tensor, x: Tensor) -> Tensor:
    """The height (...) of `outline` (N, 2) at each `x` (...). Past its ends it is level."""
    places = outline[:, 0].to(x.dtype).contiguous()
    heights = outline[:, 1].to(x.dtype)
    after = torch.bucketize(x.detach().contiguous(), places).clamp(1, len(places) - 1)
    share = (x - places[after - 1]) / (places[after] - places[after - 1]).clamp(min=1e-6)
    return torch.lerp(heights[after - 1], heights[after], share.clamp(0, 1))


def mean_outline(outlines: Sequence[Tensor]) -> Tensor:
    """The mean height of several `outlines`, from their mean back end to their mean front end."""
    back, front = torch.stack([outline[[0, -1], 0] for outline in outlines]).mean(0).tolist()
    places = torch.linspace(back, front, max(2, int((front - back) / BIN_WIDTH) + 1))
    return torch.stack([places, torch.stack([height_at(outline, places) for outline in outlines]).mean(0)], 1)


def nearest_on_outline(points: Tensor, outline: Tensor) -> tuple[Tensor, Tensor]:
    """For finite `points` (..., 2), the distance (...) to `outline` (N, 2), and the place (...) of the nearest point.

    The distance is negative above the outline. The place is measured along it from its front end, which has the
    highest x. For a point beyond an end, the place goes on in a straight line, so in front it is negative.
    """
    flat = widened(points).reshape(-1, 2)
    outline = outline.to(flat.dtype).flip(0)
    steps = outline.diff(dim=0)
    lengths = steps.norm(dim=1).clamp(min=1e-6)
    directions = steps / lengths[:, None]

    def nearest_segments(block: Tensor) -> Tensor:
        x = block[..., :1] - outline[:-1, 0]  # kept apart, since a sum over an axis of two is slow
        y = block[..., 1:] - outline[:-1, 1]
        forward, up = directions.T.contiguous()
        along = torch.minimum((x * forward + y * up).clamp(min=0), lengths)
        return ((x - along * forward).square() + (y - along * up).square()).argmin(-1)

    segment = in_pieces(nearest_segments, flat.detach()[None], max(1, DISTANCES_AT_ONCE // len(steps)))[0]
    offsets = flat - outline[segment]
    along = (offsets * directions[segment]).sum(-1)
    within = torch.minimum(along.clamp(min=0), lengths[segment])
    distance = (offsets - within[:, None] * directions[segment]).norm(dim=-1)
    is_above = flat[:, 1] > height_at(outline.flip(0), flat[:, 0])
    is_beyond = ((segment == 0) & (along < 0)) | ((segment == len(steps) - 1) & (along > 0))
    place = (lengths.cumsum(0) - lengths)[segment] + torch.where(is_beyond, along, within)
    return torch.where(is_above, -distance, distance).view(points.shape[:-1]), place.view(points.shape[:-1])


def _upper_hull(points: list[tuple[float, float]]) -> list[tuple[float, float]]:
    """Those of `points`, which are in order of x, that a string pulled over them touches (Andrew's algorithm)."""
    hull: list[tuple[float, float]] = []
    for x, y in points:
        while len(hull) > 1:
            (first_x, first_y), (last_x, last_y) = hull[-2:]
            if (last_y - first_y) * (x - first_x) > (y - first_y) * (last_x - first_x):
                break
            hull.pop()
        hull.append((x, y))
    return hull
