"""The movement of named markers on a uniform clock."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

import torch
from torch import Tensor

from artnorm_torch.errors import InputError

CLOCK_TOLERANCE = 1e-6  # frames: a time this close to a sample falls on it


@dataclass(frozen=True, eq=False)
class Track:
    """Midsagittal marker positions over time.

    Args:
        positions: (T, P, 2) in millimetres, x forward and y up, NaN where missing.
        markers: the P markers' names.
        rate: frames a second.
        start: time of the first frame, in seconds into the audio.

    Example:
        >>> positions = torch.tensor([[[10.0, 5.0], [-15.0, 0.0]], [[12.0, 5.0], [-15.0, 2.0]]])
        >>> track = an.Track(positions, ["UL", "TT"], rate=100)
        >>> track.duration, track.select(["TT"]).at(torch.tensor([0.005])).round().tolist()
        (0.02, [[[-15.0, 1.0]]])
    """

    positions: Tensor
    markers: tuple[str, ...]
    rate: float
    start: float = 0.0

    def __post_init__(self) -> None:
        positions = torch.as_tensor(self.positions)
        object.__setattr__(self, "positions", positions if positions.is_floating_point() else positions.float())
        object.__setattr__(self, "markers", tuple(self.markers))
        if positions.shape[1:] != (len(self.markers), 2):
            raise InputError(
                f"positions of {len(self.markers)} markers must have shape (frames, {len(self.markers)}, 2), "
                f"not {tuple(positions.shape)}"
            )
        repeated = [name for name, count in Counter(self.markers).items() if count > 1]
        if repeated:
            raise InputError(f"marker names must differ, but {repeated[0]} is repeated")
        if not math.isfinite(self.start):
            raise InputError(f"a track's start must be a number of seconds, not {self.start}")
        if not 0 < self.rate < math.inf:
            raise InputError(f"a track's rate must be a positive number of frames a second, not {self.rate}")

    def __len__(self) -> int:
        return len(self.positions)

    @property
    def duration(self) -> float:
        """Length in seconds."""
        return len(self) / self.rate

    @property
    def times(self) -> Tensor:
        """Each frame's time (T,), in seconds into the audio."""
        return self.start + torch.arange(len(self), dtype=torch.float64, device=self.positions.device) / self.rate

    def select(self, markers: Sequence[str]) -> "Track":
        """Keep some markers.

        Args:
            markers: their names, all of which the track must have.

        Returns:
            A track of those markers, in the order given.
        """
        absent = [name for name in markers if name not in self.markers]
        if absent:
            raise InputError(f"the track has no marker {', '.join(absent)}; it has {', '.join(self.markers)}")
        columns = [self.markers.index(name) for name in markers]
        return replace(self, positions=self.positions[:, columns], markers=tuple(markers))

    def matched(self, markers: Sequence[str]) -> Tensor:
        """Line the positions up with another list of markers.

        Args:
            markers: names, which the track need not all have.

        Returns:
            Positions (T, len(markers), 2), NaN for a marker that the track lacks.
        """
        columns = [self.markers.index(name) if name in self.markers else -1 for name in markers]
        return torch.nn.functional.pad(self.positions, (0, 0, 0, 1), value=torch.nan)[:, columns]

    def at(self, times: Tensor) -> Tensor:
        """Interpolate linearly between frames.

        Args:
            times: (N,) seconds into the audio.

        Returns:
            Positions (N, P, 2), NaN outside the track.
        """
        frames = (times.to(self.positions.device, torch.float64) - self.start) * self.rate
        before = (frames + CLOCK_TOLERANCE).floor().long()
        after = (frames - CLOCK_TOLERANCE).ceil().long()
        inside = (before >= 0) & (after < len(self))
        positions = self.positions.new_full((len(times), len(self.markers), 2), torch.nan)
        weight = (frames - before)[inside, None, None].to(positions.dtype)
        positions[inside] = torch.lerp(self.positions[before[inside]], self.positions[after[inside]], weight)
        return positions
