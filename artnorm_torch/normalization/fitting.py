"""The one loop that fits a normalizer, whatever its method."""

import logging
import math
from collections.abc import Iterator
from contextlib import contextmanager
from copy import deepcopy
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor, nn

from artnorm_torch.data.corpus import Corpus
from artnorm_torch.errors import InputError
from artnorm_torch.functional.construction import build
from artnorm_torch.functional.devices import device_of, fitting
from artnorm_torch.functional.gaps import completed
from artnorm_torch.normalization.methods import LBFGS, Method, find_method
from artnorm_torch.normalization.normalizer import Normalizer
from artnorm_torch.normalization.objectives import build_objective
from artnorm_torch.normalization.options import DEFAULT_METHOD, Options, read_options
from artnorm_torch.normalization.pairing import BY_TEXT, SpeakerPair
from artnorm_torch.normalization.reading import read_speakers
from artnorm_torch.normalization.synthesizer import SoftKNNSynthesizer

MINIBATCHES_A_STEP = 25
NEARING_STEPS = 10
LOSS_SCALE = 1e6  # L-BFGS has fixed thresholds, under which it would give up on a small or flat loss
log = logging.getLogger(__name__)


class Fit(nn.Module):
    """A normalizer at its start, to be stepped until `done`. Its `state_dict` is all that a resume needs.

    Args:
        pair: the frames to train on.
        held_out: the same speakers' frames to validate on.
    """

    @fitting()
    def __init__(
        self, pair: SpeakerPair, method: str | Method, options: Options, held_out: SpeakerPair | None = None
    ) -> None:
        super().__init__()
        self.pair = pair
        self.options = options
        self.method = find_method(method)
        if self.method.paired and pair.pairing.kind != BY_TEXT:
            log.warning("%s and %s are paired by %s", pair.source.speaker, pair.target.speaker, pair.pairing.kind)
        self.normalizer = self._start()

        objective = self.method.objective if self._trainable() else None
        self.objective = build_objective(objective, pair, options) if objective else None
        self.validation = build_objective(objective, held_out, options) if objective and held_out else None
        self.optimizer: torch.optim.Optimizer | None = None
        self.steps = 0
        self.stalls = 0  # L-BFGS steps that gained nothing; each moves on to the method's next precision
        self.best: dict[str, Any] = {"loss": math.inf, "step": 0, "state": None}  # on the held-out frames
        self._optimizer_state: dict[str, Any] | None = None

    @property
    def done(self) -> bool:
        """Whether it has taken its steps, or gains nothing more."""
        out_of_patience = self.steps - self.best["step"] >= (self.options.patience or math.inf)
        converged = self.objective is None or self.stalls >= len(self.method.precisions)
        return converged or out_of_patience or self.steps >= self.options.steps

    def run(self) -> Normalizer:
        """Step until done. Returns the normalizer."""
        self.validate()
        while not self.done:
            self.step(minibatches(self.options, self.steps))
            self.validate()
        return self.finish()

    @fitting()
    def step(self, batches: Tensor) -> Tensor:
        """Run the optimizer on `batches` from `minibatches` or, if it is L-BFGS, on all frames. Returns the loss."""
        optimizer = self._optimizer()
        self.normalizer.train()
        if isinstance(optimizer, torch.optim.LBFGS):
            loss = self._search(optimizer)
        else:
            loss = self._descend(optimizer, batches.to(device_of(self)))
        self.normalizer.eval().zero_grad()
        self.steps += 1
        if not (loss + sum(parameter.sum() for parameter in self._trainable())).isfinite():
            raise self._diverged()
        return loss

    @fitting()
    @torch.no_grad()
    def validate(self) -> float | None:
        """The loss on the held-out frames, if there are any. The best transform so far is kept for `finish`."""
        if self.validation is None:
            return None
        loss = float(self.validation(self.normalizer.transform))
        if loss < self.best["loss"]:
            self.best = {"loss": loss, "step": self.steps, "state": deepcopy(self.normalizer.transform.state_dict())}
        return loss

    @fitting()
    @torch.no_grad()
    def finish(self) -> Normalizer:
        """Go back to the best step, if any was validated, and measure what the map does. Returns the normalizer."""
        if self.best["state"] is not None:
            self.normalizer.transform.load_state_dict(self.best["state"])
            self.normalizer.summary["validation"] = {"best_step": self.best["step"], "loss": self.best["loss"]}
        self.normalizer.measure(self.pair.source.positions, report=True)
        if not self.normalizer.outputs.mean.isfinite().all():
            raise self._diverged()
        return self.normalizer

    def get_extra_state(self) -> dict[str, Any]:
        optimizer = self.optimizer.state_dict() if self.optimizer else self._optimizer_state
        return {"steps": self.steps, "stalls": self.stalls, "best": self.best, "optimizer": optimizer}

    def set_extra_state(self, state: dict[str, Any]) -> None:
        self.steps = state["steps"]
        self.stalls = state["stalls"]
        self.best = state["best"]
        self.optimizer = None
        self._optimizer_state = state["optimizer"]

    def _start(self) -> Normalizer:
        """The transform at its closed form, if it has one, with the names and the counts of what it is fitted on."""
        pair = self.pair
        notes = None
        with _seeded(self.options.seed, torch.device("cpu")):
            transform: Any = build(self.method.transform, len(pair.source.markers))
            if self.method.start:
                with torch.no_grad():
                    notes = self.method.start(transform, pair, self.options)
            elif hasattr(transform, "fit"):
                source, target = pair.positions(pair.sample)
                with torch.no_grad():
                    transform.fit(completed(source), completed(target))
            elif self.method.objective is None:
                raise InputError(f"{type(transform).__name__} has no closed-form fit, so its method needs an objective")
            elif self.method.objective == "acoustic":  # which is flat far from the target's mouth, so get there first
                nearing = Method(lambda markers: transform, "articulatory")
                Fit(pair, nearing, replace(self.options, steps=NEARING_STEPS, patience=None)).run()
        summary = {
            "pairing": pair.pairing.kind if self.method.paired else "none needed",
            "source": pair.source.summary(),
            "target": pair.target.summary(),
            **(notes or {}),
        }
        name = self.method.name or type(transform).__name__
        normalizer = Normalizer(transform, pair.source.markers, pair.source.speaker, pair.target.speaker, name, summary)
        normalizer.knows_range = True
        normalizer.palate = None if pair.target.palate is None else pair.target.palate.clone()
        return normalizer.eval().measure(pair.source.positions)

    def _trainable(self) -> list[nn.Parameter]:
        return [parameter for parameter in self.normalizer.parameters() if parameter.requires_grad]

    def _optimizer(self) -> torch.optim.Optimizer:
        """It is built at the first step, when the parameters have reached their device, and its state follows them."""
        if self.optimizer is None:
            self.optimizer = (self.method.optimizer or LBFGS)(self._trainable())
            if self._optimizer_state:
                self.optimizer.load_state_dict(self._optimizer_state)
        return self.optimizer

    def _objective_in(self, precision: torch.dtype) -> nn.Module:
        """The objective, ready for a step. It was built on the CPU, so only now can its synthesizer take Triton."""
        assert self.objective is not None
        for module in self.objective.modules():
            if isinstance(module, SoftKNNSynthesizer):
                module.fused = self.options.fused and precision == torch.float32
        return self.objective.to(precision)

    def _search(self, optimizer: torch.optim.LBFGS) -> Tensor:
        """A few iterations on all frames. Returns the loss before them."""
        objective = self._objective_in(self.method.precisions[self.stalls])
        losses = []

        def evaluate() -> Tensor:
            optimizer.zero_grad()
            with self._seeded_for_step():  # a line search needs the same dropout each time
                loss = LOSS_SCALE * objective(self.normalizer.transform)
            loss.backward()
            losses.append(loss.detach())
            if len(losses) == 1 and not loss.isfinite():
                raise self._diverged()
            return losses[-1]

        optimizer.step(evaluate)
        least = torch.stack(losses).min()
        if losses[0] - least <= self.method.tolerance * least.abs():
            is_nearly_exact = least / LOSS_SCALE < self.method.refines_below
            self.stalls = self.stalls + 1 if is_nearly_exact else len(self.method.precisions)
        return losses[0] / LOSS_SCALE

    def _descend(self, optimizer: torch.optim.Optimizer, batches: Tensor) -> Tensor:
        """An update on each minibatch. Returns their mean loss."""
        objective = self._objective_in(torch.float32)
        losses = []
        with torch.enable_grad(), self._seeded_for_step():
            for draws in batches:
                optimizer.zero_grad()
                loss = objective(self.normalizer.transform, draws)
                loss.backward()
                optimizer.step()
                losses.append(loss.detach())
        return torch.stack(losses).mean()

    def _seeded_for_step(self) -> Any:
        return _seeded(hash((self.options.seed, self.steps)), device_of(self))

    def _diverged(self) -> InputError:
        return InputError(
            f"the fit of {self.pair.source.speaker} to {self.pair.target.speaker} stopped at step {self.steps}, since "
            "its loss or output is not finite; check the transform and the objective, or lower the learning rate"
        )


def minibatches(options: Options, step: int) -> Tensor:
    """Random whole numbers (batches, batch_size) that pick a step's frames. They follow from the seed and the step."""
    generator = torch.Generator().manual_seed(hash((options.seed, step, MINIBATCHES_A_STEP)))
    return torch.randint(2**31, (MINIBATCHES_A_STEP, options.batch_size), generator=generator)


@contextmanager
def _seeded(seed: int, device: torch.device) -> Iterator[None]:
    """Seed the global generators of the CPU and of `device`, and put them back afterwards."""
    gpus = [device.index] if device.type == "cuda" else []
    with torch.random.fork_rng(gpus):
        torch.default_generator.manual_seed(seed)
        for index in gpus:
            torch.cuda.default_generators[index].manual_seed(seed)
        yield


@fitting()
def prepare_normalizer(
    corpus: Corpus, source: str, target: str, method: str | Method = DEFAULT_METHOD, check: bool = True, **options: Any
) -> Fit:
    """Read and pair two speakers. Returns the fit that `fit_normalizer` runs."""
    settings = read_options(options)
    method = find_method(method)
    training, held_out = read_speakers(corpus, [source, target], settings.holdout, check)
    pair = SpeakerPair(training[source], training[target])
    validation = SpeakerPair(held_out[source], held_out[target], training=pair) if held_out else None
    return Fit(pair, method, settings, validation)


@fitting()
def fit_normalizer(
    corpus: Corpus,
    source: str,
    target: str,
    method: str | Method = DEFAULT_METHOD,
    device: torch.device | str = "cpu",
    check: bool = True,
    **options: Any,
) -> Normalizer:
    """Fit a map from one speaker's positions to another's, on the markers that both have.

    Args:
        corpus: holds both speakers' utterances.
        source: the speaker whose positions the map takes.
        target: the speaker whose mouth it puts them in.
        method: anatomical, joint, kinematic, classical, extended, synthesis, zscore or shift; or your own `Method`.
        device: where the fit is stepped, and the result lies.
        check: refuse data that cannot be right, such as a wrong unit, swapped channels or audio out of step.
        options: the fields of `Options`, such as `steps` and `holdout`.

    Returns:
        The normalizer, in eval mode.

    Example:
        >>> corpus = an.load_corpus("simulated", speakers=2, sentences=2)
        >>> normalizer = an.fit_normalizer(corpus, source="F1", target="M1")
        >>> normalizer.apply_to(corpus[0].track).markers
        ('UL', 'LL', 'T1', 'T2', 'T3', 'T4', 'MNI')
    """
    return prepare_normalizer(corpus, source, target, method, check, **options).to(device).run()
