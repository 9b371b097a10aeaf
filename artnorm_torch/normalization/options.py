"""The settings of a normalization."""

from dataclasses import dataclass

from artnorm_torch.errors import InputError


@dataclass(frozen=True)
class Options:
    """Each method reads those that concern it.

    Attributes:
        steps: the most steps to take, each a few L-BFGS iterations. A fit stops sooner once it gains nothing.
        acoustic_weight: joint: the acoustic loss's share, from 0 to 1.
        ridge: joint: strength of the regularization. None chooses it by cross-validation over the groups.
        ridge_factor: joint: multiplies the strength that cross-validation chooses.
        movement: joint: the least share of the target's range of movement that the output keeps. A fit on few
            utterances keeps somewhat more.
        scale: kinematic: a fixed scale, such as 1. None matches the speakers' ranges.
        neighbours: synthesizer: use only this many nearest units. None uses all.
        max_units: synthesizer: it has a unit for every ten frames, up to this many.
        seed: synthesizer: for k-means.
    """

    steps: int = 100
    acoustic_weight: float = 0.25
    ridge: float | None = None
    ridge_factor: float = 1.0
    movement: float = 0.93
    scale: float | None = None
    neighbours: int | None = None
    max_units: int = 2000
    seed: int = 0

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            if not isinstance(value, int | float) and not (value is None and name in ("ridge", "scale", "neighbours")):
                raise InputError(f"{name} must be a number, not {value!r}")
            if name in ("neighbours", "max_units", "seed") and isinstance(value, float):
                raise InputError(f"{name} must be a whole number, not {value}")
            if name not in ("acoustic_weight", "seed") and value is not None and not value > 0:
                raise InputError(f"{name} must be above 0, not {value}")
        if not 0 <= self.acoustic_weight <= 1:
            raise InputError(f"acoustic_weight must lie between 0 and 1, not {self.acoustic_weight}")
