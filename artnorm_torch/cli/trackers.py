"""The model that `track`, `calibrate` and `distill` start from."""

from artnorm_torch.errors import InputError
from artnorm_torch.integrations.built_in import pretrained_tracker
from artnorm_torch.integrations.features import open_model
from artnorm_torch.inversion import ArticulatoryFrontend, MarkerTracker


def saved_or_built_in(path: str | None, whisper: str | None) -> ArticulatoryFrontend | MarkerTracker:
    """The front end or tracker that was saved at `path`, or else the built-in tracker, with Whisper from `whisper`."""
    if not path:
        return pretrained_tracker(whisper)
    if whisper:
        raise InputError("whisper is for the built-in tracker; a saved model names its own")
    return open_model(path)
