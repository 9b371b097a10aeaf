"""The tracker that ships with the package. scripts/build_tracker.py makes its weights."""

import math
from pathlib import Path

from artnorm_torch.errors import InputError
from artnorm_torch.features.pretrained import PretrainedFeatures
from artnorm_torch.functional.devices import fitting
from artnorm_torch.inversion import ArticulatoryFrontend, MarkerTracker
from artnorm_torch.storage import load

MODELS = Path(__file__).parents[1] / "models"
MAP_FILE = "tracker_map.safetensors"
HEAD_FILE = "tracker_head.safetensors"
WHISPER = "openai/whisper-small"
WHISPER_COMMIT = "973afd24965f72e36ca33b3055d56a652f456b4d"
WHISPER_LAYERS = (4, 6)
WHISPER_NORM = 26.863  # of the last weight that is used, by which another model in its place is known
LOWEST_RATE = 8000
EXPECTED_R = 0.67  # docs/tracking.md has the measurement
CAVEAT = (
    "They are in a typical adult mouth, not the speaker's, and the upper lip is the least reliable. "
    "artnorm calibrate adapts the tracker to a speaker."
)


@fitting()
def pretrained_tracker(whisper: str | Path | None = None) -> MarkerTracker:
    """The built-in tracker: it estimates lip, jaw and tongue movement from any speech, with no fitting.

    Its markers are UL, LL, JAW, TT, TM and TR, at 50 frames a second. They are in the millimetres of a typical adult
    mouth, x forward and y up from the upper incisors' tip, and not in the speaker's own; `calibrate` gives those.
    Its `frontend` has 32 dimensions, the smoothest first, and suits a recognizer. It needs the `ssl` extra.

    Args:
        whisper: a folder that holds openai/whisper-small. By default that is fetched from the Hugging Face hub, once.

    Returns:
        The tracker, on the CPU and in eval mode.

    Example:
        >>> tracker = an.pretrained_tracker()
        >>> track = tracker.track(torch.zeros(16000), 16000)
        >>> track.markers, track.rate
        (('UL', 'LL', 'JAW', 'TT', 'TM', 'TR'), 50.0)
    """
    frontend = ArticulatoryFrontend(whisper_features(whisper), load(MODELS / MAP_FILE))
    return MarkerTracker(frontend, load(MODELS / HEAD_FILE), LOWEST_RATE, EXPECTED_R).eval()


def whisper_features(folder: str | Path | None = None) -> PretrainedFeatures:
    """The layers of Whisper that the built-in tracker hears, from the hub or from a `folder`."""
    if folder is None:
        try:
            return PretrainedFeatures(WHISPER, WHISPER_LAYERS, revision=WHISPER_COMMIT, fast=True)
        except InputError as error:
            raise InputError(f"{error}, as whisper=FOLDER") from error
    features = PretrainedFeatures(folder, WHISPER_LAYERS, fast=True)
    weight = features.model.state_dict().get("layers.5.fc2.weight")
    if weight is None or not math.isclose(weight.norm(), WHISPER_NORM, rel_tol=1e-3):
        raise InputError(f"{folder} does not hold the weights of {WHISPER}, which the built-in tracker was made for")
    return features
