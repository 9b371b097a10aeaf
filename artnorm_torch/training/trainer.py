"""The Lightning trainer that every run uses."""

import inspect
import logging
import multiprocessing
import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import lightning
import torch
from lightning.pytorch.callbacks import Callback, ModelCheckpoint, ProgressBar, TQDMProgressBar
from lightning.pytorch.callbacks.progress.tqdm_progress import Tqdm
from lightning.pytorch.loggers import Logger, TensorBoardLogger
from lightning.pytorch.plugins.environments import LightningEnvironment
from lightning.pytorch.utilities import rank_zero_only
from lightning.pytorch.utilities.exceptions import MisconfigurationException, SIGTERMException

from artnorm_torch.data.files.disk import expanded
from artnorm_torch.errors import InputError, StoppedEarly, check_known
from artnorm_torch.training.checkpoints import CHECKPOINT, SafeCheckpointIO
from artnorm_torch.training.run import VALIDATION_LOSS, Run, StepData

OUR_ARGUMENTS = ("logger", "callbacks", "plugins")
TRAINER_DEFAULTS = {
    "check_val_every_n_epoch": None,  # a run is one epoch, so it validates by steps
    "devices": 1,
    "enable_model_summary": False,
    "log_every_n_steps": 1,
    "max_epochs": -1,
    "num_sanity_val_steps": 0,
    "use_distributed_sampler": False,  # each process picks its own share of a step
}


class StepBar(TQDMProgressBar):
    """A bar of the steps alone. Validations are so frequent and quick that a bar for each would only flicker."""

    def init_validation_tqdm(self) -> Tqdm:
        return Tqdm(disable=True)


class StepLogger(TensorBoardLogger):
    """Lightning's TensorBoard logger, less the count of epochs. A run is one epoch, so that would be a flat line."""

    def log_metrics(self, metrics: Mapping[str, float], step: int | None = None) -> None:
        super().log_metrics({name: value for name, value in metrics.items() if name != "epoch"}, step)


class Training:
    """A `lightning.Trainer` that writes `last.ckpt` into `folder`.

    Args:
        loggers: Lightning's, such as a `TensorBoardLogger`.
        callbacks: Lightning's. One that stops the run, as `EarlyStopping` does, finishes it.
        resume: a checkpoint, or the folder of the run that wrote it.
        checkpoint_every: steps between checkpoints. One more is written at the end.
        settings: any other argument of `lightning.Trainer`, but for its plugins.
    """

    def __init__(
        self,
        folder: Path,
        loggers: Sequence[Logger] = (),
        callbacks: Sequence[Callback] = (),
        /,
        *,
        resume: str | Path | None = None,
        checkpoint_every: int = 10,
        **settings: Any,
    ) -> None:
        self.folder = folder
        self.resume_folder = folder  # what the user gives to resume
        self.resume = None if resume is None else expanded(str(resume))
        if self.resume and self.resume.is_dir():
            self.resume /= CHECKPOINT
        self.chosen = set(settings)
        self.trainer = _trainer(folder, loggers, callbacks, checkpoint_every, TRAINER_DEFAULTS | settings)

    @property
    def device(self) -> torch.device:
        """Where this process will train."""
        return self.trainer.strategy.root_device

    @property
    def writer(self) -> Any:
        """TensorBoard's `SummaryWriter`, or None if the run does not log there."""
        return board_writer(self.trainer)

    def run(self, module: Run, data: StepData) -> None:
        """Fit `module` to the end, or until a callback stops it. A limit such as `max_steps` raises `StoppedEarly`."""
        self._set_validation(module)
        how_to_resume = f"Continue with the same settings and trainer.resume={self.resume_folder}"
        with warnings.catch_warnings():
            # Lightning's advice on loaders and folders is about choices that are ours, not the user's.
            warnings.filterwarnings("ignore", module="lightning")
            try:
                self.trainer.fit(module, datamodule=data, ckpt_path=self.resume)
            except MisconfigurationException as error:
                raise InputError(f"the trainer's settings cannot be used: {error}") from error
            except SIGTERMException as error:  # it would end the program with the status of success
                raise InterruptedError(f"terminated before the end. {how_to_resume}") from error
        self.trainer.save_checkpoint(self.folder / CHECKPOINT)
        if not module.done and not module.stopped_by_callback:
            raise StoppedEarly(f"Stopped before the end. {how_to_resume}")

    def _set_validation(self, module: Run) -> None:
        trainer: Any = self.trainer
        if "val_check_interval" not in self.chosen:
            trainer.val_check_interval = module.validate_every
        if module.validates:
            return
        trainer.limit_val_batches = 0
        if any(getattr(callback, "monitor", None) == VALIDATION_LOSS for callback in trainer.callbacks):
            raise InputError(
                f"a callback watches {VALIDATION_LOSS}, but this run has none: it needs gradient steps, and groups to "
                "validate on, such as holdout=0.25"
            )


def board_writer(trainer: lightning.Trainer) -> Any:
    """The `SummaryWriter` of `trainer`'s TensorBoard logger; None if it has none, or in any process but the first."""
    writers = (logger.experiment for logger in trainer.loggers if isinstance(logger, TensorBoardLogger))
    return next(writers, None) if trainer.is_global_zero else None


def _trainer(
    folder: Path,
    loggers: Sequence[Logger],
    callbacks: Sequence[Callback],
    checkpoint_every: int,
    settings: dict[str, Any],
) -> lightning.Trainer:
    if ours := settings.keys() & OUR_ARGUMENTS:
        raise InputError(f"trainer.{ours.pop()} cannot be set; the keys logger and callbacks stand beside trainer")
    known = [name for name in inspect.signature(lightning.Trainer).parameters if name not in OUR_ARGUMENTS]
    check_known("trainer setting", settings, [*known, "resume", "checkpoint_every"])
    if settings.get("accelerator", "auto") == "auto":  # Lightning would also take Apple's MPS, which lacks float64
        settings["accelerator"] = "cuda" if torch.cuda.is_available() else "cpu"
    for name in ("lightning.pytorch", "lightning.fabric"):
        logging.getLogger(name).setLevel(logging.WARNING)
    try:
        checkpoints = ModelCheckpoint(
            folder, Path(CHECKPOINT).stem, every_n_train_steps=checkpoint_every, enable_version_counter=False
        )
        trainer = lightning.Trainer(
            default_root_dir=settings.pop("default_root_dir", folder),
            logger=list(loggers) or False,
            callbacks=[checkpoints, *callbacks, *_progress_bars(callbacks, settings)],
            plugins=[SafeCheckpointIO(), *_environments(settings)],
            **settings,
        )
    except (MisconfigurationException, RuntimeError, TypeError, ValueError) as error:
        raise InputError(f"the trainer's settings cannot be used: {error}") from error
    if trainer.precision.endswith("16-true"):
        raise InputError(f"trainer.precision={trainer.precision} is too coarse for the fits' linear algebra")
    return trainer


def _progress_bars(callbacks: Sequence[Callback], settings: dict[str, Any]) -> list[Callback]:
    """A plain bar, unless none is wanted or the user has brought one."""
    has_one = any(isinstance(callback, ProgressBar) for callback in callbacks)
    wanted = settings.get("enable_progress_bar", True) and not has_one
    return [StepBar()] if wanted else []


def _environments(settings: dict[str, Any]) -> list[Any]:
    """Lightning would take a job that SLURM or MPI started for one process of a larger run; this stops that."""
    devices = settings["devices"]
    if (len(devices) if isinstance(devices, list) else devices) == 1 == settings.get("num_nodes", 1):
        rank_zero_only.rank = 0  # type: ignore[attr-defined]
        return [LightningEnvironment()]
    if multiprocessing.current_process().name != "MainProcess":  # Lightning would start the whole sweep again
        raise InputError("each job of a parallel sweep trains on one device: give trainer.devices=1")
    return []
