"""A MIMICRI fit as a Lightning run: logged, resumable, and shared among processes."""

import json
from typing import Any

import lightning
import torch
from torch import Tensor

from artnorm_torch.errors import InputError
from artnorm_torch.inversion.clips import batches
from artnorm_torch.inversion.fitting import BATCH_FRAMES, MimicriFit
from artnorm_torch.inversion.loss import Statistics
from artnorm_torch.plots.inversion import plot_eigenvalues, plot_map
from artnorm_torch.training.trainer import Training


class MimicriRun(lightning.LightningModule):
    """The first steps gather statistics, a batch a process, and the last of them solves. Gradient steps follow.

    A step's clips follow from its number alone, so a resumed run ends as an unbroken one does. A gradient step sums
    its statistics over the processes before it takes the loss, so their number does not change the result either.
    """

    def __init__(self, fit: MimicriFit) -> None:
        super().__init__()
        self.fit, self.model = fit, fit.model
        self.automatic_optimization = False
        self.batches = list(batches(fit.clips, BATCH_FRAMES)) if fit.options.start == "solved" else []
        self.statistics: Statistics | None = None
        self.finished = False
        self.loss_name = "loss/nats_per_frame" if fit.learned else "loss/rough_share"

    @property
    def gathering_steps(self) -> int:
        return -(-len(self.batches) // self.trainer.world_size)

    @property
    def total_steps(self) -> int:
        return self.gathering_steps + self.fit.options.steps

    def train_dataloader(self) -> list[int]:
        return list(range(self.total_steps))

    def configure_optimizers(self) -> torch.optim.Optimizer:
        return self.fit.optimizer()

    def on_train_batch_start(self, batch: Any, batch_idx: int) -> int | None:
        self.trainer.should_stop |= self.finished
        return -1 if self.finished else None

    def training_step(self, _: int) -> None:
        step = self.global_step
        optimizer: Any = self.optimizers()
        if step < self.gathering_steps:
            self._gather(step)
        else:
            self._descend(step - self.gathering_steps, optimizer.optimizer)
        optimizer.step()  # without gradients this only counts the step
        optimizer.zero_grad()
        if step + 1 == self.total_steps:
            self.fit.finish()
            self.finished = self.trainer.should_stop = True

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        sums = list(self.statistics or ())
        checkpoint["mimicri"] = {"identity": self._identity(), "statistics": sums, "finished": self.finished}

    def on_load_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        saved = checkpoint.get("mimicri", {})
        same = saved.get("identity") == self._identity() and torch.allclose(
            checkpoint["state_dict"]["model.codebook.centre"], self.model.codebook.centre.cpu(), atol=1e-4
        )
        if not same:
            raise InputError("cannot resume: the checkpoint is of other data, settings or number of devices")
        self.statistics, self.finished = (
            Statistics(*saved["statistics"]) if saved["statistics"] else None,
            saved["finished"],
        )

    def _identity(self) -> str:
        shape = list(self.model.codebook.centroids.shape)
        return json.dumps([self.model.arguments(), shape, len(self.batches), self.trainer.world_size])

    def _gather(self, step: int) -> None:
        index = step * self.trainer.world_size + self.global_rank
        clips = self.batches[index] if index < len(self.batches) else []
        sums = Statistics(*map(self._total, self.fit.statistics(self.fit.collate(clips))))
        self.statistics = (
            sums.plus(Statistics(*(s.to(self.device) for s in self.statistics))) if self.statistics else sums
        )
        self.log("frames", self.statistics.frames.float())
        if step + 1 == self.gathering_steps:
            self.fit.solve(self.statistics)
            self.statistics = None
            with torch.no_grad():
                self.log(self.loss_name, self._loss(0).float(), prog_bar=True)

    def _descend(self, step: int, optimizer: torch.optim.Optimizer) -> None:
        self.fit.schedule(optimizer, step)
        loss = self._loss(step)
        self.manual_backward(loss)
        self.log(self.loss_name, loss.detach().float(), prog_bar=True)

    def _loss(self, step: int) -> Tensor:
        clips = self.fit.batch(step)[self.global_rank :: self.trainer.world_size]
        return self.fit.loss(self.fit.collate(clips, perturbed=True), self._total)

    def _total(self, tensor: Tensor) -> Tensor:
        if self.trainer.world_size == 1:
            return tensor
        return self.trainer.strategy.all_gather(tensor, sync_grads=True).sum(0)


def train_mimicri(fit: MimicriFit, training: Training) -> bool:
    """Do what `fit.run()` does, under Lightning, and say whether it finished."""
    training.run(run := MimicriRun(fit))
    if run.finished and training.trainer.is_global_zero:
        log_codebook(training.writer, fit, training.trainer.global_step)
    return run.finished


@torch.no_grad()
def log_codebook(writer: Any, fit: MimicriFit, step: int) -> None:
    """Write cell use, the eigenvalues, the continuity map and the projector's view of the cells to TensorBoard."""
    codebook = fit.codebook
    points, seen = codebook.standardize(fit.frames.to(codebook.centre.device))
    points = points[seen]
    use = torch.bincount(codebook.labels(points), minlength=codebook.cells) / len(points)
    writer.add_histogram("cells/use", use, step)
    writer.add_scalar("cells/perplexity", torch.special.entr(use).sum().exp(), step)
    for rank, eigenvalue in enumerate(fit.model.eigenvalues, 1):
        writer.add_scalar("eigenvalues/by_rank", eigenvalue, rank)
    if len(fit.model.eigenvalues):
        writer.add_figure("eigenvalues/roughness", plot_eigenvalues(fit.model), step, close=False)
    centres, means = (codebook.evaluate(p, codebook.coefficients) for p in (codebook.centroids, points))
    writer.add_figure("continuity_map", plot_map(centres, codebook.variances, means), step, close=False)
    labels = [f"cell {cell} ({share:.1%})" for cell, share in enumerate(use.tolist())]
    writer.add_embedding(centres, labels, global_step=step, tag="codebook")
    writer.flush()
