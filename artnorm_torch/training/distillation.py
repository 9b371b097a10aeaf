"""A distillation as a Lightning run, which several processes can share."""

import shutil
from dataclasses import asdict
from typing import Any

import torch
from filelock import FileLock
from torch import Tensor
from torch.utils.data import DataLoader, Dataset

from artnorm_torch.data.files.disk import writing
from artnorm_torch.functional.devices import fitting
from artnorm_torch.inversion.distillation import Distillation
from artnorm_torch.inversion.fitting import finite
from artnorm_torch.inversion.student_clips import Batch, StudentClips
from artnorm_torch.storage import fingerprint
from artnorm_torch.training.checkpoints import SafeCheckpointIO
from artnorm_torch.training.run import TRAINING_LOSS, VALIDATION_LOSS, Run, StepData
from artnorm_torch.training.trainer import Training

CACHE = "artnorm-cache-"
VALIDATION_BATCHES = 3
VALIDATIONS = 30  # in a run


class Shares(Dataset[Batch]):
    """One process's share of each of `count` batches. Each corrupts the whole batch, so all make the same choices."""

    def __init__(self, clips: StudentClips, count: int, share: slice) -> None:
        self.clips = clips
        self.count = count
        self.share = share

    def __len__(self) -> int:
        return self.count

    def __getitem__(self, number: int) -> Batch:
        with fitting():
            powers, paths = self.clips.corrupted(number)
        return Batch(powers[self.share], paths[self.share])


class LessonData(StepData):
    """The corrupted clips of a distillation. Workers read and corrupt them."""

    def __init__(self, distillation: Distillation, workers: int = 0) -> None:
        super().__init__(workers)
        self.distillation = distillation

    def steps(self) -> Shares:
        assert self.trainer is not None
        share = slice(self.trainer.global_rank, None, self.trainer.world_size)
        return Shares(self.distillation.training, self.distillation.steps, share)

    def val_dataloader(self) -> Any:
        """Every process gets all the validation clips, which are few, and the same each time."""
        clips = self.distillation.validation
        return DataLoader(Shares(clips, VALIDATION_BATCHES, slice(None)), batch_size=None) if clips else []


class DistillationRun(Run):
    """The student's steps."""

    def __init__(self, distillation: Distillation, fingerprint: str) -> None:
        super().__init__()
        self.distillation = distillation
        self.model = distillation.model
        self.fingerprint = fingerprint

    @property
    def done(self) -> bool:
        return self.global_step >= self.distillation.steps

    def configure_optimizers(self) -> torch.optim.Optimizer:
        return self.distillation.optimizer()

    @fitting()
    def training_step(self, batch: Batch, batch_idx: int) -> Tensor:
        self.distillation.schedule(self.trainer.optimizers[0], self.global_step)
        # The processes' gradients are averaged, and their shares need not be equal.
        loss = finite(self.distillation.errors(batch).sum() * self.trainer.world_size / self.distillation.options.batch)
        self._log(TRAINING_LOSS, loss.detach(), self.global_step + 1)
        return loss

    @fitting()
    @torch.no_grad()
    def validation_step(self, batch: Batch, batch_idx: int) -> None:
        self._log(VALIDATION_LOSS, self.distillation.errors(batch).mean(), self.global_step)

    def _log(self, name: str, loss: Tensor, step: int) -> None:
        self.log(name, loss, prog_bar=True, batch_size=1, sync_dist=True)
        self.log("step", float(step), batch_size=1)  # so that both curves count the steps that were taken


@fitting()
def train_student(distillation: Distillation, lessons: str, training: Training, holdout: float, workers: int) -> None:
    """Do what `distillation.prepare` and `run` do, under Lightning, with `workers` processes that corrupt the clips.

    The teacher's output is left in `distillation.folder`, inside the run's, where a resumed run will find it.

    Args:
        lessons: the fingerprint of the teacher, the audio and the noises.
    """
    run = DistillationRun(distillation, fingerprint([lessons, asdict(distillation.options), holdout]))
    folder = training.folder / f"{CACHE}{lessons[:16]}"
    earlier = []
    if training.resume:  # a checkpoint of another run is refused before the teacher starts
        run.on_load_checkpoint(SafeCheckpointIO().load_checkpoint(training.resume))
        earlier = sorted(training.resume.parent.glob(f"{folder.name}/*.frames"))
    folder.mkdir(parents=True, exist_ok=True)
    with FileLock(folder / "lock"):  # the first process to come runs the teacher
        for path in earlier:
            if not (folder / path.name).exists():
                with writing(folder / path.name) as partial:
                    shutil.copyfile(path, partial)
        distillation.prepare(folder, holdout)
    run.validates = distillation.validation is not None
    run.validate_every = max(distillation.steps // VALIDATIONS, 1)
    training.run(run, LessonData(distillation, workers))
