"""The keys of `artnorm apply`."""

from dataclasses import dataclass

from omegaconf import MISSING

from artnorm_torch.cli.schema.common import TrackInputs


@dataclass
class Config(TrackInputs):
    """With `data`, `speaker` is the one speaker to convert.

    Attributes:
        normalizer: a saved normalizer or speaker space.
        any_speaker: runs it on speakers that it was not fitted for.
        format: csv, npz, est or mview.
        output: a folder. By default, the run's own.
        overwrite: replaces earlier outputs. Inputs are never replaced.
    """

    normalizer: str = MISSING
    inverse: bool = False
    any_speaker: bool = False
    format: str = "csv"
    output: str | None = None
    overwrite: bool = False
