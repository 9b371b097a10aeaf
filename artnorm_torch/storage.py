"""Models on disk: safetensors, with JSON metadata that says how to build the module.

A module can be saved if `normalization` or `inversion` exports its class and it has `arguments()`, which returns its
constructor's arguments: JSON values, its own tensors, and other such modules. Loading builds it from those and then
restores its state. Nothing is unpickled, and a class's name is only ever looked up in that fixed set.
"""

import json
import zlib
from pathlib import Path
from typing import Any

import safetensors
import safetensors.torch
import torch
from torch import Tensor, nn

from artnorm_torch import inversion, normalization
from artnorm_torch.data.files.disk import reading, writing
from artnorm_torch.errors import InputError

FORMAT_VERSION = 1
METADATA_KEY = "artnorm_torch"
CLASSES = {
    name: member
    for package in (normalization, inversion)
    for name in package.__all__
    if hasattr(member := getattr(package, name), "arguments")
}


def save(module: nn.Module, path: str | Path) -> None:
    """Write `module` to `path`, whole or not at all."""
    state = module.state_dict(keep_vars=True)
    description = _describe(module, {id(tensor): key for key, tensor in state.items()})
    tensors = {key: tensor.detach().cpu().contiguous().clone() for key, tensor in state.items()}
    description |= {"format": FORMAT_VERSION, "crc32": _checksum(tensors)}
    with writing(path) as partial:
        partial.write_bytes(safetensors.torch.save(tensors, {METADATA_KEY: json.dumps(description)}))


def load(path: str | Path) -> Any:
    """Read a module that `save` wrote. It is on the CPU, in eval mode."""
    with reading(path) as path:
        try:
            with safetensors.safe_open(path, "pt") as file:
                description = json.loads((file.metadata() or {})[METADATA_KEY])
                state = {key: file.get_tensor(key).clone() for key in file.keys()}  # noqa: SIM118 (not a dictionary)
        except (safetensors.SafetensorError, KeyError) as error:
            raise InputError("not a model saved by artnorm_torch, or damaged") from error
        if description["format"] > FORMAT_VERSION:
            raise InputError(f"saved in format {description['format']}, newer than this release reads; upgrade it")
        module = _build(description, state)
        if not isinstance(module, nn.Module):
            raise InputError("damaged: it describes no module")
        module.load_state_dict(state, assign=True)
        if description.get("crc32") != _checksum(state):
            raise InputError("damaged: its numbers are not those that were saved")
    return module.eval()


def _checksum(tensors: dict[str, Tensor]) -> int:
    return zlib.crc32(b"".join(tensors[key].flatten().view(torch.uint8).numpy().tobytes() for key in sorted(tensors)))


def _describe(value: Any, keys: dict[int, str]) -> Any:
    if isinstance(value, nn.Module):
        name = type(value).__name__
        if CLASSES.get(name) is not type(value):
            raise InputError(f"cannot save a {name}: only {', '.join(CLASSES)} can be saved; use its state_dict")
        return {"class": name, "arguments": {k: _describe(v, keys) for k, v in CLASSES[name].arguments(value).items()}}
    if isinstance(value, Tensor):
        return {"tensor": keys[id(value)], "learned": isinstance(value, nn.Parameter)}
    if isinstance(value, dict):
        return {"mapping": {key: _describe(member, keys) for key, member in value.items()}}
    return [_describe(member, keys) for member in value] if isinstance(value, list | tuple) else value


def _build(description: Any, state: dict[str, Tensor]) -> Any:
    match description:
        case {"class": name, "arguments": arguments}:
            if name not in CLASSES:
                raise InputError(f"holds a {name}, which is not a class of this release")
            return CLASSES[name](**{key: _build(value, state) for key, value in arguments.items()})
        case {"tensor": key, "learned": learned}:
            return nn.Parameter(state[key]) if learned else state[key]
        case {"mapping": members}:
            return {key: _build(member, state) for key, member in members.items()}
        case list():
            return [_build(member, state) for member in description]
    return description
