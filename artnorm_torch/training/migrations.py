"""Checkpoints of format 1: how to know them, and how to bring them up to date."""

import hashlib
import json
from pathlib import Path
from typing import Any

from torch import Tensor

from artnorm_torch.training.checkpoints import CHECKPOINT, SafeCheckpointIO

NAMED_FEATURES = {"relative": False, "fast": False}  # what `named_features` made then
NORMALIZER_SETTINGS = (
    *("method", "source", "target", "steps", "acoustic_weight", "ridge", "ridge_factor"),
    *("movement", "scale", "neighbours", "max_units", "seed"),
)


def began_in_format_1(resume: Path) -> bool:
    """Whether the run of this checkpoint or folder began in format 1. A study of many fits is judged by its first."""
    path = next(filter(Path.is_file, (resume, resume / CHECKPOINT, resume / "fits" / "1" / CHECKPOINT)), None)
    return path is not None and SafeCheckpointIO().load_checkpoint(path).get("first_format", 1) == 1


def is_of_normalizers(checkpoint: dict[str, Any], settings: dict[str, Any], positions: list[Tensor]) -> bool:
    """Whether `checkpoint` is of a normalization with these settings and frames."""
    known = {name: settings[name] for name in NORMALIZER_SETTINGS} | {"steps": None}
    digest = hashlib.sha256(repr(known).encode())
    for frames in positions:
        digest.update(frames.numpy().tobytes())
    return checkpoint.get("fingerprint") == digest.hexdigest()


def normalizer_state(checkpoint: dict[str, Any], fresh: dict[str, Any], fits: int) -> dict[str, Any]:
    """The `fresh` state of a run of so many `fits`, with the progress that `checkpoint` holds."""
    old = checkpoint["state_dict"]
    state = dict(fresh)
    for index in range(fits):
        before = f"parts.{index}."
        now = f"modules_of_fits.{index}."
        state |= {now + key.removeprefix(before): old[key] for key in old if key.startswith(f"{before}normalizer.")}
        state[f"{now}_extra_state"] |= {
            "steps": int(old[f"{before}steps"]),
            "stalls": int(old[f"{before}stalls"]),
            "optimizer": checkpoint["fit_optimizers"][index],
        }
    return state


def is_of_mimicri(checkpoint: dict[str, Any], settings: list[Any]) -> bool:
    """Whether `checkpoint` is of a MIMICRI run with these settings."""
    return json.loads(checkpoint.get("mimicri", {}).get("identity", "null")) == json.loads(json.dumps(settings))


def mimicri_optimizer(checkpoint: dict[str, Any], kind: str) -> None:
    """Hard cells' empty slopes are now among the optimizer's parameters, second in their order."""
    if kind == "hard":
        parameters = checkpoint["optimizer_states"][0]["param_groups"][0]["params"]
        parameters.insert(1, len(parameters))
