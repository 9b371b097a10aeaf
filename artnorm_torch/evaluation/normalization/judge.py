"""An acoustic score that no method was fitted on."""

import math

import torch
from torch import Tensor

from artnorm_torch.functional.gaps import completed
from artnorm_torch.functional.metrics import covariance, mean_distance, spread
from artnorm_torch.functional.ridge import ridge
from artnorm_torch.normalization.frames import Frames

BASES = 256
WIDTH = 1.4  # of the Gaussian kernel, in standard deviations a coordinate
RIDGE = 0.01
MOST_FRAMES = 50_000


class Judge:
    """Predicts a speaker's MFCCs from its markers by kernel ridge regression on random Fourier features.

    It is of another kind than the synthesizer, so a transform that exploits the synthesizer gains nothing here.
    """

    def __init__(self, training: Frames) -> None:
        rows = training.audible.nonzero()[:, 0]
        rows = rows[:: math.ceil(len(rows) / MOST_FRAMES)]
        positions = completed(training.positions)[rows]
        spectra = training.spectra[rows]
        self.mean = positions.mean(0)
        self.deviation = spread(positions)
        self.mean_spectrum = spectra.mean(0)
        generator = torch.Generator().manual_seed(0)
        size = self.mean.numel()
        self.frequencies = torch.randn(size, BASES, generator=generator) / (WIDTH * math.sqrt(size))
        self.phases = 2 * math.pi * torch.rand(BASES, generator=generator)
        bases = self._bases(positions)
        self.mean_bases = bases.mean(0)
        cross = (bases - self.mean_bases).T @ spectra / len(bases)
        self.weights = ridge(covariance(bases), cross, torch.full((BASES,), RIDGE))

    def __call__(self, positions: Tensor, spectra: Tensor) -> Tensor:
        """Mean distance from the real `spectra` (N, 12) to those predicted from `positions` (N, P, 2)."""
        return mean_distance((self._bases(positions) - self.mean_bases) @ self.weights + self.mean_spectrum, spectra)

    def _bases(self, positions: Tensor) -> Tensor:
        return torch.cos(((positions - self.mean) / self.deviation).flatten(1) @ self.frequencies + self.phases)
