"""The keys of `artnorm calibrate`."""

from dataclasses import dataclass

from artnorm_torch.cli.schema.common import Names, TrackInputs


@dataclass
class Config(TrackInputs):
    """The files of `input` are one speaker's, each with its audio beside it.

    Attributes:
        speaker: with `data`, a name or a list. Several are put into their common space; by default, all are.
        tracker: a saved tracker or front end to start from. By default, the built-in tracker.
        whisper: a folder that holds openai/whisper-small, for the built-in tracker. By default it comes from the hub.
        supervised: regresses on all the front end's features. False uses its paths alone.
        keep_range: gives the estimates the measured range of movement. False gives the least squared error.
        check: refuses data that cannot be right.
        device: auto, cpu, cuda or cuda:N.
    """

    speaker: Names = None
    tracker: str | None = None
    whisper: str | None = None
    supervised: bool = True
    keep_range: bool = True
    check: bool = True
    device: str = "auto"
