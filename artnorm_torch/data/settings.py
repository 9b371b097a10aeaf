"""Settings checked against type annotations, so that a signature gives each key its type and its default, once."""

import inspect
import math
import os
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import nullcontext, suppress
from functools import cache
from numbers import Integral, Real
from pathlib import Path
from types import NoneType, UnionType
from typing import Any, Union, get_args, get_origin, get_type_hints, is_typeddict

from artnorm_torch.data.files.disk import prefixed
from artnorm_torch.data.keys import key, key_name, section
from artnorm_torch.errors import InputError, check_known

SWITCHES = dict.fromkeys(("true", "yes", "on", "1"), True) | dict.fromkeys(("false", "no", "off", "0"), False)
DESCRIPTIONS = {
    bool: "true or false",
    int: "a whole number",
    float: "a number",
    str: "text",
    Path: "a path",
    Sequence: "a list, such as [a,b]",
    Mapping: "a mapping, such as {key:value}",
}
UNFIT = object()


def checked_arguments(function: Callable[..., Any], settings: Mapping[str, Any], others: Collection[str] = ()) -> dict:
    """`settings` as the keyword arguments of `function`, whose positional-only ones are not settings.

    Args:
        others: keys that the caller takes itself, to be offered in place of an unknown one.
    """
    parameters = [p for p in inspect.signature(function).parameters.values() if p.kind is not p.POSITIONAL_ONLY]
    types = {parameter.name: _annotations(function)[parameter.name] for parameter in parameters}
    required = [parameter.name for parameter in parameters if parameter.default is parameter.empty]
    return _checked_keys(settings, types, required, others)


def checked(value: Any, annotation: Any) -> Any:
    """`value` as `annotation` has it, or an `InputError` that names its key. A number or a switch may come as text.

    >>> checked({"a": "yes", "b": None}, Mapping[str, bool | None])
    {'a': True, 'b': None}
    """
    choices = get_args(annotation) if get_origin(annotation) in (Union, UnionType) else (annotation,)
    if annotation is Any or (value is None and NoneType in choices):
        return value
    if hasattr(value, "tolist"):  # a NumPy array or number
        value = value.tolist()
    for choice in choices:
        result = _as(choice, value)
        if result is not UNFIT:
            return result
    kinds = (Mapping if is_typeddict(choice) else get_origin(choice) or choice for choice in choices)
    wanted = dict.fromkeys(DESCRIPTIONS[kind] for kind in kinds if kind is not NoneType)
    raise InputError(f"{key_name()} must be {' or '.join(wanted)}, not {'null' if value is None else repr(value)}")


def without_unset(settings: Mapping[str, Any]) -> dict[str, Any]:
    """The `settings` that are not None."""
    return {name: value for name, value in settings.items() if value is not None}


def _as(annotation: Any, value: Any) -> Any:
    """`value` as this one type, or UNFIT."""
    if is_typeddict(annotation):
        if not isinstance(value, Mapping):
            return UNFIT
        return _checked_keys(value, _annotations(annotation), annotation.__required_keys__)
    if get_origin(annotation) is Mapping:
        return _checked_mapping(value, *get_args(annotation)) if isinstance(value, Mapping) else UNFIT
    if get_origin(annotation) is Sequence:
        is_list = isinstance(value, Collection) and not isinstance(value, str | Mapping)
        return [checked(item, *get_args(annotation)) for item in value] if is_list else UNFIT
    if annotation is bool:
        return SWITCHES.get(str(value).lower(), UNFIT)
    if isinstance(value, bool):
        return UNFIT
    if annotation in (str, Path) and isinstance(value, str | os.PathLike | Integral):
        return annotation(str(value))
    if annotation in (int, float) and isinstance(value, str | Real):
        with suppress(ValueError, OverflowError):
            number = float(value)
            if math.isfinite(number) and (annotation is float or number.is_integer()):
                return annotation(value if isinstance(value, Integral) else number)
    return UNFIT


def _checked_keys(
    settings: Mapping[str, Any], types: Mapping[str, Any], required: Collection[str], others: Collection[str] = ()
) -> dict[str, Any]:
    with prefixed(key_name()) if key_name() else nullcontext():
        check_known("key", settings, [*types, *others])
    for name in required:
        if settings.get(name) is None or (isinstance(settings[name], str) and settings[name] == "???"):
            raise InputError(f"give {key(name)}, which has no default")
    result = {}
    for name, value in settings.items():
        with section(name):
            result[name] = checked(value, types[name])
    return result


def _checked_mapping(settings: Mapping[Any, Any], key_type: Any, value_type: Any) -> dict[str, Any]:
    result = {}
    for name, value in settings.items():
        # YAML reads 01 as 1, and NO as false.
        if isinstance(name, bool) or not isinstance(name, key_type):
            raise InputError(f"{key_name()} has the key {name!r}, which is not text; put the name in quotes")
        with section(str(name)):
            result[str(name)] = checked(value, value_type)
    return result


@cache
def _annotations(owner: Any) -> dict[str, Any]:
    return get_type_hints(owner)
