"""Maps between speakers' articulatory spaces."""

from artnorm_torch.normalization.fitting import fit_normalizer
from artnorm_torch.normalization.losses import AcousticLoss, ArticulatoryLoss
from artnorm_torch.normalization.normalizer import Normalizer
from artnorm_torch.normalization.space import SpeakerSpace, fit_speaker_space
from artnorm_torch.normalization.synthesizer import SoftKNNSynthesizer
from artnorm_torch.normalization.transforms import AffineTransform, ClassicalProcrustes, ExtendedProcrustes

__all__ = [
    "AcousticLoss",
    "AffineTransform",
    "ArticulatoryLoss",
    "ClassicalProcrustes",
    "ExtendedProcrustes",
    "Normalizer",
    "SoftKNNSynthesizer",
    "SpeakerSpace",
    "fit_normalizer",
    "fit_speaker_space",
]
