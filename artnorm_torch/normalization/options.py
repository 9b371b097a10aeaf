"""The settings of a normalization."""

from dataclasses import dataclass, fields
from typing import Any, get_args

from artnorm_torch.errors import InputError, check_known

DEFAULT_METHOD = "anatomical"
# A ridge trades noise for systematic differences between speakers, and removing those is what a space is for.
SPACE_DEFAULTS = {"movement": 1.0, "ridge_factor": 0.1}
MAY_BE_ZERO = ("acoustic_weight", "holdout", "seed")


@dataclass(frozen=True)
class Options:
    """Each method reads those that concern it.

    Attributes:
        steps: the most steps to take. A step is a few L-BFGS iterations, or 25 minibatches of another optimizer.
        batch_size: pairs of frames in a minibatch.
        holdout: the share of the groups, the last, that is kept for validation. The fit ends on its best step there.
        patience: stop after this many steps without a better validation loss. None takes every step.
        seed: decides a transform's random start, the minibatches, dropout, and the synthesizer's units.
        acoustic_weight: joint: the acoustic loss's share, from 0 to 1.
        ridge: joint: strength of the regularization. None chooses it by cross-validation over the groups.
        ridge_factor: joint: multiplies the strength that cross-validation chooses.
        movement: anatomical, joint: the share of the target's range of movement that the output keeps, as far as
            anatomical's gains allow. joint keeps at least this, and somewhat more from few utterances.
        rotate: anatomical: False fixes the rotation at 0, for speakers who already share a bite plane.
        scale: kinematic: a fixed scale, such as 1. None matches the speakers' ranges.
        neighbours: synthesizer: use only this many nearest units. None uses all.
        max_units: synthesizer: it has a unit for every ten frames, up to this many.
        fused: synthesizer: take the Triton kernel in float32. The fit must then run on a CUDA device.
    """

    steps: int = 100
    batch_size: int = 256
    holdout: float = 0.0
    patience: int | None = None
    seed: int = 0
    acoustic_weight: float = 0.25
    ridge: float | None = None
    ridge_factor: float = 1.0
    movement: float = 0.93
    rotate: bool = True
    scale: float | None = None
    neighbours: int | None = None
    max_units: int = 2000
    fused: bool = False

    def __post_init__(self) -> None:
        for field in fields(Options):
            _check_value(field.name, getattr(self, field.name), get_args(field.type) or (field.type,))
        if self.acoustic_weight > 1:
            raise InputError(f"acoustic_weight must lie between 0 and 1, not {self.acoustic_weight}")
        if self.patience and not self.holdout:
            raise InputError("patience needs groups to validate on: give holdout too, such as holdout=0.25")


def read_options(options: dict[str, Any]) -> Options:
    """`Options` from keywords, naming any that is mistyped."""
    check_known("option", options, [field.name for field in fields(Options)])
    return Options(**options)


def _check_value(name: str, value: Any, types: tuple[Any, ...]) -> None:
    if value is None and type(None) in types:
        return
    if bool in types:
        if not isinstance(value, bool):
            raise InputError(f"{name} must be True or False, not {value!r}")
        return
    if not isinstance(value, int | float):
        raise InputError(f"{name} must be a number, not {value!r}")
    if int in types and isinstance(value, float) and name != "steps":
        raise InputError(f"{name} must be a whole number, not {value}")
    if not (value >= 0 if name in MAY_BE_ZERO else value > 0):
        raise InputError(f"{name} must be {'0 or more' if name in MAY_BE_ZERO else 'above 0'}, not {value}")
