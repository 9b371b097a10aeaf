"""The keys of `artnorm inspect`."""

from dataclasses import dataclass, field

from artnorm_torch.cli.schema.common import Palate, TrackInputs


@dataclass
class Config(TrackInputs):
    """Without `speaker`, each loose file has its own row and panel."""

    palate: Palate = field(default_factory=Palate)
