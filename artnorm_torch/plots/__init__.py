"""Figures and animations. None needs a display: each is returned as a Matplotlib figure, or written to a file."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
