"""The keys of `artnorm inspect`."""

from dataclasses import dataclass, field
from typing import Any

from artnorm_torch.cli.schema.common import TrackInputs


@dataclass
class Palate:
    """The palate of loose files; see `read_palate`. XRMB's and MOCHA's are found beside the track."""

    file: str | None = None
    unit: str | None = None
    axes: Any = None
    channel: Any = None
    rate: float | None = None
    bite_plate: Any = None


@dataclass
class Config(TrackInputs):
    """Without `speaker`, each loose file has its own row and panel."""

    palate: Palate = field(default_factory=Palate)
