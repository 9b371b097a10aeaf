"""The keys of `artnorm demo`."""

from dataclasses import dataclass

from artnorm_torch.cli.schema.common import Command


@dataclass
class Config(Command):
    """How many `sentences` each simulated speaker says, and the `seed` that draws them."""

    sentences: int = 16
    seed: int = 0
