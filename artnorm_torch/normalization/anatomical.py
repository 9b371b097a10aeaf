"""A normalizer that invents nothing: each marker is mapped from its own position alone."""

import math
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn

from artnorm_torch.data.markers import common_name, find_marker, tongue_markers
from artnorm_torch.data.measures import lip_closure
from artnorm_torch.functional.gaps import across_gaps, completed
from artnorm_torch.functional.metrics import variance
from artnorm_torch.functional.outlines import height_at
from artnorm_torch.functional.procrustes import procrustes, turn
from artnorm_torch.normalization.options import Options
from artnorm_torch.normalization.pairing import SpeakerPair
from artnorm_torch.normalization.transforms import check_shape

# A gain stays within these factors of the ratio of the two mouths' sizes. Their own ratio is under 4/3, so a range of
# movement that is cut to 60% can never come out at 80% of what it would have been.
LEAST_GAIN = 0.82
MOST_GAIN = 1.07
LEAST_SIZE_MM = 8.0  # markers that lie closer together say nothing of a mouth's size
CLEAR_ANGLE = math.radians(4.5)  # anatomy alone turns speakers who share a bite plane by less
CLOSING_ROUNDS = 3
SQUEEZE_STARTS_MM = 1.5  # under the palate
SQUEEZE_ROOM_MM = 2.0  # that all greater heights are squeezed into
SQUEEZE_LEAK = 0.04  # the least slope, which keeps the squeeze invertible
BLEND_MM = 8.0  # along a palate, one tongue marker's map gives way to the next within about this


class AnatomicalTransform(nn.Module):
    """For each marker a rotation, a gain on each coordinate and a translation; then a squeeze under the palate.

    The squeeze presses a tongue marker's last millimetres under the target's palate. It keeps their order, so it can
    be undone. The transform starts as the identity, and the method "anatomical" fits it.

    Args:
        markers: how many, P.
        tongue: the indices of the tongue's markers.
        palate: the target's (N, 2), from back to front. Without it nothing is squeezed.

    Example:
        >>> transform = an.AnatomicalTransform(2, tongue=[1], palate=torch.tensor([[-9.0, 10.0], [9.0, 10.0]]))
        >>> transform(torch.tensor([[0.0, 15.0], [0.0, 15.0]])).round().tolist()
        [[0.0, 15.0], [0.0, 10.0]]
    """

    mixes_markers = False
    centre: Tensor
    on_tongue: Tensor
    palate: Tensor | None

    def __init__(self, markers: int, tongue: Sequence[int] = (), palate: Tensor | None = None) -> None:
        super().__init__()
        self.angles = nn.Parameter(torch.zeros(markers))  # anticlockwise, in radians
        self.log_gains = nn.Parameter(torch.zeros(markers, 2))
        self.shift = nn.Parameter(torch.zeros(markers, 2))
        self.register_buffer("centre", torch.zeros(markers, 2))
        self.register_buffer("on_tongue", torch.tensor([index in tongue for index in range(markers)]))
        self.register_buffer("palate", palate)

    def arguments(self) -> dict[str, Any]:
        return {"markers": len(self.shift), "palate": self.palate}

    @property
    def gains(self) -> Tensor:
        """The factors (P, 2) on each marker's forward and upward movement."""
        return self.log_gains.exp()

    def forward(self, positions: Tensor) -> Tensor:
        """Map `positions` (..., P, 2). Returns the same shape."""
        check_shape(positions, self.shift.shape)
        return across_gaps(lambda whole: self._squeezed(self.unsqueezed(whole), self.on_tongue), positions, self.centre)

    def inverse(self, positions: Tensor) -> Tensor:
        """Undo `forward`. Returns the same shape."""

        def undo(whole: Tensor) -> Tensor:
            released = self._squeezed(whole, self.on_tongue, inverse=True)
            return turn((released - self.shift) / self.gains, _rotation(-self.angles)) + self.centre

        check_shape(positions, self.shift.shape)
        return across_gaps(undo, positions, self.shift)

    def unsqueezed(self, positions: Tensor) -> Tensor:
        """The linear part of `forward`. Returns the same shape."""
        return turn(positions - self.centre, _rotation(self.angles)) * self.gains + self.shift

    def map_palate(self, outline: Tensor) -> Tensor:
        """Map the points (..., 2) of a palate, as the tongue markers near them are. Returns the same shape."""
        points = outline.to(self.shift.device)[..., None, :]
        closeness = -(points - self.centre)[..., 0].square() / (2 * BLEND_MM**2)
        closeness = closeness.masked_fill(~self.on_tongue & self.on_tongue.any(), -torch.inf)
        blended = (closeness.softmax(-1)[..., None] * self.unsqueezed(points)).sum(-2)
        return self._squeezed(blended, self.on_tongue.any()).to(outline.device)

    def _squeezed(self, points: Tensor, which: Tensor, inverse: bool = False) -> Tensor:
        if self.palate is None:
            return points
        x, y = points.unbind(-1)
        excess = (y - height_at(self.palate, x) + SQUEEZE_STARTS_MM).relu() * which
        return torch.stack([x, y - excess + (_release(excess) if inverse else _squeeze(excess))], -1)


def match_anatomy(transform: AnatomicalTransform, pair: SpeakerPair, options: Options) -> dict[str, str]:
    """Fit `transform` in closed form: its linear part, the lips' closure, and the palate to squeeze under.

    Returns a line for the report, since markers whose names are not known leave lips or palate unheld.
    """
    match_linear_part(transform, pair, options)
    _close_lips(transform, pair)
    transform.palate = pair.target.ceiling if transform.on_tongue.any() else None
    lips = "lip closure" if pair.source.closure and pair.target.closure else "no lip closure (no markers UL and LL)"
    palate = "the palate" if pair.target.palate_trace is not None else "a palate estimated from the tongue"
    return {"holds": f"{lips}; {'no palate (no marker such as TT or T1)' if transform.palate is None else palate}"}


def match_linear_part(transform: AnatomicalTransform, pair: SpeakerPair, options: Options) -> None:
    """Fit the rotation, the gains and the translations to the paired frames."""
    source, target = (completed(side) for side in pair.positions(pair.sample))
    gain, source_centre, target_centre = procrustes(source, target, per_marker=True)
    if options.rotate:
        layout_gain = procrustes(source_centre[None], target_centre[None])[0]
        transform.angles.copy_(_angles(gain, layout_gain, pair.source.markers))
    turned = turn(source - source_centre, _rotation(transform.angles))
    size_ratio = _size_ratio(pair.source.positions, pair.target.positions)
    transform.log_gains.copy_(_gains(turned, target - target_centre, size_ratio, options.movement).log())
    transform.centre.copy_(source_centre)
    transform.shift.copy_(target_centre)
    transform.on_tongue[tongue_markers(pair.source.markers)] = True


def _angles(movement_gain: Tensor, layout_gain: Tensor, markers: Sequence[str]) -> Tensor:
    """Each marker's angle (P,): the one that best aligns the two speakers' movement, which is mostly the tongue's.

    Turning the lips by a wrong angle shows their wide opening as protrusion. So they turn only if the markers' mean
    layout also shows that the speakers' axes clearly differ.
    """
    angle, layout_angle = (float(torch.atan2(gain[1], gain[0])) for gain in (movement_gain, layout_gain))
    axes_differ = angle * layout_angle > 0 and min(abs(angle), abs(layout_angle)) > CLEAR_ANGLE
    return torch.tensor([angle if axes_differ or common_name(name) not in ("UL", "LL") else 0.0 for name in markers])


def _size_ratio(source: Tensor, target: Tensor) -> float:
    """How much larger the target's mouth is, by how far apart the markers of its usual posture lie."""
    postures = [positions.nanmedian(0).values for positions in (source, target)]
    source_size, target_size = (float(variance(posture).sum().sqrt()) for posture in postures)
    return target_size / source_size if min(source_size, target_size) > LEAST_SIZE_MM else 1.0


def _gains(source: Tensor, target: Tensor, size_ratio: float, movement: float) -> Tensor:
    """Gains (P, 2) for centred, paired frames (N, P, 2), that keep the share `movement` of the target's range.

    Each is the ratio of the two ranges, times one factor for all, and is held near `size_ratio`. Keeping a little less
    than the whole range lowers the error, but only as far as the two speakers move differently.
    """
    source_variance = variance(source)
    target_variance = variance(target)
    agreement = (source * target).mean(0).sum() / ((source_variance * target_variance).sqrt().sum() + 1e-9)
    movement = max(movement, float(agreement))
    is_still = torch.minimum(source_variance, target_variance) < 1e-6

    factors = torch.logspace(-1, 1, 4001)[:, None, None]
    candidates = factors * (target_variance / source_variance).sqrt()
    candidates = torch.where(is_still, size_ratio, candidates.clamp(LEAST_GAIN * size_ratio, MOST_GAIN * size_ratio))
    reached = (candidates.square() * source_variance).sum((1, 2))
    return candidates[(reached - movement**2 * target_variance.sum()).abs().argmin()]


def _close_lips(transform: AnatomicalTransform, pair: SpeakerPair) -> None:
    """Move the lips together or apart, each by half, until they shut at the aperture at which the target's do."""
    markers = pair.source.markers
    lips = [find_marker(markers, "UL"), find_marker(markers, "LL")]
    wanted = pair.target.closure
    for _ in range(CLOSING_ROUNDS):
        closure = lip_closure(transform.unsqueezed(pair.source.positions), markers)
        if closure is None or wanted is None:
            return
        upper, lower = transform.shift[lips]
        step = (wanted - closure) / 2 * nn.functional.normalize(upper - lower, dim=0)
        transform.shift[lips] += torch.stack([step, -step])


def _rotation(angle: Tensor) -> Tensor:
    return torch.stack([angle.cos(), angle.sin()])


def _squeeze(excess: Tensor) -> Tensor:
    """A rising curve of `excess` ≥ 0 that starts with slope 1, and ends with the slope `SQUEEZE_LEAK`."""
    return SQUEEZE_LEAK * excess + (1 - SQUEEZE_LEAK) * SQUEEZE_ROOM_MM * excess / (SQUEEZE_ROOM_MM + excess)


def _release(squeezed: Tensor) -> Tensor:
    """The inverse of `_squeeze`: the root of a quadratic, in the form that does not cancel near 0."""
    room_left = SQUEEZE_ROOM_MM - squeezed
    root = (room_left.square() + 4 * SQUEEZE_LEAK * SQUEEZE_ROOM_MM * squeezed).sqrt()
    return 2 * SQUEEZE_ROOM_MM * squeezed / (room_left + root)
