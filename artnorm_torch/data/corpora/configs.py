"""Data configs: finding one by its name or path, and laying other settings over it."""

from collections.abc import Mapping
from importlib.resources import files
from pathlib import Path
from typing import Any

from artnorm_torch.data.files.delimited import TABLE_SUFFIXES
from artnorm_torch.data.files.disk import expanded, reading
from artnorm_torch.data.files.text import read_text
from artnorm_torch.errors import InputError, check_known

SHIPPED = files("artnorm_torch.conf") / "data"


def resolve_config(config: str | Path | None = None, **settings: Any) -> dict[str, Any]:
    """`settings` laid over the named config. A mapping, such as `read`, replaces only the keys that it has."""
    if config is None:
        return settings
    config = str(config)
    if Path(config).suffix.lower() in TABLE_SUFFIXES:
        return resolve_config("manifest", **settings | {"root": config})
    shipped = sorted(path.name.removesuffix(".yaml") for path in SHIPPED.iterdir())
    if config not in shipped and not Path(config).suffix and not expanded(config).is_file():
        check_known("data config", [config], shipped)
    with reading(str(SHIPPED / f"{config}.yaml") if config in shipped else config) as path:
        base = _read_yaml(path, settings)
        if base.get("config") is not None:
            check_known("data config", [base["config"]], shipped)
    return _laid_over(resolve_config(**base), settings)


def _read_yaml(path: Path, settings: Mapping[str, Any]) -> dict[str, Any]:
    """A config as the commands read it, where it lies under `data`, with interpolations such as ${oc.env:NAME}."""
    from omegaconf import DictConfig, OmegaConf

    config = OmegaConf.create(read_text(path))
    if not isinstance(config, DictConfig) or not {"kind", "config"} & set(config):
        raise InputError("a data config is a YAML mapping with a `kind` or a `config`")
    for name, value in settings.items():
        # What is replaced need not resolve, and what refers to it takes the new value.
        if isinstance(value, str | Path):
            config[name] = str(value).replace("${", r"\${")
    resolved: Any = OmegaConf.to_container(OmegaConf.create({"data": config}).data, resolve=True)
    return {str(name): value for name, value in resolved.items()}


def _laid_over(base: Mapping[str, Any], settings: Mapping[str, Any]) -> dict[str, Any]:
    result = {**base, **settings}
    for name, new in settings.items():
        old = base.get(name)
        if isinstance(old, Mapping) and isinstance(new, Mapping):
            # Each speaker and each part is a config of its own.
            result[name] = _laid_over(old, new) if name in ("speakers", "parts") else {**old, **new}
    return result
