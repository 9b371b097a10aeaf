"""A speaker's vocal tract: its width along its length, and where that puts the sensors.

A place runs from 0 at the glottis to 1 at the lips. Lengths are in millimetres.
"""

from dataclasses import dataclass

import numpy as np
from scipy.interpolate import CubicSpline

from artnorm_torch.data.simulator.gestures import Posture

MARKERS = ("UL", "LL", "T1", "T2", "T3", "T4", "MNI")
SENSOR_DEPTH = 3.0  # from the wall, when the tongue touches it
# The outer wall of an average tract, as x + iy from the upper incisor.
WALL_PLACES = (0.0, 0.3, 0.45, 0.6, 0.72, 0.85, 0.93)
WALL_POINTS = (-78 - 70j, -78 - 18j, -70 + 7j, -50 + 20j, -30 + 21j, -10 + 12j, 0j)


def _bump(places: np.ndarray, centre: float, width: float) -> np.ndarray:
    return np.exp(-0.5 * ((places - centre) / width) ** 2)


@dataclass(frozen=True)
class Anatomy:
    """What sets one speaker and one recording apart."""

    size: float  # relative to a tract of 170 mm
    dome: float  # relative height of the palate
    pitch: float  # Hz
    tempo: float
    jaw_use: float
    tongue_use: float
    tongue_places: np.ndarray  # of T1 to T4
    glue: np.ndarray  # each sensor's displacement, complex
    tilt: float  # of the recording's axes, radians
    origin: complex

    @classmethod
    def draw(cls, sex: str, random: np.random.Generator) -> "Anatomy":
        size, pitch = {"F": (0.91, 205), "M": (1.0, 115)}[sex]
        return cls(
            size=size * random.lognormal(0, 0.025),
            dome=random.uniform(0.75, 1.25),
            pitch=pitch * random.lognormal(0, 0.1),
            tempo=random.uniform(0.85, 1.2),
            jaw_use=random.uniform(0.6, 1.4),
            tongue_use=random.uniform(0.9, 1.08),
            tongue_places=np.array([0.84, 0.73, 0.62, 0.5]) + random.normal(0, 0.02, 4),
            glue=random.normal(0, 1.5, (len(MARKERS), 2)) @ [1, 1j],
            tilt=random.normal(0, 0.12),
            origin=complex(*random.normal(0, 4, 2)),
        )

    def widths(self, posture: Posture, places: np.ndarray) -> np.ndarray:
        """Distance (T, N) from the tongue to the wall at `places` (N,)."""
        p = Posture(*(control[:, None] for control in posture))
        body = p.front * (9 * _bump(places, 0.28, 0.15) - 8.5 * _bump(places, 0.74, 0.11))
        body += p.dorsum * (4 * _bump(places, 0.85, 0.08) + 3 * _bump(places, 0.2, 0.1) - 8 * _bump(places, 0.56, 0.1))
        widths = 12 + self.tongue_use * body + 6 * self.jaw_use * (p.jaw - 0.3) * _bump(places, 0.85, 0.15)
        for closure, place, width in ((p.tip, 0.86, 0.05), (p.blade, 0.78, 0.06), (p.velar, 0.6, 0.08)):
            widths = widths * (1 - closure * _bump(places, place, width))
        return self.size * widths.clip(0.05)

    def lip_opening(self, posture: Posture) -> np.ndarray:
        """Distance (T,) between the lips."""
        opening = (10 + 7 * self.jaw_use * posture.jaw) * (1 - 0.65 * posture.rounding) * (1 - posture.lips)
        return self.size * opening.clip(0.05)

    def markers(self, posture: Posture) -> np.ndarray:
        """Positions (T, 7, 2) of `MARKERS`."""
        wall = self._wall()
        along = wall(self.tongue_places, 1) / abs(wall(self.tongue_places, 1))
        slide = self.size * (3.5 * posture.front - 2 * posture.dorsum + 3 * posture.tip)[:, None]
        depth = SENSOR_DEPTH + self.widths(posture, self.tongue_places)
        tongue = wall(self.tongue_places) + along * (slide - 1j * depth)
        jaw = self.size * (-1 - 6j + self.jaw_use * posture.jaw * (-2 - 7j))
        lips = self.size * (11 + 4 * posture.rounding)
        opening = self.lip_opening(posture)
        upper = lips + 1j * (6 + 0.15 * opening)
        lower = lips - 0.2 * opening - 1j * (9 + 0.85 * opening)
        return self._recorded(np.column_stack([upper, lower, tongue, jaw]) + self.glue)

    def palate(self) -> np.ndarray:
        """Outline (N, 2) of the palate."""
        return self._recorded(self._wall()(np.linspace(0.5, 0.93, 20)))

    def _wall(self) -> CubicSpline:
        points = self.size * np.array(WALL_POINTS)
        return CubicSpline(WALL_PLACES, points + 1j * (self.dome - 1) * points.imag.clip(0))

    def _recorded(self, points: np.ndarray) -> np.ndarray:
        points = points * np.exp(1j * self.tilt) + self.origin
        return np.stack([points.real, points.imag], -1)
