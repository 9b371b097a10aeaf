"""The keys of `artnorm extract`."""

from dataclasses import dataclass

from omegaconf import MISSING

from artnorm_torch.cli.schema.common import Command


@dataclass
class Config(Command):
    """`filterbanks`, `frame_rate` and `normalize` are those of `AsrFeatures`.

    Attributes:
        frontend: a saved front end.
        audio: a folder, an audio file or a manifest.
        output: a folder. By default, outputs/features.
        batch_seconds: how much audio runs at once.
        device: auto, cpu, cuda or cuda:N.
        overwrite: deletes another model's features from the folder, and replaces files in the way; never inputs.
    """

    frontend: str = MISSING
    audio: str = MISSING
    output: str | None = None
    filterbanks: int = 0
    frame_rate: float | None = None
    normalize: bool = False
    batch_seconds: float = 60.0
    device: str = "auto"
    overwrite: bool = False
