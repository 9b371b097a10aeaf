"""What every Lightning run here shares: numbered steps, and a resume that knows its own checkpoint.

A run is one long epoch. What a step sees follows from its number alone, so a resumed run ends as an unbroken one does.
"""

from collections.abc import Iterator
from typing import Any

import lightning
from lightning.pytorch.callbacks import Timer
from torch.utils.data import DataLoader, Sampler

from artnorm_torch.errors import InputError
from artnorm_torch.storage import FORMAT_VERSION

TRAINING_LOSS = "train/loss"
VALIDATION_LOSS = "val/loss"


class Run(lightning.LightningModule):
    """A fit under Lightning.

    Attributes:
        fingerprint: of the data and the settings. Only a checkpoint with the same one is resumed.
        validates: whether it has held-out data, and so logs `val/loss`.
        validate_every: steps between validations, unless the trainer's `val_check_interval` says otherwise.
    """

    fingerprint: str
    first_format = FORMAT_VERSION  # that of the release in which the run began
    validates = False
    validate_every = 1

    @property
    def done(self) -> bool:
        """Whether no step is left to take."""
        raise NotImplementedError

    @property
    def stopped_by_callback(self) -> bool:
        """Whether a callback such as `EarlyStopping` has ended the run. Running out of time is no end."""
        trainer: Any = self.trainer
        seconds_left = [callback.time_remaining() for callback in trainer.callbacks if isinstance(callback, Timer)]
        return trainer.should_stop and all(seconds is None or seconds > 0 for seconds in seconds_left)

    def migrate(self, checkpoint: dict[str, Any]) -> None:
        """Bring a checkpoint of format 1 up to date. If it is of this run, that gives it this run's fingerprint."""

    def on_train_batch_start(self, batch: Any, batch_idx: int) -> int | None:
        self.stop_if_done()
        return -1 if self.done else None

    def on_train_batch_end(self, *_: Any) -> None:
        self.stop_if_done()

    def on_validation_end(self) -> None:
        self.stop_if_done()

    def stop_if_done(self) -> None:
        self.trainer.should_stop |= self.done

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        checkpoint["format"] = FORMAT_VERSION
        checkpoint["first_format"] = self.first_format
        checkpoint["fingerprint"] = self.fingerprint

    def on_load_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        self.first_format = checkpoint.get("first_format", 1)
        if "format" not in checkpoint:
            self.migrate(checkpoint)
        if checkpoint.get("fingerprint") != self.fingerprint:
            raise self.other_run()

    def other_run(self) -> InputError:
        return InputError("cannot resume: the checkpoint is of other data, speakers or settings")


class StepData(lightning.LightningDataModule):
    """Training data that follows from the number of the step.

    Args:
        workers: processes that make batches ahead of the training.
    """

    def __init__(self, workers: int = 0) -> None:
        super().__init__()
        self.workers = workers

    def train_dataloader(self) -> DataLoader[Any]:
        dataset = self.steps()
        assert self.trainer is not None
        sampler = _RemainingSteps(len(dataset), self.trainer)
        return DataLoader(dataset, batch_size=None, sampler=sampler, num_workers=self.workers, collate_fn=_as_it_is)

    def steps(self) -> Any:
        """A dataset whose item `step` is that step's batch. Workers get a copy of it."""
        raise NotImplementedError


class _RemainingSteps(Sampler[int]):
    """The step numbers from the trainer's present one on."""

    def __init__(self, total: int, trainer: lightning.Trainer) -> None:
        self.total = total
        self.trainer = trainer

    def __len__(self) -> int:
        return self.total

    def __iter__(self) -> Iterator[int]:
        # A resumed run that has nothing left still gets a batch, at whose start it stops.
        return iter(range(min(self.trainer.global_step, self.total - 1), self.total))


def _as_it_is(batch: Any) -> Any:
    return batch
