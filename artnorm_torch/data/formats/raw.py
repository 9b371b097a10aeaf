"""What a file says, before it is known which way is forward: the common ground of all readers."""

from collections.abc import Mapping, Sequence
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
        sensors: by name, the columns of x, y and perhaps z. Empty for a bare matrix.
        times: each frame's time in seconds, where the file has that in place of `rate` and `start`.
        axes: forward and up, such as ("-y", "z").
        head_reference: the sensor at the origin of the others' frame, whose own values are in another frame.
    """

    values: np.ndarray
    sensors: Mapping[str, Sensor] = field(default_factory=dict)
    times: np.ndarray | None = None
    rate: float | None = None
    start: float = 0.0
    unit: str | None = None
    axes: Sequence[str] | None = None
    head_reference: str | None = None
    waveform: Tensor | None = None
    sample_rate: int | None = None
    tiers: Tiers = field(default_factory=dict)

    def coordinates(self, sensors: Sequence[Sensor], axes: Sequence[str]) -> np.ndarray:
        """A new float32 array (frames, sensors, axes) in the file's unit."""
        if absent := [axis for axis in axes for sensor in sensors if axis not in sensor]:
            raise InputError(f"it has no {absent[0]} coordinate; its axes are {', '.join(sensors[0])}")
        columns = [sensor[axis] for sensor in sensors for axis in axes]
        with np.errstate(over="ignore", invalid="ignore"):
            values = self.values[:, columns].astype(np.float32, copy=False)
        values[np.isinf(values)] = np.nan
        return values.reshape(len(values), len(sensors), len(axes))

    def used(self) -> list[str]:
        """The sensors that are neither all zero nor all missing."""
        return [name for name, sensor in self.sensors.items() if self.is_used(sensor)]

    def is_used(self, sensor: Sensor) -> bool:
        """Whether a sensor has any value but zero. Its first frames nearly always settle that."""
        columns = list(sensor.values())
        return any((np.abs(values[:, columns]) > 0).any() for values in (self.values[:64], self.values))


def evenly_spaced(names: Sequence[str] | int, width: int) -> dict[str, Sensor]:
    """Sensors of `width` columns each, x, y and z first. A count in place of names gives `ch1`, `ch2`, …"""
    if isinstance(names, int):
        names = [f"ch{number}" for number in range(1, names + 1)]
    if len(set(names)) < len(names):
        raise InputError(f"its sensors' names repeat: {', '.join(names)}")
    return {
        name: dict(zip("xyz"[:width], range(i * width, (i + 1) * width), strict=False)) for i, name in enumerate(names)
    }
