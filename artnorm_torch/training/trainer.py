"""The Lightning trainer that every run uses: TensorBoard, a progress bar, and checkpoints that are safe to load."""

import inspect
import io
import logging
import pickle
import warnings
from pathlib import Path
from typing import Any

import lightning
import torch
from lightning.pytorch.callbacks import ModelCheckpoint, TQDMProgressBar
from lightning.pytorch.loggers import TensorBoardLogger
from lightning.pytorch.plugins.io import TorchCheckpointIO

from artnorm_torch.data.files import reading, writing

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
                return torch.load(path, map_location="cpu", weights_only=True)
            except (pickle.UnpicklingError, RuntimeError, EOFError) as error:
                raise ValueError("not a checkpoint of artnorm_torch, or damaged") from error


def train(
    module: lightning.LightningModule,
    loader: Any,
    folder: Path,
    *,
    resume: str | Path | None = None,
    checkpoint_every: int = 10,
    callbacks: tuple[lightning.Callback, ...] = (),
    **settings: Any,
) -> lightning.Trainer:
    """Fit `module`, writing TensorBoard events and `last.ckpt` into `folder`.

    Args:
        resume: a checkpoint, or the folder of the run that wrote it.
        checkpoint_every: optimizer steps between checkpoints. One more is written at the end.
        settings: arguments of `lightning.Trainer`.
    """
    if unknown := sorted(settings.keys() - inspect.signature(lightning.Trainer).parameters.keys()):
        raise ValueError(f"unknown option trainer.{unknown[0]}: lightning.Trainer has no such argument")
    for name in ("lightning.pytorch", "lightning.fabric"):
        logging.getLogger(name).setLevel(logging.WARNING)
    checkpoints = ModelCheckpoint(
        folder, Path(CHECKPOINT).stem, every_n_train_steps=checkpoint_every, enable_version_counter=False
    )
    settings = {"enable_model_summary": False, "log_every_n_steps": 1, "max_epochs": -1} | settings
    if settings.get("accelerator", "auto") == "auto":  # Lightning would also take Apple's MPS, which lacks float64
        settings["accelerator"] = "cuda" if torch.cuda.is_available() else "cpu"
    progress = [TQDMProgressBar()] if settings.get("enable_progress_bar", True) else []
    trainer = lightning.Trainer(
        logger=TensorBoardLogger(folder, name="", version="", default_hp_metric=False),
        callbacks=[checkpoints, *progress, *callbacks],
        plugins=[SafeCheckpointIO()],
        **settings,
    )
    if resume is not None and Path(resume).is_dir():
        resume = Path(resume) / CHECKPOINT
    with warnings.catch_warnings():
        # Lightning's advice on loaders and folders is about choices that are ours, not the user's.
        warnings.filterwarnings("ignore", module="lightning")
        trainer.fit(module, loader, ckpt_path=resume)
    trainer.save_checkpoint(folder / CHECKPOINT)
    return trainer
