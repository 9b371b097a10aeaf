"""The choices in distilling a student."""

import math
from dataclasses import dataclass

from artnorm_torch.errors import InputError
from artnorm_torch.inversion.options import plain

STEPS_A_ROOT_SECOND = 100
WHOLE_NUMBERS = {"steps": (1, 10**9), "width": (2, 4096), "batch": (1, 4096), "seed": (0, 2**31)}


@dataclass(frozen=True)
class DistillOptions:
    """How a student is built and trained.

    Attributes:
        steps: of training. By default they grow with the square root of the audio's length.
        look_ahead: the most audio after a frame, in seconds, that the student may hear. Less costs accuracy.
        width: of the encoder's layers.
        batch: how many clips of two seconds a step has, over all processes.
        learning_rate: at its highest.
        fast: train in bfloat16 on a processor that has instructions for it. The student itself is float32.
        seed: decides the first weights, the clips and their corruptions.
    """

    steps: int | None = None
    look_ahead: float = 0.25
    width: int = 128
    batch: int = 32
    learning_rate: float = 0.008
    fast: bool = True
    seed: int = 0

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            object.__setattr__(self, name, plain(value))
        for name, (least, most) in WHOLE_NUMBERS.items():
            value = getattr(self, name)
            if not (isinstance(value, int) and least <= value <= most) and (name, value) != ("steps", None):
                raise InputError(f"{name} must be a whole number from {least} to {most}, not {value!r}")
        for name in ("look_ahead", "learning_rate"):
            value = getattr(self, name)
            if not (isinstance(value, int | float) and 0 < value < math.inf):
                raise InputError(f"{name} must be a positive number, not {value!r}")
        if not isinstance(self.fast, bool):
            raise InputError(f"fast is true or false, not {self.fast!r}")

    def steps_for(self, seconds: float) -> int:
        """How many steps to take on so many `seconds` of audio."""
        return self.steps or math.ceil(STEPS_A_ROOT_SECOND * math.sqrt(seconds))
