"""What a file says, before it is known which way is forward: the common ground of all readers."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
from torch import Tensor

from artnorm_torch.data.corpus import Label
from artnorm_torch.errors import InputError

Sensor = Mapping[str, int]  # the column of each axis
Tiers = Mapping[str, Sequence[Label]]


@dataclass(frozen=True, eq=False)
class RawTrack:
    """A file's numbers and what it says of them. What it does not say is None.

    Attributes:
        values: (frames, columns), NaN where missing.
        sensors: by name, the columns of x, y and perhaps z.
        copies: the sensors that are another version of one, such as TT_raw beside TT. They are read only if asked for.
        listed: the sensors that are in use even if they stay at zero, as rows were written for them by name.
        is_bare: whether the columns have no names that we know, so that `markers` may give them by number.
        unknown_titles: the titles of a bare matrix's columns, if they may be of anything but positions.
        times: each frame's time in seconds, where the file has that in place of `rate` and `start`.
        frames: each frame's number, where the file has that and no times.
        unit: the one that the file states, or that its format fixes.
        usual_unit: the one that such files have as a rule, if this does not state it.
        in_pixels: whether the positions are in an image.
        axes: forward and up, such as ("-y", "z").
        head_reference: the sensor at the origin of the others' frame.
        in_machine_frame: the sensor whose own values are known to be in another frame than the others'.
        audio: (samples, channels) at `sample_rate` Hz.
    """

    values: np.ndarray
    sensors: Mapping[str, Sensor] = field(default_factory=dict)
    copies: Collection[str] = ()
    listed: Collection[Sensor] = ()
    is_bare: bool = False
    unknown_titles: Sequence[str] = ()
    times: np.ndarray | None = None
    frames: np.ndarray | None = None
    rate: float | None = None
    start: float = 0.0
    unit: str | None = None
    usual_unit: str | None = None
    in_pixels: bool = False
    axes: Sequence[str] | None = None
    head_reference: str | None = None
    in_machine_frame: str | None = None
    audio: Tensor | None = None
    sample_rate: int | None = None
    tiers: Tiers = field(default_factory=dict)

    @property
    def has_times(self) -> bool:
        """Whether it has enough time stamps to give its rate."""
        return self.times is not None and len(self.times) > 1

    def coordinates(self, sensors: Sequence[Sensor], axes: Sequence[str]) -> np.ndarray:
        """A new float32 array (frames, sensors, axes) in the file's unit."""
        for sensor in sensors:
            for axis in axes:
                if axis not in sensor:
                    raise InputError(f"it has no {axis} coordinate; its axes are {', '.join(sensor)}")
        columns = [sensor[axis] for sensor in sensors for axis in axes]
        with np.errstate(over="ignore", invalid="ignore"):
            values = self.values[:, columns].astype(np.float32, copy=False)
        values[np.isinf(values)] = np.nan
        return values.reshape(len(values), len(sensors), len(axes))

    def used(self) -> list[str]:
        """The sensors that are neither all zero nor all missing."""
        return [name for name, sensor in self.sensors.items() if self.is_used(sensor)]

    def is_used(self, sensor: Sensor) -> bool:
        """Whether a sensor has any value but zero. Its first value nearly always settles that."""
        columns = list(sensor.values())
        if abs(self.values.item(0, columns[0])) > 0:
            return True
        sizes = np.abs(self.values[:, columns])
        return bool((sizes >= 0 if sensor in self.listed else sizes > 0).any())


def evenly_spaced(names: Sequence[str] | int, width: int) -> dict[str, Sensor]:
    """Sensors of `width` columns each, x, y and z first. A count in place of names gives `ch1`, `ch2`, …"""
    if isinstance(names, int):
        names = [f"ch{number}" for number in range(1, names + 1)]
    if len(set(names)) < len(names):
        raise InputError(f"its sensors' names repeat: {', '.join(names)}")
    axes = "xyz"[:width]
    return {name: {axis: index * width + place for place, axis in enumerate(axes)} for index, name in enumerate(names)}
