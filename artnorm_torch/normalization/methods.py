"""A method is a transform, an objective and an optimizer. Ours are made of the same parts as a user's."""

import inspect
import math
from collections.abc import Callable, Iterable
from dataclasses import KW_ONLY, dataclass
from functools import partial
from typing import Any

import torch
from torch import nn

from artnorm_torch.errors import InputError, check_known
from artnorm_torch.normalization import starts
from artnorm_torch.normalization.anatomical import AnatomicalTransform, match_anatomy
from artnorm_torch.normalization.objectives import OBJECTIVES, Loss
from artnorm_torch.normalization.options import Options
from artnorm_torch.normalization.pairing import SpeakerPair
from artnorm_torch.normalization.transforms import AffineTransform, ClassicalProcrustes, ExtendedProcrustes


@dataclass(frozen=True)
class Method:
    """How to fit a normalizer: any transform, on any objective, with any optimizer.

    Args:
        transform: is called with the number of markers, P, and returns a module that maps positions (..., P, 2) in
            millimetres. It never sees a gap. Three methods are used if it has them: `fit(source, target)`, a closed
            form on paired frames (N, P, 2) that training starts from; `inverse`; and `arguments()`, for saving.
        objective: "articulatory", "acoustic", "joint", or a function of `(output, target)` that returns one number.
            None keeps the closed form as it is.
        optimizer: is called with the parameters. None is L-BFGS, which sees all frames at once; others get minibatches.
        name: what reports call it. By default, the name of the transform's class.
        start: sets the transform's parameters from a whole pair of speakers, in place of its own `fit`. What it
            returns, if anything, joins the normalizer's `summary`.
        tolerance: L-BFGS stops once a step gains less than this share of the loss.
        precisions: L-BFGS runs in each in turn. The transform must accept positions in all of them.
        refines_below: L-BFGS goes on to the next precision only if the loss is under this.
        paired: whether it needs the two speakers' frames to be paired.

    Example:
        >>> from functools import partial
        >>> method = an.Method(an.ExtendedProcrustes, torch.nn.functional.l1_loss, partial(torch.optim.Adam, lr=0.01))
        >>> corpus = an.load_corpus("simulated", speakers=2, sentences=2)
        >>> an.fit_normalizer(corpus, "F1", "M1", method, steps=2).method
        'ExtendedProcrustes'
    """

    transform: Callable[[int], nn.Module]
    objective: str | Loss | None = "articulatory"
    optimizer: Callable[[Iterable[nn.Parameter]], torch.optim.Optimizer] | None = None
    _: KW_ONLY
    name: str | None = None
    start: Callable[[Any, SpeakerPair, Options], dict[str, Any] | None] | None = None
    tolerance: float = 1e-5
    precisions: tuple[torch.dtype, ...] = (torch.float32,)
    refines_below: float = math.inf
    paired: bool = True

    def __post_init__(self) -> None:
        if isinstance(self.transform, nn.Module) or not callable(self.transform):
            raise InputError("transform must be a class, or a function of the number of markers; not a module itself")
        if isinstance(self.objective, str):
            check_known("objective", [self.objective], OBJECTIVES)
        elif isinstance(self.objective, type) or not (self.objective is None or callable(self.objective)):
            raise InputError("objective must be a name or a function of (output, target), such as torch.nn.L1Loss()")
        if not (self.optimizer is None or callable(self.optimizer)):
            raise InputError("optimizer must be a class, or a function of the parameters; not an optimizer itself")


def _classical(markers: int) -> ClassicalProcrustes:
    return ClassicalProcrustes()


class _LBFGS(torch.optim.LBFGS):
    """torch's, without the guards against `torch.compile` whose import takes longer than a small fit."""

    add_param_group = inspect.unwrap(torch.optim.LBFGS.add_param_group)
    zero_grad = inspect.unwrap(torch.optim.LBFGS.zero_grad)


LBFGS = partial(_LBFGS, max_iter=5, max_eval=25, line_search_fn="strong_wolfe", history_size=50)
METHODS = {
    str(method.name): method
    for method in (
        Method(ExtendedProcrustes, None, name="shift", start=starts.match_means, paired=False),
        Method(AffineTransform, None, name="zscore", start=starts.match_zscores, paired=False),
        Method(_classical, "articulatory", name="classical"),
        Method(ExtendedProcrustes, "articulatory", name="extended"),
        # The synthesizer is so flat near an exact solution that float32's rounding alone can stall a line search.
        Method(
            ExtendedProcrustes,
            "acoustic",
            name="synthesis",
            start=starts.classical_solution,
            tolerance=1e-4,
            precisions=(torch.float32, torch.float64),
            refines_below=1.0,  # real speakers stay several times further apart
        ),
        Method(ExtendedProcrustes, None, name="kinematic", start=starts.match_range),
        Method(AnatomicalTransform, None, name="anatomical", start=match_anatomy),
        Method(AffineTransform, "joint", name="joint", start=starts.robust_regression, tolerance=3e-4),
    )
}


def find_method(method: str | Method) -> Method:
    """`method` itself, or ours of that name."""
    if isinstance(method, Method):
        return method
    if not isinstance(method, str):
        raise InputError(f"method must be a name or an an.Method, not {method!r}; for a transform, give an.Method(it)")
    check_known("method", [method], METHODS)
    return METHODS[method]
