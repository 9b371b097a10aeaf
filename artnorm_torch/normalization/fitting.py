"""The methods, and the one loop that fits them."""

import logging
from collections.abc import Callable
from dataclasses import fields
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from artnorm_torch.data.corpus import Corpus
from artnorm_torch.errors import check_known
from artnorm_torch.normalization import starts
from artnorm_torch.normalization.frames import Frames
from artnorm_torch.normalization.normalizer import Normalizer
from artnorm_torch.normalization.objectives import AcousticObjective, ArticulatoryObjective, JointObjective
from artnorm_torch.normalization.options import Options
from artnorm_torch.normalization.orientation import check_orientation
from artnorm_torch.normalization.pairing import BY_TEXT, SpeakerPair
from artnorm_torch.normalization.transforms import Transform

ITERATIONS_PER_STEP = 5
LOSS_SCALE = 1e6  # L-BFGS has fixed thresholds, under which it would give up on a small or flat loss
log = logging.getLogger(__name__)


class Method(NamedTuple):
    """A transform at its closed-form `start`, refined on an `objective`.

    It runs in each of its `precisions` until a step gains less than the share `tolerance` of the loss. The synthesizer
    is so flat far from its units, and near an exact solution, that float32's rounding alone can stall a line search.
    """

    start: Callable[[SpeakerPair, Options], Transform]
    objective: Callable[[SpeakerPair, Options], nn.Module] | None = None
    tolerance: float = 1e-5
    precisions: tuple[torch.dtype, ...] = (torch.float32,)
    paired: bool = True


METHODS = {
    "shift": Method(starts.shift, paired=False),
    "zscore": Method(starts.zscore, paired=False),
    "classical": Method(starts.classical, ArticulatoryObjective),
    "extended": Method(starts.extended, ArticulatoryObjective),
    "synthesis": Method(
        starts.extended_from_classical, AcousticObjective, tolerance=1e-4, precisions=(torch.float32, torch.float64)
    ),
    "kinematic": Method(starts.kinematic),
    "joint": Method(starts.affine, JointObjective, tolerance=3e-4),
}


class Fit(nn.Module):
    """A normalizer at its start, to be stepped until `done`. A resume needs only its state and its optimizer's."""

    steps: Tensor
    stalls: Tensor

    def __init__(self, pair: SpeakerPair, method: str, options: Options) -> None:
        super().__init__()
        check_known("method", [method], METHODS)
        start, objective, self.tolerance, self.precisions, paired = METHODS[method]
        check_orientation(pair)
        if paired and pair.pairing.kind != BY_TEXT:
            log.warning("%s and %s are paired by %s", pair.source.speaker, pair.target.speaker, pair.pairing.kind)
        summary = {
            "pairing": pair.pairing.kind if paired else "none needed",
            "source": pair.source.summary(),
            "target": pair.target.summary(),
        }
        names = pair.source.markers, pair.source.speaker, pair.target.speaker, method
        self.pair, self.options = pair, options
        self.normalizer = Normalizer(start(pair, options), *names, summary)
        self.objective = objective(pair, options) if objective else None
        self.optimizer = objective and torch.optim.LBFGS(
            self.normalizer.parameters(),
            max_iter=ITERATIONS_PER_STEP,
            max_eval=25,
            line_search_fn="strong_wolfe",
            history_size=50,
        )
        self.register_buffer("steps", torch.tensor(0))
        self.register_buffer("stalls", torch.tensor(0))

    @property
    def done(self) -> bool:
        return bool(self.stalls >= len(self.precisions) or self.steps >= (self.options.steps if self.objective else 1))

    def step(self) -> None:
        """A few L-BFGS iterations. A closed form is done after one step, which changes nothing."""
        self.steps += 1
        if not self.objective or not self.optimizer:
            return
        objective, losses = self.objective.to(self.precisions[int(self.stalls)]), []

        def evaluate() -> Tensor:
            self.normalizer.zero_grad()
            loss = LOSS_SCALE * objective(self.normalizer.transform)
            loss.backward()
            losses.append(loss.detach())
            return losses[-1]

        self.optimizer.step(evaluate)
        self.normalizer.zero_grad()
        least = torch.stack(losses).min()
        self.stalls += losses[0] - least <= self.tolerance * least

    def run(self) -> Normalizer:
        """Step until done."""
        while not self.done:
            self.step()
        return self.normalizer.eval()


def read_options(options: dict[str, Any]) -> Options:
    """`Options` from keywords, naming any that is mistyped."""
    check_known("option", options, [field.name for field in fields(Options)])
    return Options(**options)


def prepare_normalizer(corpus: Corpus, source: str, target: str, method: str = "joint", **options: Any) -> Fit:
    """Read and pair two speakers, and return the fit that `fit_normalizer` runs."""
    settings = read_options(options)
    corpus = corpus.select(speaker=[source, target])
    return Fit(SpeakerPair(Frames.read(corpus, source), Frames.read(corpus, target)), method, settings)


@torch.inference_mode(False)
def fit_normalizer(
    corpus: Corpus, source: str, target: str, method: str = "joint", device: torch.device | str = "cpu", **options: Any
) -> Normalizer:
    """Fit a map from the `source` speaker's positions to the `target`'s, on the markers that both have.

    Args:
        method: shift, zscore, classical, extended, synthesis, kinematic or joint.
        device: where the fit is stepped, and the result lies.
        options: the fields of `Options`.
    """
    return prepare_normalizer(corpus, source, target, method, **options).to(device).run()
