"""Articulation from audio alone (MIMICRI)."""

from artnorm_torch.features.pretrained import PretrainedFeatures
from artnorm_torch.features.spectra import MFCC
from artnorm_torch.inversion.calibration import calibrate
from artnorm_torch.inversion.codebook import Codebook
from artnorm_torch.inversion.frontend import ArticulatoryFrontend, fit_frontend
from artnorm_torch.inversion.loss import SmoothnessLoss
from artnorm_torch.inversion.mimicri import Mimicri
from artnorm_torch.inversion.streaming import FrontendStream
from artnorm_torch.inversion.tracker import MarkerHead, MarkerTracker

__all__ = [
    "MFCC",
    "ArticulatoryFrontend",
    "Codebook",
    "FrontendStream",
    "MarkerHead",
    "MarkerTracker",
    "Mimicri",
    "PretrainedFeatures",
    "SmoothnessLoss",
    "calibrate",
    "fit_frontend",
]
