"""Differentiable articulatory normalization and blind articulatory inversion.

Names are imported on first use, so importing the package costs nothing.
"""

from importlib import import_module
from typing import Any

_NAMES_BY_MODULE = {
    "data.track": ["Track"],
    "data.corpus": ["Corpus", "Speaker", "Utterance"],
    "data.formats": ["read_track", "write_track"],
    "data.loading": ["load_corpus"],
    "normalization": [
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
    ],
    "inversion": [
        "ArticulatoryFrontend",
        "FrontendStream",
        "MarkerTracker",
        "Mimicri",
        "SmoothnessLoss",
        "calibrate",
        "fit_frontend",
    ],
    "storage": ["load", "save"],
}
_MODULE_OF = {name: module for module, names in _NAMES_BY_MODULE.items() for name in names}
__all__ = sorted(_MODULE_OF)


def __getattr__(name: str) -> Any:
    if name not in _MODULE_OF:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULE_OF[name]}"), name)


def __dir__() -> list[str]:
    return __all__
