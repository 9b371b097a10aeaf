"""Differentiable articulatory normalization and blind articulatory inversion.

The names are listed in `__init__.pyi` and imported on first use, so importing the package costs nothing.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
