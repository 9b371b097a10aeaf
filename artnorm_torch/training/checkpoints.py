"""Checkpoints that are whole, and safe to load."""

import io
import pickle
from typing import Any

import torch
from lightning.pytorch.plugins.io import TorchCheckpointIO

from artnorm_torch.data.files.disk import reading, writing
from artnorm_torch.errors import InputError

CHECKPOINT = "last.ckpt"


class SafeCheckpointIO(TorchCheckpointIO):
    """Writes whole files or nothing, and reads only tensors and plain values."""

    def save_checkpoint(self, checkpoint: dict[str, Any], path: Any, storage_options: Any = None) -> None:
        buffer = io.BytesIO()
        torch.save(checkpoint, buffer)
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
