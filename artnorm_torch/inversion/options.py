"""The choices in fitting a `Mimicri`."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from artnorm_torch.errors import InputError

AUTO_CELLS = {"hard": 256, "soft": 512, "linear": 64}
AUTO_UNKNOWNS = 1024  # in each dimension; the solve is cubic in them
MAX_UNKNOWNS = 5000
FRAMES_PER_UNKNOWN = 10
CHOICES = {
    "kind": ("auto", *AUTO_CELLS),
    "variances": ("fixed", "learned"),
    "scaling": ("each", "shared"),
    "start": ("solved", "random"),
}
# What a front end takes where its features do not say otherwise. Chosen on validation sentences.
SPEECH_OPTIONS: dict[str, Any] = {"cutoff_hz": 8.0, "knee_hz": 1.5, "outlier_distance": None}
LEAST = {"softness": 0.01, "outlier_distance": 1, "ridge": 0, "learning_rate": 0}


def plain(value: Any) -> Any:
    """A NumPy or torch scalar as a Python number, which can be checked and saved; anything else as it is."""
    return value.item() if hasattr(value, "item") else value


@dataclass(frozen=True)
class FitOptions:
    """How a `Mimicri` is fitted.

    Attributes:
        cells: how many. "auto" takes up to 256 hard cells, 512 soft, or 64 linear ones within 1,024 unknowns.
        kind: "hard", "soft" or "linear" (see `Codebook`). "auto" is linear, or soft where `cells` is too many for that.
        variances: "fixed" gives all cells the same one; "learned" gives each its own.
        softness: how far soft and linear cells overlap, in mean squared distances to the nearest centroid.
        scaling: "each" standardizes every feature; "shared" keeps their proportions, for features of one unit.
        outlier_distance: frames this many times further from the centre than 97% of them count as missing.
            Others are held within the range that was fitted. None does neither.
        ridge: weight of the squared means and slopes.
        invariance: for a front end, by perturbation of the audio, the weight of the squared change in a frame's mean.
        start: "solved" solves the eigenproblem, and "random" leaves all to the gradient.
        steps: steps of Adam on the same loss, after the start.
        learning_rate: of the first step, after which it falls to 0.
        seed: decides the sample, the cells, the random start and the batches.
    """

    cells: int | str = "auto"
    kind: str = "auto"
    variances: str = "fixed"
    softness: float = 16.0
    scaling: str = "each"
    outlier_distance: float | None = 4.0
    ridge: float = 1e-6
    invariance: Mapping[str, float] = field(default_factory=dict)
    start: str = "solved"
    steps: int = 0
    learning_rate: float | None = None
    seed: int = 0

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            object.__setattr__(self, name, plain(value))
        for name, allowed in CHOICES.items():
            if getattr(self, name) not in allowed:
                raise InputError(f"{name} must be one of {', '.join(allowed)}, not {getattr(self, name)!r}")
        if self.cells != "auto" and not (isinstance(self.cells, int) and self.cells > 0):
            raise InputError(f"cells must be 'auto' or a positive whole number, not {self.cells!r}")
        for name in ("steps", "seed"):
            value = getattr(self, name)
            if not (isinstance(value, int) and value >= 0):
                raise InputError(f"{name} must be a whole number, 0 or more, not {value!r}")
        for name, least in LEAST.items():
            value = getattr(self, name)
            if value is not None and not (isinstance(value, int | float) and least <= value < math.inf):
                raise InputError(f"{name} must be a number, {least} or more, not {value!r}")
        weights = self.invariance.values() if isinstance(self.invariance, Mapping) else [None]
        if not all(isinstance(weight, int | float) and 0 <= weight < math.inf for weight in weights):
            raise InputError(f"invariance must map perturbations to weights of 0 or more, not {self.invariance!r}")
        if self.start == "random" and not self.steps:
            raise InputError("a random start needs gradient steps: give steps, such as steps=500")

    def layout(self, frames: int, features: int) -> tuple[str, int]:
        """The kind and number of cells for so many frames, each of so many features."""
        kind = "linear" if self.kind == "auto" else self.kind
        if isinstance(self.cells, int):
            if self.kind == "auto" and self.cells * (features + 1) > AUTO_UNKNOWNS:
                kind = "soft"
            unknowns = self.cells + features * {"hard": 0, "soft": 1, "linear": self.cells}[kind]
            if unknowns > MAX_UNKNOWNS:
                raise InputError(f"{self.cells} {kind} cells make {unknowns} unknowns; the limit is {MAX_UNKNOWNS}")
            return kind, self.cells
        if features >= MAX_UNKNOWNS:
            raise InputError(f"{features} features a frame are too many; the limit is {MAX_UNKNOWNS - 1}")
        affordable = min(AUTO_UNKNOWNS, frames // FRAMES_PER_UNKNOWN) // (features + 1 if kind == "linear" else 1)
        return kind, max(1, min(AUTO_CELLS[kind], affordable))
