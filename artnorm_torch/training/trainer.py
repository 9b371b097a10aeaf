"""The Lightning trainer that every run uses: TensorBoard, a progress bar, and checkpoints that are safe to load."""

import io
import logging
import multiprocessing
import pickle
import warnings
from pathlib import Path
from typing import Any

import lightning
import torch
from lightning.pytorch.callbacks import ModelCheckpoint, TQDMProgressBar
from lightning.pytorch.loggers import TensorBoardLogger
from lightning.pytorch.plugins.environments import LightningEnvironment
from lightning.pytorch.plugins.io import TorchCheckpointIO
from lightning.pytorch.utilities import rank_zero_only
from lightning.pytorch.utilities.exceptions import MisconfigurationException, SIGTERMException

from artnorm_torch.data.files.disk import expanded, reading, writing
from artnorm_torch.errors import InputError

CHECKPOINT = "last.ckpt"


class SafeCheckpointIO(TorchCheckpointIO):
    """Writes whole files or nothing, and reads only tensors and plain values."""

    def save_checkpoint(self, checkpoint: dict[str, Any], path: Any, storage_options: Any = None) -> None:
        torch.save(checkpoint, buffer := io.BytesIO())
        with writing(path) as partial:
            partial.write_bytes(buffer.getbuffer())

    def load_checkpoint(self, path: Any, *args: Any, **kwargs: Any) -> dict[str, Any]:
        with reading(path) as path:
            try:
                checkpoint = torch.load(path, map_location="cpu", weights_only=True)
            except (pickle.UnpicklingError, RuntimeError, EOFError) as error:
                raise InputError("not a checkpoint of artnorm_torch, or damaged") from error
            if not isinstance(checkpoint, dict) or "pytorch-lightning_version" not in checkpoint:
                raise InputError(f"not a checkpoint; give the folder of the run, or its {CHECKPOINT}")
            return checkpoint


class Training:
    """A `lightning.Trainer` that writes TensorBoard events and `last.ckpt` into `folder`.

    Args:
        resume: a checkpoint, or the folder of the run that wrote it.
        checkpoint_every: optimizer steps between checkpoints. One more is written at the end.
        settings: arguments of `lightning.Trainer`, but for its logger, callbacks and plugins.
    """

    def __init__(
        self, folder: Path, *, resume: str | Path | None = None, checkpoint_every: int = 10, **settings: Any
    ) -> None:
        self.folder, self.resume = folder, None if resume is None else expanded(str(resume))
        if self.resume and self.resume.is_dir():
            self.resume /= CHECKPOINT
        settings = {"enable_model_summary": False, "log_every_n_steps": 1, "max_epochs": -1} | settings
        if settings.get("accelerator", "auto") == "auto":  # Lightning would also take Apple's MPS, which lacks float64
            settings["accelerator"] = "cuda" if torch.cuda.is_available() else "cpu"
        plugins: list[Any] = [SafeCheckpointIO()]
        devices = settings.setdefault("devices", 1)
        if (len(devices) if isinstance(devices, list) else devices) == 1 == settings.get("num_nodes", 1):
            # Lightning would take a job that SLURM or MPI started for one process of a larger run.
            plugins.append(LightningEnvironment())
            rank_zero_only.rank = 0  # type: ignore[attr-defined]
        elif multiprocessing.current_process().name != "MainProcess":  # Lightning would start the whole sweep again
            raise InputError("each job of a parallel sweep trains on one device: give trainer.devices=1")
        for name in ("lightning.pytorch", "lightning.fabric"):
            logging.getLogger(name).setLevel(logging.WARNING)
        try:
            checkpoints = ModelCheckpoint(
                folder, Path(CHECKPOINT).stem, every_n_train_steps=checkpoint_every, enable_version_counter=False
            )
            progress = [TQDMProgressBar()] if settings.get("enable_progress_bar", True) else []
            self.logger = TensorBoardLogger(folder, name="", version="", default_hp_metric=False)
            self.trainer = lightning.Trainer(
                logger=self.logger, callbacks=[checkpoints, *progress], plugins=plugins, **settings
            )
        except (MisconfigurationException, RuntimeError, TypeError, ValueError) as error:
            raise InputError(f"the trainer's settings cannot be used: {error}") from error
        if self.trainer.precision.endswith("16-true"):
            raise InputError(f"trainer.precision={self.trainer.precision} is too coarse for the fits' linear algebra")

    @property
    def device(self) -> torch.device:
        """Where this process will train."""
        return self.trainer.strategy.root_device

    @property
    def writer(self) -> Any:
        """TensorBoard's `SummaryWriter`."""
        return self.logger.experiment

    @property
    def how_to_resume(self) -> str:
        return f"Continue with the same settings and trainer.resume={self.folder}"

    def run(self, module: lightning.LightningModule, loader: Any = None) -> None:
        """Fit `module` until it stops the trainer, or a limit such as `max_steps` does."""
        with warnings.catch_warnings():
            # Lightning's advice on loaders and folders is about choices that are ours, not the user's.
            warnings.filterwarnings("ignore", module="lightning")
            try:
                self.trainer.fit(module, loader, ckpt_path=self.resume)
            except MisconfigurationException as error:
                raise InputError(f"the trainer's settings cannot be used: {error}") from error
            except SIGTERMException as error:  # it would end the program with the status of success
                raise InterruptedError(f"terminated before the end. {self.how_to_resume}") from error
        self.trainer.save_checkpoint(self.folder / CHECKPOINT)
