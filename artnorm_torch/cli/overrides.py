"""The command line as people type it, put into Hydra's grammar."""

import os
from collections.abc import Sequence
from dataclasses import fields, is_dataclass
from importlib.resources import files
from typing import Any

from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Quote, QuotedString, ValueType
from hydra.errors import HydraException

from artnorm_torch.cli.settings import type_of

HYDRA_PATHS = ("hydra.run.dir", "hydra.sweep.dir")
FLAGS_WITH_A_PATH = ("--config-dir", "-cd", "--config-path", "-cp", "--experimental-rerun")


def for_hydra(options: Sequence[str], schema: type) -> list[str]:
    """The overrides, which Hydra takes only side by side, and then the flags.

    Names stay as they were typed, and a key works with or without a `+`.

    >>> from artnorm_torch.cli.schema.normalize import Config
    >>> for_hydra(["source=Zoë,Bo", "--multirun", "target=2027_01", "+method.seed=1_000"], Config)
    ["source='Zoë',Bo", "target='2027_01'", 'method.seed=1_000', '--multirun']
    """
    overrides = []
    flags = []
    for previous, option in zip(["", *options], options, strict=False):
        if option.startswith("-") or previous in FLAGS_WITH_A_PATH or not ("=" in option or option.startswith("~")):
            flags.append(option)
        elif option.startswith("~"):
            overrides.append(option)
        else:
            overrides += [new for new in _translate(option, schema) if new not in overrides]
    return overrides + flags


def _translate(override: str, schema: Any) -> list[str]:
    """The overrides that Hydra needs for one that the user typed."""
    typed_key, _, value = override.partition("=")
    key = typed_key.lstrip("+")
    names = key.split(".")
    if key in HYDRA_PATHS:
        return [f"{key}={_as_text(value)}"]
    if names[0] == "hydra" or "/" in key or "@" in key or _is_group(key):
        return [override]
    if names[0] not in (field.name for field in fields(schema)):
        return [f"+{key}={value}"]  # a group of the user's own, or else a mistake that `read_settings` names
    # OmegaConf cannot set a key inside a value that is null or unset, so those become mappings first.
    parents = [".".join(names[:depth]) for depth in range(2, len(names)) if not names[depth].isdecimal()]
    mappings = [f"{parent}={{}}" for parent in parents if not is_dataclass(type_of(schema, parent))]
    return [*mappings, f"{key}={_as_text(value) if type_of(schema, key) is str else value}"]


def _is_group(key: str) -> bool:
    return bool(key) and (files("artnorm_torch.conf") / key).is_dir()


def _as_text(value: str) -> str:
    """A name, a sweep or a list, with quotes where Hydra would refuse a name or make a number of it."""
    if _reads_as_text(value):
        return value
    if value.startswith("[") and value.endswith("]"):
        return f"[{_as_text(value[1:-1])}]"
    if "," in value:
        return ",".join(_as_text(name.strip()) for name in value.split(","))
    return QuotedString(os.path.expanduser(value), Quote.single).with_quotes()  # noqa: PTH111 (it need not be a path)


def _reads_as_text(value: str) -> bool:
    try:
        override = OverridesParser.create().parse_override(f"key={value}")
    except HydraException:
        return False
    parsed = [*override.sweep_iterator()] if override.value_type is ValueType.SIMPLE_CHOICE_SWEEP else override.value()
    return not any(isinstance(item, int | float) for item in (parsed if isinstance(parsed, list) else [parsed]))
