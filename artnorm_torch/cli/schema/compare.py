"""The keys of `artnorm compare`."""

from dataclasses import dataclass, field, make_dataclass
from typing import Any

from artnorm_torch.cli.schema.common import Command, Data, Names, Trainer, fields_of, mapping
from artnorm_torch.normalization.options import Options

MethodOptions: Any = make_dataclass(
    "MethodOptions", fields_of(Options, without=["holdout", "patience"]), namespace={"__module__": __name__}
)


@dataclass
class Hardware:
    """A comparison is hundreds of small fits that log nothing, so of a trainer's settings it has only these."""

    accelerator: str = Trainer.accelerator
    devices: Any = Trainer.devices
    enable_progress_bar: bool = Trainer.enable_progress_bar
    max_steps: int | None = None


@dataclass
class Config(Command):
    """The arguments of `evaluation.comparison.compare`."""

    data: Data = mapping()
    methods: Names = None
    folds: int = 2
    train: dict[str, Names] = mapping()
    test: dict[str, Names] = mapping()
    seconds: float | None = None
    shared_text: bool = True
    check: bool = True
    options: MethodOptions = field(default_factory=MethodOptions)
    trainer: Hardware = field(default_factory=Hardware)
