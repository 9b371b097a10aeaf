"""The features that a front end can be built on. They are defined in `artnorm_torch.features`."""

from artnorm_torch.features.pretrained import PretrainedFeatures
from artnorm_torch.features.spectra import MFCC

__all__ = ["MFCC", "PretrainedFeatures"]
