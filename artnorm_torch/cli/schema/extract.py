"""The keys of `artnorm extract`."""

from dataclasses import dataclass

from omegaconf import MISSING

from artnorm_torch.cli.schema.common import Command


@dataclass
class AudioCommand(Command):
    """The keys of a command that writes a file for each recording.

    Attributes:
        audio: a folder, an audio file or a manifest.
        channel: of the audio, counted from 1.
        output: a folder. By default outputs/features, or outputs/tracks.
        batch_seconds: how much audio runs at once.
        shard: which of the `shards` this run does, counted from 0. All of them may write to `output` at once.
        device: auto, cpu, cuda or cuda:N.
        overwrite: deletes another model's files from the folder, and replaces files in the way; never inputs.
    """

    audio: str = MISSING
    channel: int | None = None
    output: str | None = None
    batch_seconds: float = 60.0
    shard: int = 0
    shards: int = 1
    device: str = "auto"
    overwrite: bool = False


@dataclass
class Config(AudioCommand):
    """`filterbanks`, `frame_rate` and `normalize` are those of `AsrFeatures`.

    Attributes:
        frontend: a saved front end.
    """

    frontend: str = MISSING
    filterbanks: int = 0
    frame_rate: float | None = None
    normalize: bool = False
