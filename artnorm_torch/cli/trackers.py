"""The tracker that `track` and `calibrate` start from."""

from types import UnionType
from typing import Any

from artnorm_torch.cli.parts import choose_device
from artnorm_torch.data.files.disk import expanded
from artnorm_torch.errors import InputError
from artnorm_torch.integrations.built_in import pretrained_tracker
from artnorm_torch.storage import load


def open_tracker(settings: dict[str, Any], kinds: type | UnionType) -> Any:
    """The saved `tracker`, which must be of one of `kinds`, or else the built-in one, on `device`."""
    device = choose_device(settings["device"])
    if not settings["tracker"]:
        return pretrained_tracker(settings["whisper"]).to(device)
    if settings["whisper"]:
        raise InputError("whisper is for the built-in tracker; a saved one names its own model")
    model = load(expanded(settings["tracker"])).to(device)
    if not isinstance(model, kinds):
        raise InputError(f"{settings['tracker']}: it holds a {type(model).__name__}, not a tracker")
    return model
