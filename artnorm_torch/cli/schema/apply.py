"""The keys of `artnorm apply`."""

from dataclasses import dataclass
from typing import Any

from omegaconf import MISSING

from artnorm_torch.cli.schema.common import CLEANING, TrackInputs, mapping


@dataclass
class Config(TrackInputs):
    """With `data`, `speaker` is the one speaker to convert.

    Attributes:
        normalizer: a saved normalizer or speaker space.
        any_speaker: runs it on speakers that it was not fitted for.
        check: refuses a track that lies outside the range of the fit.
        clean: what to do to loose files first; see `cleaning.clean`.
        format: csv, npz, est or mview.
        output: a folder. By default, the run's own.
        overwrite: replaces earlier outputs. Inputs are never replaced.
    """

    normalizer: str = MISSING
    inverse: bool = False
    any_speaker: bool = False
    check: bool = True
    clean: dict[str, Any] = mapping(**CLEANING)
    format: str = "csv"
    output: str | None = None
    overwrite: bool = False
