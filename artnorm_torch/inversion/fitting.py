"""Fitting a `Mimicri`: prepared on a sample of the clips, solved from statistics of all, then stepped by gradient."""

import math
import random
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property, reduce
from typing import TYPE_CHECKING, Any

import torch
from torch import Tensor

from artnorm_torch.errors import InputError
from artnorm_torch.functional.devices import device_of, fitting
from artnorm_torch.functional.smoothing import Smoother
from artnorm_torch.inversion.clips import (
    BATCH_FRAMES,
    Clip,
    Encoder,
    WithKnownClips,
    clip_batches,
    draw,
    features_of,
    padded,
    read_clips,
)
from artnorm_torch.inversion.codebook import MIN_VARIANCE
from artnorm_torch.inversion.loss import EQUAL_VARIANCE, Statistics

if TYPE_CHECKING:
    from artnorm_torch.inversion.mimicri import Mimicri

SAMPLE_FRAMES = 60_000  # held in memory, to place the cells and to estimate variances and penalties
VALIDATION_FRAMES = 20_000
MAX_KURTOSIS = 40  # of a dimension that 2.5% of the frames have to themselves
CAPTURE_ROUNDS = 8
RARE_CELL_FRAMES = 0.05  # rough frames added to each hard cell: one seen only at a sequence's end seems smooth
SPARE_DIMS = 20
VARIANCE_ROUNDS = 2
VARIANCE_UPDATES = 3


class MimicriFit:
    """Places `model`'s cells on a sample of the clips. `run` does the rest, and Lightning takes the same steps.

    Args:
        clips: are read more than once.
        encoder: makes the features of clips that read audio.
        held_out: clips to validate gradient steps on.
    """

    @fitting()
    @torch.no_grad()
    def __init__(
        self, model: "Mimicri", clips: Iterable[Clip], encoder: Encoder | None = None, held_out: Iterable[Clip] = ()
    ) -> None:
        self.model = model
        self.codebook = model.codebook
        self.options = model.options
        self.encoder = encoder
        self.learned = self.options.variances == "learned"
        drawn, whole = draw(clips, SAMPLE_FRAMES, self.options.seed)
        self.sample = self._in_memory(drawn.values())
        self.clips = self.sample if whole else WithKnownClips(clips, dict(zip(drawn, self.sample, strict=True)))
        held_out = held_out if self.options.steps else ()
        self.held_out = self._in_memory(draw(held_out, VALIDATION_FRAMES, self.options.seed)[0].values())

        frames = torch.cat([clip.read(False)[0] for clip in self.sample]) if drawn else torch.empty(0, 0)
        frames = frames[frames.isfinite().all(1)]
        if not frames.numel():
            raise InputError("there is nothing to fit: the data is empty, or every frame holds a NaN")
        self.sample_size = len(frames)
        generator = torch.Generator().manual_seed(self.options.seed)
        self.frames = frames[torch.randperm(len(frames), generator=generator)[: 4 * BATCH_FRAMES]]
        if encoder:
            self.frames = self.frames.to(device_of(self.codebook))
        self.codebook.place(self.frames, *self.options.layout(*frames.shape), self.options)
        self.codebook.log_variances.requires_grad_(self.learned)
        if self.options.start == "random":
            self.codebook.means.copy_(torch.randn(self.codebook.means.shape, generator=generator))
        elif self.learned:
            self._set_variances(EQUAL_VARIANCE)
            for _ in range(VARIANCE_ROUNDS):
                self.solve(self._gather(self.sample))
                self._estimate_variances()

    @fitting()
    def run(self) -> None:
        """Solve, take any gradient steps, and finish."""
        if self.options.start == "solved":
            self.solve(self._gather(self.clips))
        if self.options.steps:
            optimizer = self.optimizer()
            with torch.enable_grad():
                for step in range(self.options.steps):
                    self.schedule(optimizer, step)
                    finite(self.loss(self.views(self.batch(step), perturbed=True))).backward()
                    optimizer.step()
                    optimizer.zero_grad()
        self.finish()

    def views(self, clips: Sequence[Clip], perturbed: bool = False) -> Tensor:
        """Read `clips`. Returns their features (V, B, T, D) on the model's device, padded with NaN."""
        return self.collate(read_clips(clips, perturbed))

    def collate(self, readings: Sequence[Any]) -> Tensor:
        """`views` of clips that have been read. A process that gets no clips has one NaN frame."""
        features = features_of(readings, self.encoder) or [self.sample[0].read(True)[:, :1] * torch.nan]
        return padded([views.to(device_of(self.codebook)) for views in features])

    @torch.no_grad()
    def statistics(self, views: Tensor) -> Statistics:
        """Of the codebook's design terms, for a collated batch."""
        codebook = self.codebook
        band = self.model.band
        points, seen = codebook.standardize(views[0])
        precisions = codebook(views[0])[1] if self.learned else seen / EQUAL_VARIANCE
        if codebook.kind == "hard" and band.hop <= codebook.cells:
            return Statistics.of_labels(codebook.labels(points), codebook.cells, precisions, band)
        return Statistics.of_values(codebook.design(points), precisions, band)

    @torch.no_grad()
    def solve(self, statistics: Statistics) -> None:
        """Set the means and slopes that minimize the loss, by the generalized eigenproblem."""
        codebook = self.codebook
        dims = self.model.dims
        covariance, rough = statistics.centred()
        cost = rough + self._penalty.to(rough)
        points, seen = codebook.standardize(self.frames.to(cost.device))
        points = points[seen]
        for _ in range(CAPTURE_ROUNDS):
            gains, vectors = _smoothest(covariance, cost, dims + SPARE_DIMS)
            vectors[: codebook.cells] -= statistics.mean @ vectors
            power = codebook.evaluate(points, vectors.to(points)).square()
            # A burst of outliers is smooth too. Frames that have a dimension to themselves are counted as rough.
            captured = power.square().mean(0) > MAX_KURTOSIS * power.mean(0)
            if not captured[:dims].any():
                break
            outliers = points[((power > MAX_KURTOSIS) & captured)[:, :dims].any(1)]
            terms = codebook.design(outliers).double()
            terms[:, : codebook.cells] -= statistics.mean[: codebook.cells]
            cost = cost + terms.T @ terms / len(points)

        if self.learned:  # the covariance is weighted, so it hardly limits the means of uncertain cells
            vectors = vectors / power.mean(0).clamp(min=1).sqrt()
        elif len(gains):
            self._set_equal_variances(1 / gains[:dims])
        codebook.set_coefficients(torch.nn.functional.pad(vectors, (0, dims))[:, :dims])
        captured[:dims] = captured[-1:] = False
        self.model.eigenvalues = (1 - 1 / gains[~captured]).to(codebook.means)

    def optimizer(self) -> torch.optim.Optimizer:
        """Adam, on the codebook's parameters."""
        return torch.optim.Adam([parameter for parameter in self.codebook.parameters() if parameter.requires_grad])

    def schedule(self, optimizer: torch.optim.Optimizer, step: int) -> None:
        """Set the learning rate of a gradient step. It falls to 0 in a straight line."""
        first = self.options.learning_rate or {"solved": 0.01, "random": 0.1}[self.options.start]
        optimizer.param_groups[0]["lr"] = first * (1 - step / self.options.steps)

    def batch(self, step: int) -> list[Clip]:
        """The clips of a gradient step. They depend on nothing but the seed and the step, so a run can resume."""
        clips, count = self._listed
        return random.Random(f"{self.options.seed} {step}").sample(clips, count)

    def loss(self, views: Tensor, total: Callable[[Tensor], Tensor] = lambda tensor: tensor) -> Tensor:
        """The smoothness loss of a collated batch, with its penalties. `total` sums a tensor over processes."""
        sums, change = self._measure(views)
        statistics = Statistics(*map(total, sums))
        penalty = total(change) / statistics.mass + self._ridge(self.codebook.coefficients)
        return statistics.loss(self.learned, penalty)

    @torch.no_grad()
    def finish(self) -> None:
        """After gradient steps, bring the map back to zero mean and identity covariance, smoothest dimension first."""
        if self.options.steps:
            measured = [self._measure(self.views(batch, True)) for batch in clip_batches(self.sample)]
            statistics = reduce(Statistics.plus, (sums for sums, _ in measured))
            covariance, rough = map(finite, statistics.centred())
            change = sum(change for _, change in measured) / statistics.mass
            spreads, axes = torch.linalg.eigh(covariance)
            whiten = axes * torch.where(spreads > 1e-10, spreads.rsqrt(), 0)
            coefficients = self.codebook.coefficients.double()
            costs, rotation = torch.linalg.eigh(whiten.T @ (rough + change + self._ridge(coefficients)) @ whiten)
            coefficients[: self.codebook.cells] -= statistics.mean
            self.codebook.set_coefficients(coefficients @ whiten @ rotation)
            if not self.learned:
                self._set_equal_variances(costs)
        self.codebook.requires_grad_(True)
        self.model.eval()

    def _in_memory(self, clips: Iterable[Clip]) -> list[Clip]:
        """`clips` with their features, and those of their perturbed copies, computed once.

        Features of audio wait on the CPU, since a DataLoader's workers hand them on.
        """
        encoded = (features_of(read_clips(batch, True), self.encoder) for batch in clip_batches(clips))
        return [Clip.holding(views.cpu() if self.encoder else views) for batch in encoded for views in batch]

    def _gather(self, clips: Iterable[Clip]) -> Statistics:
        return reduce(Statistics.plus, (self.statistics(self.views(batch)) for batch in clip_batches(clips)))

    def _measure(self, views: Tensor) -> tuple[Statistics, Tensor]:
        """Statistics of the means, and the weighted sum of squares (dims, dims) of their change under perturbation."""
        means, precisions = (output.unflatten(0, views.shape[:2]) for output in self.codebook(views.flatten(0, 1)))
        weights = precisions[0] if self.learned else (precisions[0] > 0) / EQUAL_VARIANCE
        changes = (means[1:] - means[0]).double()
        weighted = changes * (weights * (precisions[1:] > 0))[..., None]
        for copy, weight in enumerate(self.options.invariance.values()):
            weighted[copy] *= weight
        change = weighted.flatten(0, 2).T @ changes.flatten(0, 2)
        return Statistics.of_values(means[0], weights, self.model.band), change

    def _ridge(self, coefficients: Tensor) -> Tensor:
        """The ridge penalty's quadratic form (n, n) on columns of `coefficients` (U, n)."""
        means, slopes = coefficients.double().tensor_split([self.codebook.cells])
        means = means - means.mean(0)
        ridge = self.options.ridge
        weight = ridge / len(means) + (RARE_CELL_FRAMES / self.sample_size if self.codebook.kind == "hard" else 0)
        return weight * means.T @ means + ridge * slopes.T @ slopes / max(len(self.codebook.slopes), 1)

    @cached_property
    def _penalty(self) -> Tensor:
        """The ridge and invariance penalties as a quadratic form (U, U) on the coefficients."""
        codebook = self.codebook
        penalty = self._ridge(torch.eye(len(codebook.coefficients), device=codebook.means.device))
        if self.options.invariance:
            for clip in self.sample:
                points, seen = codebook.standardize(clip.read(True).to(penalty.device))
                design = codebook.design(points)
                for copy, weight in enumerate(self.options.invariance.values(), 1):
                    changes = (design[copy] - design[0])[seen[copy] & seen[0]].double()
                    penalty.addmm_(changes.T, changes, alpha=weight / self.sample_size)
        return penalty

    @cached_property
    def _listed(self) -> tuple[list[Clip], int]:
        """The clips, and how many make a batch."""
        clips = list(self.clips)
        return clips, min(len(clips), math.ceil(BATCH_FRAMES * len(clips) / sum(clip.frames for clip in clips)))

    def _estimate_variances(self) -> None:
        """Each cell's squared residual over its share of the degrees of freedom: MacKay's fixed point."""
        codebook = self.codebook
        for _ in range(VARIANCE_UPDATES):
            sums = codebook.means.new_zeros(2, codebook.cells, dtype=torch.float64)
            for batch in clip_batches(self.sample):
                features = self.views(batch)[0]
                means, precisions = codebook(features)
                smoother = Smoother(precisions, self.model.band)
                terms = torch.stack([(means - smoother.path(means)).square().mean(-1), 1 - smoother.leverage()])
                shares = codebook.memberships(codebook.standardize(features)[0])
                sums += (terms * (precisions > 0)).flatten(1) @ shares.flatten(0, 1).double()
            residuals, freedom = sums
            typical = (residuals / freedom.clamp(min=1e-9)).median()
            self._set_variances((residuals + 3 * typical) / (freedom + 3))  # three typical frames steady a rare cell

    def _set_equal_variances(self, costs: Tensor) -> None:
        """Take the dimensions' rough share for white noise, of which the band hides a part."""
        self._set_variances((costs.mean() / (1 - self.model.band.share)).clamp(max=1))

    def _set_variances(self, variances: Tensor | float) -> None:
        excess = (torch.as_tensor(variances) - MIN_VARIANCE).clamp(min=MIN_VARIANCE / 10)
        self.codebook.log_variances.copy_(excess.log())


def finite(loss: Tensor) -> Tensor:
    """`loss`, unless it is not finite, which stops the fit."""
    if not loss.isfinite().all():
        raise InputError("the fit stopped, since its loss is not finite; lower the learning rate")
    return loss


def _smoothest(covariance: Tensor, cost: Tensor, count: int) -> tuple[Tensor, Tensor]:
    """The highest ratios (n ≤ count,) of variance to cost, and their directions (U, n), each of unit variance."""
    identity = torch.eye(len(cost)).to(cost)
    # The covariance is singular, so it is the cost that is factored.
    inverse = torch.linalg.solve_triangular(torch.linalg.cholesky(cost + 1e-10 * identity), identity, upper=False)
    gains, vectors = torch.linalg.eigh(inverse @ covariance @ inverse.T)
    count = min(count, int((gains > 1e-3).sum()))
    gains = gains.flip(0)[:count]
    vectors = inverse.T @ vectors.flip(1)[:, :count]
    return gains, vectors / gains.sqrt() * vectors.gather(0, vectors.abs().argmax(0, keepdim=True)).sign()
