"""What the commands that run a saved normalizer share."""

from pathlib import Path

from artnorm_torch.data.corpora.speaker_names import named_speaker
from artnorm_torch.errors import InputError
from artnorm_torch.normalization import Normalizer, SpeakerSpace
from artnorm_torch.storage import load


def load_normalizer(path: Path) -> Normalizer | SpeakerSpace:
    """The normalizer or the speaker space that was saved at `path`."""
    model = load(path)
    if not isinstance(model, Normalizer | SpeakerSpace):
        raise InputError(f"{path}: it holds a {type(model).__name__}, not a normalizer or a speaker space")
    return model


def speaker_of(model: Normalizer | SpeakerSpace, path: Path) -> str:
    """Which of the model's speakers a loose file is, as its path shows."""
    speakers = model.speakers if isinstance(model, SpeakerSpace) else (model.source, model.target)
    if speaker := named_speaker(path, speakers):
        return speaker
    raise InputError(
        f"{path}: the normalizer is for {', '.join(speakers)}, and this path does not show that it is such a "
        "speaker's; give speaker=NAME to say whose it is"
    )
