"""What a front end hears: spectra, the layers of pretrained speech models, and changes to audio."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
