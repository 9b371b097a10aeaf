"""The keys of `artnorm track`."""

from dataclasses import dataclass

from artnorm_torch.cli.schema.extract import AudioCommand


@dataclass
class Config(AudioCommand):
    """An `output` that ends in .csv, .tsv or .parquet is one table, with tract variables.

    Attributes:
        tracker: a saved tracker. By default, the built-in one.
        whisper: a folder that holds openai/whisper-small, for the built-in tracker. By default it comes from the hub.
        format: csv, npz, est or mview, for a file a recording; or table, for table.csv in `output`.
        plot: also draws and animates the first 10 seconds of each recording, in `plots` under the tracks' folder.
    """

    tracker: str | None = None
    whisper: str | None = None
    format: str = "csv"
    plot: bool = False
