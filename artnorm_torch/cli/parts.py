"""Building the parts that a config names with `_target_`: transforms, objectives, features, callbacks and loggers."""

import importlib.util
import inspect
import sys
from collections.abc import Iterable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import torch
from hydra.utils import get_object, instantiate

from artnorm_torch.errors import InputError, check_known
from artnorm_torch.storage import register

if TYPE_CHECKING:
    from artnorm_torch.training.trainer import Training

TRAINING_RESULTS = ("last.ckpt", "events.out.tfevents.*", "hparams.yaml", "metrics.csv")


def factory(part: Any, key: str, **extras: Any) -> "partial[Any]":
    """The call that builds `part`, which is the value of `key`. It gets those `extras` that it takes and lacks."""
    if not isinstance(part, dict) or "_target_" not in part:
        raise InputError(f"{key} needs a _target_, such as {key}._target_=my_parts.MyClass")
    target = _find_targets(part, key)
    parameters = inspect.signature(target).parameters
    if not any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters.values()):
        given = [f"{key}.{name}" for name in part if not name.startswith("_")]
        check_known("key", given, [f"{key}.{name}" for name in parameters])
    call = instantiate(part, _partial_=True, _convert_="all")
    taken = {name: value for name, value in extras.items() if name in parameters}
    return partial(target, *call.args, **taken | call.keywords)


def register_classes(names: str | Iterable[str]) -> None:
    """Import and register the classes that the user lists, so that models which hold them can be loaded."""
    for name in [names] if isinstance(names, str) else names or ():
        register(_find(name, "register"))


def build_training(settings: dict[str, Any], folder: Path) -> "Training":
    """The trainer of a run in `folder`, with its loggers and callbacks."""
    from artnorm_torch.training.trainer import Training

    def build_all(key: str) -> list[Any]:
        parts = settings[key] or {}
        parts = {key: parts} if "_target_" in parts else {f"{key}.{name}": part for name, part in parts.items()}
        return [factory(part, name, save_dir=str(folder))() for name, part in parts.items() if part]

    return Training(folder, build_all("logger"), build_all("callbacks"), **settings["trainer"])


def choose_device(name: str) -> torch.device:
    """The device of that name. "auto" is a CUDA device if there is one, and otherwise the CPU."""
    name = "cuda" if name == "gpu" else name  # as Lightning calls it
    if name == "auto":
        return torch.device("cuda" if torch.cuda.is_available() else "cpu")
    try:
        torch.zeros((), device=name).item()
    except (RuntimeError, AssertionError) as error:
        raise InputError(f"cannot use device={name}: {str(error).splitlines()[0]}") from error
    return torch.device(name)


def _find_targets(part: dict[str, Any], key: str) -> Any:
    """What `part`'s `_target_` names. Every module class that it or its members name is registered for this run."""
    for name, member in part.items():
        if isinstance(member, dict) and "_target_" in member:
            _find_targets(member, f"{key}.{name}")
    target = _find(str(part["_target_"]), f"{key}._target_")
    if isinstance(target, type) and issubclass(target, torch.nn.Module):
        register(target)
    return target


def _find(name: str, key: str) -> Any:
    """The object of a dotted `name`. A module that is not installed is looked for in the working folder."""
    module = name.partition(".")[0]
    if module.isidentifier() and module not in sys.modules and not importlib.util.find_spec(module):
        sys.path.append(str(Path.cwd()))
    try:
        return get_object(name)
    except (ImportError, ValueError) as error:
        raise InputError(f"cannot import {key}={name}: {error.__cause__ or error}") from error
