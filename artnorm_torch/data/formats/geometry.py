"""Which way is forward and which is up: from the `axes` option, or from a recording of a bite plate."""

import re
from collections.abc import Sequence

import numpy as np

from artnorm_torch.data.formats.channels import Channel, find
from artnorm_torch.data.formats.raw import RawTrack
from artnorm_torch.errors import InputError

LEAST_PLATE_SINE = 0.05  # sensors that are closer than this to a line give no plane
LEAST_UPWARD_COSINE = 0.2


def parse_axes(axes: Sequence[str]) -> tuple[list[str], list[int]]:
    """The forward and up axes' names and signs.

    >>> parse_axes(("-y", "z")), parse_axes("x, -Y")
    ((['y', 'z'], [-1, 1]), (['x', 'y'], [1, -1]))
    """
    text = axes if isinstance(axes, str) else " ".join(map(str, axes))
    match = re.fullmatch(r"([-+]?)([xyz])[\s,;]*([-+]?)(?!\2)([xyz])", text.strip().lower().replace("−", "-"))
    if not match:
        raise InputError(f"axes= must be two of x, y and z, forward then up, such as [x,z] or [-y,z], not {axes}")
    return [match[2], match[4]], [-1 if sign == "-" else 1 for sign in (match[1], match[3])]


def bite_plane(
    plate: RawTrack, channels: Sequence[Channel] | None, axes: Sequence[str] | None
) -> tuple[np.ndarray, np.ndarray]:
    """The origin (3,) and the forward and up directions (3, 2) that three sensors on a bite plate give.

    Args:
        channels: the front sensor, which is the origin; the one behind it on the midline; and one to either side.
            By default, the three that are in use, in that order.
        axes: their second says roughly which way is up. Otherwise that is towards the head reference.
    """
    channels = channels or [name for name in plate.used() if name != plate.head_reference]
    if len(channels) != 3:
        raise InputError(
            f"a bite plate has three sensors, not {len(channels)}: give bite_plate={{file: ..., sensors: [front, back, "
            "side]}"
        )
    points = plate.coordinates([find(plate, channel) for channel in channels], "xyz").astype(np.float64)
    points = points[~np.isnan(points).any((1, 2))]
    if not len(points):
        raise InputError("no frame has all three sensors of the bite plate")
    front, back, side = np.median(points, axis=0)
    forward, sideways = front - back, side - back
    up = np.cross(forward, sideways)
    if np.linalg.norm(up) <= LEAST_PLATE_SINE * np.linalg.norm(forward) * np.linalg.norm(sideways):
        raise InputError("the bite plate's three sensors lie on a line, so they give no plane")
    forward, up = forward / np.linalg.norm(forward), up / np.linalg.norm(up)

    upward = -front if plate.head_reference else np.zeros(3)
    if axes := axes or plate.axes:
        names, signs = parse_axes(axes)
        upward = signs[1] * np.eye(3)["xyz".index(names[1])]
    if abs(up @ upward) <= LEAST_UPWARD_COSINE * np.linalg.norm(upward):
        raise InputError(
            "which side of the bite plate is up is not known: give axes= too, the nearest to forward and up"
        )
    return front, np.stack([forward, up * np.sign(up @ upward)], axis=1)
