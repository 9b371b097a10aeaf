"""A MIMICRI fit as a Lightning run, which several processes can share."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import torch
from torch import Tensor
from torch.utils.data import DataLoader, Dataset

from artnorm_torch.functional.devices import fitting
from artnorm_torch.inversion.clips import Clip, clip_batches, read_clips
from artnorm_torch.inversion.fitting import MimicriFit, finite
from artnorm_torch.inversion.loss import Statistics
from artnorm_torch.storage import fingerprint
from artnorm_torch.training import migrations
from artnorm_torch.training.run import TRAINING_LOSS, VALIDATION_LOSS, Run, StepData
from artnorm_torch.training.trainer import Training


class ClipBatches(Dataset[list[Any]]):
    """Batches of clips, each with whether it is to be perturbed. An item is what they read."""

    def __init__(self, batches: Sequence[tuple[list[Clip], bool]]) -> None:
        self.batches = batches

    def __len__(self) -> int:
        return len(self.batches)

    def __getitem__(self, step: int) -> list[Any]:
        return read_clips(*self.batches[step])


class ClipData(StepData):
    """A fit's clips: first every one, for the statistics, and then random batches for the gradient steps.

    Each process gets its share of a step. Workers read and perturb the audio; the model's process makes its features.
    """

    def __init__(self, fit: MimicriFit, workers: int = 0) -> None:
        super().__init__(workers)
        self.fit = fit

    @cached_property
    def whole_pass(self) -> list[list[Clip]]:
        """The batches whose statistics are summed."""
        return list(clip_batches(self.fit.clips)) if self.fit.options.start == "solved" else []

    def steps(self) -> ClipBatches:
        assert self.trainer is not None
        rank = self.trainer.global_rank
        processes = self.trainer.world_size
        whole_pass = self.whole_pass + [[]] * (-len(self.whole_pass) % processes)
        gathered = [(clips, False) for clips in whole_pass[rank::processes]]
        descended = [(self.fit.batch(step)[rank::processes], True) for step in range(self.fit.options.steps)]
        return ClipBatches(gathered + descended)

    def val_dataloader(self) -> DataLoader[list[Any]]:
        return DataLoader(ClipBatches([(clips, True) for clips in clip_batches(self.fit.held_out)]), batch_size=None)

    def transfer_batch_to_device(self, batch: Any, device: torch.device, dataloader_idx: int) -> Tensor:
        """Make the features (V, B, T, D), on the model's device."""
        with fitting():
            return self.fit.collate(batch)


class MimicriRun(Run):
    """The first steps gather statistics, a batch a process, and the last of them solves. Gradient steps follow.

    A gradient step sums its statistics over the processes before it takes the loss, so their number does not change
    the result.

    Args:
        batches: how many the statistics are summed over.
        processes: how many share the run.
    """

    validate_every = 10

    def __init__(self, fit: MimicriFit, batches: int, processes: int) -> None:
        super().__init__()
        self.automatic_optimization = False
        self.fit = fit
        self.model = fit.model
        self.validates = bool(fit.held_out)
        self.gathering_steps = -(-batches // processes)
        self.statistics: Statistics | None = None
        self.finished = False
        self.settings = [self.model.arguments(), list(fit.codebook.centroids.shape), batches, processes]
        self.fingerprint = fingerprint(self.settings)

    @property
    def done(self) -> bool:
        return self.finished

    def configure_optimizers(self) -> torch.optim.Optimizer:
        return self.fit.optimizer()

    def on_train_start(self) -> None:
        self.validation_limit = self.trainer.limit_val_batches

    @fitting()
    def training_step(self, views: Tensor, batch_idx: int) -> None:
        step = self.global_step - self.gathering_steps
        optimizer: Any = self.optimizers()
        if step < 0:
            self._gather(views, is_last=step == -1)
        else:
            self.fit.schedule(optimizer.optimizer, step)
            loss = finite(self.fit.loss(views, self._total))
            self.manual_backward(loss)
            self.log(TRAINING_LOSS, loss.detach().float(), prog_bar=True)
        optimizer.step()  # without gradients this only counts the step
        optimizer.zero_grad()
        self.trainer.limit_val_batches = self.validation_limit if step >= -1 else 0  # there is no map until the solve
        if step + 1 == self.fit.options.steps:
            self.finish()

    @fitting()
    @torch.no_grad()
    def validation_step(self, views: Tensor, batch_idx: int) -> None:
        frames = int(views[0, ..., 0].isfinite().sum())
        self.log(VALIDATION_LOSS, self.fit.loss(views).float(), prog_bar=True, batch_size=frames, sync_dist=True)

    def on_train_end(self) -> None:
        if self.stopped_by_callback and not self.finished:
            self.finish()

    def finish(self) -> None:
        self.fit.finish()
        self.finished = True

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        super().on_save_checkpoint(checkpoint)
        checkpoint["mimicri"] = {"statistics": list(self.statistics or ()), "finished": self.finished}

    def on_load_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        super().on_load_checkpoint(checkpoint)
        # The features' mean stands for the data. It cannot be in the fingerprint, as its last digits vary by device.
        centre = checkpoint["state_dict"]["model.codebook.centre"]
        if not torch.allclose(centre, self.fit.codebook.centre.cpu(), atol=1e-4):
            raise self.other_run()
        sums = checkpoint["mimicri"]["statistics"]
        self.statistics = Statistics(*sums) if sums else None
        self.finished = checkpoint["mimicri"]["finished"]

    def migrate(self, checkpoint: dict[str, Any]) -> None:
        if migrations.is_of_mimicri(checkpoint, self.settings):
            migrations.mimicri_optimizer(checkpoint, self.fit.codebook.kind)
            checkpoint["fingerprint"] = self.fingerprint

    def _gather(self, views: Tensor, is_last: bool) -> None:
        sums = Statistics(*map(self._total, self.fit.statistics(views)))
        if self.statistics:
            sums = sums.plus(Statistics(*(earlier.to(self.device) for earlier in self.statistics)))
        self.statistics = None if is_last else sums
        if is_last:
            self.fit.solve(sums)

    def _total(self, tensor: Tensor) -> Tensor:
        """`tensor` summed over the processes."""
        if self.trainer.world_size == 1:
            return tensor
        return self.trainer.strategy.all_gather(tensor, sync_grads=True).sum(0)


def train_mimicri(fit: MimicriFit, training: Training, workers: int = 0) -> None:
    """Do what `fit.run()` does, under Lightning, with `workers` processes that read the audio."""
    data = ClipData(fit, workers)
    training.run(MimicriRun(fit, len(data.whole_pass), training.trainer.world_size), data)
    fit.model.to(training.device).eval()
