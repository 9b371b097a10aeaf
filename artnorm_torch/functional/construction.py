"""Remembering how a user's module was built, so that a saved one can be built again."""

import inspect
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

from torch import nn

from artnorm_torch.errors import InputError

ATTRIBUTE = "_constructor_arguments"


def build(factory: Callable[..., Any], /, *args: Any, **kwargs: Any) -> nn.Module:
    """`factory(*args, **kwargs)`, which must give a module. The module remembers those arguments, and a partial's.

    If the factory is a function, its arguments are only a guess at the constructor's. Saving checks the guess.
    """
    module = factory(*args, **kwargs)
    if not isinstance(module, nn.Module):
        raise InputError(f"{factory!r} must return a torch.nn.Module, not a {type(module).__name__}")
    if hasattr(module, ATTRIBUTE):  # the factory only handed it on
        return module
    if isinstance(factory, partial):
        args = (*factory.args, *args)
        kwargs = factory.keywords | kwargs
    with suppress(TypeError):
        setattr(module, ATTRIBUTE, dict(inspect.signature(type(module)).bind_partial(*args, **kwargs).arguments))
    return module


def constructor_arguments(module: nn.Module) -> dict[str, Any]:
    """What `module.arguments()` returns or, without that method, our best knowledge of its constructor's arguments.

    That is how `build` built it, and then any attribute that has an argument's name.
    """
    own: Any = module
    if hasattr(module, "arguments"):
        return own.arguments()
    parameters = inspect.signature(type(module)).parameters.values()
    names = [each.name for each in parameters if each.kind in (each.POSITIONAL_OR_KEYWORD, each.KEYWORD_ONLY)]
    attributes = {name: vars(module)[name] for name in names if name in vars(module)}
    built_with = {name: value for name, value in getattr(module, ATTRIBUTE, {}).items() if name in names}
    return attributes | built_with
