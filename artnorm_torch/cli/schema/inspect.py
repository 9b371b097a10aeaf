"""The keys of `artnorm inspect`."""

from dataclasses import dataclass, field

from artnorm_torch.cli.schema.common import Palate, TrackInputs


@dataclass
class Config(TrackInputs):
    """Without `speaker`, each loose file has its own row and panel. A single recording is also drawn and animated.

    Attributes:
        normalizer: a saved normalizer or speaker space, whose output is drawn over that recording.
        overlay: another track file to draw over it, such as the estimate that `artnorm track` wrote.
        start: where the drawings begin, in seconds.
        end: where they end. By default, 10 seconds later.
    """

    palate: Palate = field(default_factory=Palate)
    normalizer: str | None = None
    overlay: str | None = None
    start: float | None = None
    end: float | None = None
