"""The keys of `artnorm invert`."""

from dataclasses import dataclass, field, fields, make_dataclass
from typing import Annotated, Any

from artnorm_torch.cli.schema.common import Data, Names, Part, TrainingCommand, fields_of, mapping, unset
from artnorm_torch.inversion.options import FitOptions

# The arguments of `Mimicri`. Their defaults come with the features.
Model: Any = make_dataclass(
    "Model",
    [
        ("dims", int, unset()),
        ("cutoff_hz", float, unset()),
        ("knee_hz", float | None, unset()),
        ("invariance", dict[str, float] | None, unset()),
        *fields_of(FitOptions, without=["invariance", "seed"], leave_unset=[each.name for each in fields(FitOptions)]),
    ],
    namespace={"__module__": __name__},
)


@dataclass
class Simulation:
    """One of the paper's simulations. `fresh` scores on new paths; the paper scores those it was fitted to."""

    map: str | None = None
    cells: list[Any] = field(default_factory=lambda: [256])
    seeds: int = 5
    fresh: bool = False


@dataclass
class Config(TrainingCommand):
    """Learn from a corpus (`data`), a folder (`audio`) or a `simulation`.

    Attributes:
        speaker: a name or a list. By default the corpus's speakers are pooled.
        holdout: the share, the last, that is validated and scored on: 0.33 of a corpus's groups, and none of a folder.
        sample_rate: of the front end's input. Other audio is resampled.
        workers: processes that read audio ahead of the training.
        microphones: refit on altered audio, and compare the paths.
    """

    data: Data = mapping()
    audio: str | None = None
    speaker: Names = None
    features: Annotated[Part, {"name": str}] = mapping(_target_="artnorm_torch.features.named_features")
    model: Model = field(default_factory=Model)
    holdout: float | None = unset()
    sample_rate: int = 16000
    seed: int = FitOptions.seed
    workers: int = 0
    simulation: Simulation | None = field(default_factory=Simulation)
    microphones: bool = False
