"""The keys of `artnorm export`."""

from dataclasses import dataclass, field
from typing import Any

from artnorm_torch.cli.schema.common import CLEANING, Palate, TrackInputs, mapping


@dataclass
class Config(TrackInputs):
    """With `data`, `speaker` is the one speaker to export.

    Attributes:
        normalizer: a saved normalizer or speaker space. Without one, the table has raw values alone.
        by: frame, or label for a row for each labelled interval.
        tier: the labels that make those intervals. By default the phones, or else the first tier.
        check: refuses a track that lies outside the normalizer's range.
        clean: what to do to loose files first; see `cleaning.clean`.
        output: a .csv, .tsv or .parquet file, or a folder. By default, the run's own.
        format: csv, tsv or parquet: that of the file `table` that is written into a folder.
        overwrite: replaces an earlier table. Inputs are never replaced.
    """

    normalizer: str | None = None
    by: str = "frame"
    tier: str | None = None
    check: bool = True
    clean: dict[str, Any] = mapping(**CLEANING)
    palate: Palate = field(default_factory=Palate)
    output: str | None = None
    format: str = "csv"
    overwrite: bool = False
