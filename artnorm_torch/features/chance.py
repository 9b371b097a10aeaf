"""Random choices for a batch of clips, and the random shapes that noise takes."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor, nn

COLOUR_DB = 10.0
SWELL_DB = 8.0
SWELLS_A_SECOND = 6
PATCHY_SHARE = 0.75
PATCH_DB = (4.0, 30.0)
PATCHES_A_SECOND = (0.2, 25.0)
PATCHES_A_BAND = (0.04, 2.7)  # more than 1 counts as 1
DRIFT_BANDS = 8.0
DRIFTS_A_SECOND = 4
KNOTS = 64  # along each side of the random grid from which patches are cut


@dataclass
class Chance:
    """Makes each choice anew for each of so many `clips`."""

    clips: int
    generator: torch.Generator

    def uniform(self, low: float, high: float) -> Tensor:
        """Numbers (B, 1, 1)."""
        return low + (high - low) * torch.rand(self.clips, 1, 1, generator=self.generator)

    def ratio(self, low: float, high: float) -> Tensor:
        """Numbers (B, 1, 1) whose logarithms are uniform."""
        return self.uniform(math.log(low), math.log(high)).exp()

    def chosen(self, share: float) -> Tensor:
        """Flags (B, 1, 1), about `share` of which are set."""
        return self.uniform(0, 1) < share

    def curves(self, length: int, knots: float) -> Tensor:
        """Straight lines (B, 1, length) between about so many standard normal `knots`."""
        values = torch.randn(self.clips, 1, max(round(knots), 2), generator=self.generator)
        return nn.functional.interpolate(values, length, mode="linear", align_corners=True)

    def colours(self, bands: int) -> Tensor:
        """Smooth spectra (B, 1, bands), in decibels."""
        return COLOUR_DB * self.curves(bands, 6)

    def noise_shapes(self, frames: int, bands: int, frame_rate: float) -> Tensor:
        """The power (B, frames, bands) of coloured noises that swell and fade. Most are louder in patches."""
        swells = SWELL_DB * self.uniform(0, 1).square() * self.curves(frames, SWELLS_A_SECOND * frames / frame_rate).mT
        patches = self.chosen(PATCHY_SHARE) * self.uniform(*PATCH_DB) * self._patches(frames, bands, frame_rate)
        return as_power(self.colours(bands) + swells + patches)

    def _patches(self, frames: int, bands: int, frame_rate: float) -> Tensor:
        """Values (B, frames, bands) that rise and fall in patches, coarse or fine, which may drift in frequency."""
        knots = torch.randn(self.clips, 1, KNOTS, KNOTS, generator=self.generator)
        across = torch.arange(frames)[:, None] / frame_rate * self.ratio(*PATCHES_A_SECOND)
        drift = DRIFT_BANDS * self.uniform(-0.5, 1).relu() * self.curves(frames, DRIFTS_A_SECOND * frames / frame_rate)
        up = (torch.arange(bands) + drift.mT) * self.ratio(*PATCHES_A_BAND).clamp(max=1)
        places = torch.stack(torch.broadcast_tensors(up, across), 3) * (2 / KNOTS) - 1
        return nn.functional.grid_sample(knots, places, padding_mode="reflection", align_corners=False)[:, 0]


def as_power(decibels: Tensor) -> Tensor:
    """The ratio of powers that so many `decibels` stand for."""
    return (decibels * (math.log(10) / 10)).exp()
