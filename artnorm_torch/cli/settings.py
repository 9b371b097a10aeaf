"""From a command's schema to Hydra, and from a composed config back to plain settings."""

from collections.abc import Iterator
from dataclasses import fields, is_dataclass
from importlib import import_module
from types import NoneType, UnionType
from typing import Annotated, Any, get_args, get_origin

from hydra.core.config_store import ConfigStore
from omegaconf import MISSING, DictConfig, OmegaConf

from artnorm_torch.cli import COMMANDS
from artnorm_torch.errors import InputError, check_known

TYPE_NAMES = {
    int: "a whole number",
    float: "a number",
    bool: "true or false",
    str: "text",
    list: "a list, such as [a,b]",
}


def schema_of(command: str) -> type:
    """The dataclass that gives each of the command's keys its type and default."""
    return import_module(f"artnorm_torch.cli.schema.{command}").Config


def register_schemas() -> None:
    """Give Hydra each command's schema, which its YAML file lists first among its defaults."""
    for command in COMMANDS:
        config = OmegaConf.structured(schema_of(command))
        _open(config)
        ConfigStore.instance().store(f"{command}_schema", config)


def read_settings(config: DictConfig, schema: type) -> dict[str, Any]:
    """`config` as dictionaries and lists, without the optional keys that were left unset."""
    settings: Any = OmegaConf.to_container(config, resolve=True)
    _check_keys(settings, schema, "")
    if missing := sorted(_missing_keys(settings, "")):
        raise InputError(f"give {' and '.join(f'{key}=...' for key in missing)}")
    return settings


def type_of(schema: Any, key: str) -> Any:
    """The type of a dotted `key`, without None: `str` for a name or a list of them, and `Any` where nothing is said."""
    hint = schema
    for name in key.split("."):
        hint = _member_types(hint).get(name) or _member_types(hint).get("*", Any)
    hint = _without_none(hint)
    if get_origin(hint) is Annotated:
        return str if get_args(hint)[1] is str else dict
    return get_origin(hint) or hint


def describe_wrong_value(schema: type, error: Any) -> str:
    """One of OmegaConf's validation errors, in plain words."""
    key = error.full_key
    if not key:
        return str(error).splitlines()[0]
    wanted = TYPE_NAMES.get(type_of(schema, key), "a mapping, such as {key:value}")
    return f"{key} must be {wanted}, not {'null' if error.value is None else repr(error.value)}"


def _open(config: DictConfig) -> None:
    """Let every key be set without a `+`. `read_settings` then refuses the unknown ones, with better advice."""
    OmegaConf.set_struct(config, False)
    for key, value in OmegaConf.to_container(config).items():  # type: ignore[union-attr]
        if isinstance(value, dict):
            _open(config[key])


def _check_keys(settings: dict[str, Any], schema: Any, prefix: str) -> None:
    """Refuse unknown keys, and drop the optional ones that are unset."""
    known = {field.name: field for field in fields(schema)}
    if not getattr(schema, "is_open", False):
        check_known("key", [prefix + name for name in settings], [prefix + name for name in known])
    for name, field in known.items():
        member_schema = _without_none(field.type)
        if field.metadata.get("optional") and settings.get(name) == MISSING:
            del settings[name]
        elif is_dataclass(member_schema) and settings.get(name) is not None:
            _check_keys(settings[name], member_schema, f"{prefix}{name}.")


def _missing_keys(settings: dict[str, Any], prefix: str) -> Iterator[str]:
    for name, value in settings.items():
        if isinstance(value, dict):
            yield from _missing_keys(value, f"{prefix}{name}.")
        elif value == MISSING:
            yield f"{prefix}{name}"


def _member_types(hint: Any) -> dict[str, Any]:
    """The types of a dataclass's or a mapping's members, by name. `*` stands for any name."""
    hint = _without_none(hint)
    if is_dataclass(hint):
        return {field.name: field.type for field in fields(hint)}
    if get_origin(hint) is Annotated and isinstance(get_args(hint)[1], dict):
        return get_args(hint)[1]
    return {"*": get_args(hint)[1]} if get_origin(hint) is dict else {}


def _without_none(hint: Any) -> Any:
    members = [member for member in get_args(hint) if member is not NoneType]
    return members[0] if isinstance(hint, UnionType) and len(members) == 1 else hint
