"""Models on disk: safetensors, with JSON metadata that says how to build the module.

The metadata names the module's class and its constructor's arguments: JSON values, its own tensors, and other such
modules. Loading builds it from those and then restores its state. Nothing is unpickled or imported on a file's word: a
class's name is looked up only among ours and those that the user has registered.
"""

import hashlib
import json
import zlib
from collections.abc import Iterable
from pathlib import Path
from typing import Any, TypeVar

import safetensors
import safetensors.torch
import torch
from torch import Tensor, nn

from artnorm_torch import features, inversion, normalization
from artnorm_torch.data import measures
from artnorm_torch.data.files.disk import reading, writing
from artnorm_torch.errors import InputError
from artnorm_torch.functional.construction import build, constructor_arguments

FORMAT_VERSION = 2  # format 1 lacks only constructor arguments that have defaults, so it loads as it is
METADATA_KEY = "artnorm_torch"
PACKAGES = (normalization, features, inversion, measures)  # the modules that these export can be saved
PLAIN = (type(None), bool, int, float, str)

ModuleClass = TypeVar("ModuleClass", bound=type[nn.Module])
_registered: dict[str, type[nn.Module]] = {}


def register(cls: ModuleClass) -> ModuleClass:
    """Let `save` and `load` take your own class of transform or features, in this process.

    To build it again, `save` stores what its `arguments()` returns: the constructor's keywords, as plain values.
    A class without that method can be saved if the fit that built it, or its attributes, tell what they were.

    Args:
        cls: a subclass of `torch.nn.Module`.

    Returns:
        `cls`, so that this can decorate it.

    Example:
        >>> @an.register
        ... class Offset(torch.nn.Module):
        ...     def __init__(self):
        ...         super().__init__()
        ...         self.offset = torch.nn.Parameter(torch.ones(2))
        >>> an.save(Offset(), "offset.safetensors")
        >>> an.load("offset.safetensors").offset.tolist()
        [1.0, 1.0]
    """
    if not (isinstance(cls, type) and issubclass(cls, nn.Module)):
        raise InputError(f"register takes a subclass of torch.nn.Module, not {cls!r}")
    ours = _our_class(cls.__name__)
    if ours is None:
        _registered[cls.__name__] = cls
    elif ours is not cls:
        raise InputError(f"artnorm_torch has a {cls.__name__} of its own; give your class another name")
    return cls


def save(module: nn.Module, path: str | Path) -> None:
    """Write a model to a file, whole or not at all.

    Args:
        module: any of this package's but the losses. It may hold modules of your own, once you `register` them.
        path: the file, by custom NAME.safetensors. Its folder is made if need be.

    Returns:
        Nothing.

    Example:
        >>> an.save(an.ClassicalProcrustes(scale=2), "model.safetensors")
    """
    state = module.state_dict(keep_vars=True)
    tensors = {key: tensor.detach().cpu().contiguous().clone() for key, tensor in state.items()}
    description = describe(module) | {"format": FORMAT_VERSION, "crc32": _checksum(tensors)}
    with writing(path) as partial:
        partial.write_bytes(safetensors.torch.save(tensors, {METADATA_KEY: json.dumps(description)}))


def load(path: str | Path) -> Any:
    """Read a model that `save` wrote, in this release or an earlier one.

    Args:
        path: the file. If it holds a class of your own, `register` that first.

    Returns:
        The module, on the CPU and in eval mode.

    Example:
        >>> an.save(an.ClassicalProcrustes(scale=2), "model.safetensors")
        >>> an.load("model.safetensors").scale.item()
        2.0
    """
    with reading(path) as path:
        try:
            with safetensors.safe_open(path, "pt") as file:
                description = json.loads((file.metadata() or {})[METADATA_KEY])
                state = {key: file.get_tensor(key).clone() for key in file.keys()}  # noqa: SIM118 (not a dictionary)
        except (safetensors.SafetensorError, KeyError) as error:
            raise InputError("not a model saved by artnorm_torch, or damaged") from error
        if description["format"] > FORMAT_VERSION:
            raise InputError(f"saved in format {description['format']}, newer than this release reads; upgrade it")
        module = _rebuild(description, state)
        if not isinstance(module, nn.Module):
            raise InputError("damaged: it describes no module")
        module.load_state_dict(state, assign=True)
        if description.get("crc32") != _checksum(state):
            raise InputError("damaged: its numbers are not those that were saved")
    return module.eval()


def describe(module: nn.Module) -> dict[str, Any]:
    """How to build `module` again, as JSON values. It refuses what cannot be saved, so a long run can ask first."""
    state = module.state_dict(keep_vars=True)
    return _describe(module, state, {id(tensor): key for key, tensor in state.items()})


def fingerprint(settings: Any, tensors: Iterable[Tensor] = ()) -> str:
    """A digest of `settings` (JSON values and modules) and `tensors`, by which a resumed run knows its own work."""
    digest = hashlib.sha256(json.dumps(settings, default=constructor_arguments, sort_keys=True).encode())
    for tensor in tensors:
        digest.update(_bytes(tensor))
    return digest.hexdigest()


def _bytes(tensor: Tensor) -> bytes:
    return tensor.detach().cpu().contiguous().flatten().view(torch.uint8).numpy().tobytes()


def _checksum(tensors: dict[str, Tensor]) -> int:
    return zlib.crc32(b"".join(_bytes(tensors[key]) for key in sorted(tensors)))


def _our_class(name: str) -> type[nn.Module] | None:
    member = next((getattr(package, name) for package in PACKAGES if name in package.__all__), None)
    return member if hasattr(member, "arguments") else None


def _find_class(name: str) -> type[nn.Module] | None:
    return _registered.get(name) or _our_class(name)


def _describe(value: Any, state: dict[str, Tensor], keys: dict[int, str]) -> Any:
    """`keys` gives the name in `state` of each of its tensors."""
    if isinstance(value, nn.Module):
        name = type(value).__name__
        if _find_class(name) is not type(value):
            raise InputError(f"cannot save a {name} until you call an.register({name})")
        arguments = constructor_arguments(value)
        description = {"class": name, "arguments": {k: _describe(v, state, keys) for k, v in arguments.items()}}
        if name in _registered:
            _check_rebuilds(value, description, state)
        return description
    if isinstance(value, Tensor) and id(value) in keys:
        return {"tensor": keys[id(value)], "learned": isinstance(value, nn.Parameter)}
    if isinstance(value, dict):
        return {"mapping": {key: _describe(member, state, keys) for key, member in value.items()}}
    if isinstance(value, list | tuple):
        return [_describe(member, state, keys) for member in value]
    if not isinstance(value, PLAIN):
        raise InputError(
            f"cannot save the argument {value!r}: arguments() must return numbers, text, lists, dictionaries, or the "
            "module's own parameters and buffers"
        )
    return value


def _rebuild(description: Any, state: dict[str, Tensor]) -> Any:
    match description:
        case {"class": name, "arguments": arguments}:
            cls = _find_class(name)
            if cls is None:
                raise InputError(
                    f"holds a {name}, which is not a class of this release. If it is yours, call an.register({name}) "
                    f"first or, on the command line, give register=[YOUR_MODULE.{name}]"
                )
            return build(cls, **{key: _rebuild(value, state) for key, value in arguments.items()})
        case {"tensor": key, "learned": learned}:
            return nn.Parameter(state[key]) if learned else state[key]
        case {"mapping": members}:
            return {key: _rebuild(member, state) for key, member in members.items()}
        case list():
            return [_rebuild(member, state) for member in description]
    return description


def _check_rebuilds(module: nn.Module, description: dict[str, Any], state: dict[str, Tensor]) -> None:
    """Refuse a user's module that would load as another, or not at all."""
    name = type(module).__name__
    remedy = f"give {name} an arguments() method that returns all its constructor's keywords"
    try:
        with torch.random.fork_rng([]):
            twin = _rebuild(description, {key: tensor.detach().clone() for key, tensor in state.items()})
        twin.load_state_dict(module.state_dict())
    except (TypeError, RuntimeError) as error:
        raise InputError(f"cannot save a {name}, as it could not be built again; {remedy}") from error
    if not hasattr(module, "arguments") and _settings(twin) != _settings(module):
        raise InputError(f"cannot save a {name}, as it would be built again with other settings; {remedy}")


def _settings(module: nn.Module) -> list[Any]:
    """Each part's class, and its attributes that a state dictionary does not hold."""
    settings: list[Any] = []
    for part in module.modules():
        public = {name: value for name, value in vars(part).items() if name[0] != "_" and name != "training"}
        settings.append(type(part))
        settings += [(name, repr(value)) for name, value in public.items() if isinstance(value, (*PLAIN, Tensor))]
    return settings
