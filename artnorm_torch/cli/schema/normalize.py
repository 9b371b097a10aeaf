"""The keys of `artnorm normalize`."""

from dataclasses import dataclass, field, make_dataclass
from typing import Any

from artnorm_torch.cli.schema.common import Data, Part, TrainingCommand, fields_of, mapping
from artnorm_torch.normalization.options import SPACE_DEFAULTS, Options

# One of our methods by `name`, any parts that replace its own, and the fields of `Options`.
Method: Any = make_dataclass(
    "Method",
    [
        ("name", str | None, None),
        ("transform", Part | None, mapping()),
        ("objective", Any, None),
        ("optimizer", Part | None, mapping()),
        *fields_of(Options, without=["holdout"], leave_unset=SPACE_DEFAULTS),
    ],
    namespace={"__module__": __name__},
)


@dataclass
class Config(TrainingCommand):
    """Fit `source` to `target`, or `source` to the saved space `extend`, or, with none of them, everyone together."""

    data: Data = mapping()
    method: Method = field(default_factory=Method)
    source: str | None = None
    target: str | None = None
    extend: str | None = None
    holdout: float | None = Options.holdout
    check: bool = True
