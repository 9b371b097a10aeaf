"""Which way is forward and which is up: from the `axes` option, or from a recording of a bite plate."""

import re
from collections.abc import Sequence

import numpy as np

from artnorm_torch.data.formats.channels import Channel, find
from artnorm_torch.data.formats.raw import RawTrack
from artnorm_torch.data.keys import key
from artnorm_torch.errors import InputError

LEAST_PLATE_SINE = 0.05  # sensors that are closer than this to a line give no plane
LEAST_UPWARD_COSINE = 0.2


def parse_axes(axes: Sequence[str]) -> tuple[list[str], list[int]]:
    """The forward and up axes' names and signs.

    >>> parse_axes(("-y", "z")), parse_axes("x, -Y")
    ((['y', 'z'], [-1, 1]), (['x', 'y'], [1, -1]))
    """
    text = " ".join(map(str, axes)) if isinstance(axes, Sequence) and not isinstance(axes, str) else str(axes)
    match = re.fullmatch(r"([-+]?)([xyz])[\s,;]*([-+]?)(?!\2)([xyz])", text.strip().lower().replace("−", "-"))
    if not match:
        raise InputError(f"{key('axes')} must be two of x, y and z, forward then up, such as [-y,z], not {axes}")
    return [match[2], match[4]], [-1 if sign == "-" else 1 for sign in (match[1], match[3])]


def bite_plane(
    plate: RawTrack, channels: Sequence[Channel] | None, head: Channel | None, axes: Sequence[str] | None
) -> tuple[np.ndarray, np.ndarray]:
    """The origin (3,) and the forward and up directions (3, 2) that the sensors on a bite plate give.

    Args:
        channels: the front sensor, which is the origin; the one behind it on the midline; and perhaps one to either
            side. By default, those that are in use, in that order.
        head: a sensor on the midline of the head, above the plate. By default, the file's head reference.
        axes: their second says roughly which way is up. Otherwise that is towards the head.
    """
    if not channels:
        head_sensor = None if head is None else find(plate, head)
        channels = [
            name for name in plate.used() if name != plate.head_reference and plate.sensors[name] != head_sensor
        ]
    if len(channels) not in (2, 3):
        raise InputError(
            f"a bite plate has two or three sensors, not {len(channels)}: give {key('bite_plate')} as "
            "{file: ..., sensors: [front, back, side]}"
        )
    front, back, *side = _places(plate, channels)
    to_head = None
    if head is not None:
        to_head = _places(plate, [head])[0] - front
    elif plate.head_reference:  # which lies at the origin
        to_head = -front
    by_axes = _up_axis(axes or plate.axes)

    forward = front - back
    if side:
        up = _normal(forward, side[0] - back)
        upward = to_head if by_axes is None else by_axes
    else:  # the two sensors and the head lie in the midsagittal plane
        upward = by_axes if to_head is None else to_head
        up = np.zeros(3) if upward is None else _normal(_normal(forward, upward), forward)
    if upward is None or abs(up @ upward) <= LEAST_UPWARD_COSINE * np.linalg.norm(upward):
        raise InputError(
            f"which side of the bite plate is up is not known: give {key('axes')} too, the nearest to forward and up"
        )
    return front, np.stack([forward / np.linalg.norm(forward), up * np.sign(up @ upward)], axis=1)


def _places(plate: RawTrack, channels: Sequence[Channel]) -> np.ndarray:
    """Each sensor's median place (sensors, 3)."""
    points = plate.coordinates([find(plate, channel) for channel in channels], "xyz").astype(np.float64)
    points = points[~np.isnan(points).any((1, 2))]
    if not len(points):
        raise InputError("no frame has all the sensors of the bite plate")
    return np.median(points, axis=0)


def _up_axis(axes: Sequence[str] | None) -> np.ndarray | None:
    if not axes:
        return None
    names, signs = parse_axes(axes)
    return signs[1] * np.eye(3)["xyz".index(names[1])]


def _normal(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """The unit vector at right angles to both."""
    normal = np.cross(first, second)
    if np.linalg.norm(normal) <= LEAST_PLATE_SINE * np.linalg.norm(first) * np.linalg.norm(second):
        raise InputError("the bite plate's three points lie on a line, so they give no plane")
    return normal / np.linalg.norm(normal)
