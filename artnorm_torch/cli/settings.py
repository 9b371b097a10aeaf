"""A composed config as plain settings. Hydra takes any value for any key, so their types are checked here."""

from typing import Any

from omegaconf import BooleanNode, DictConfig, ListConfig, OmegaConf
from omegaconf.errors import ValidationError

from artnorm_torch.errors import InputError

SWITCHES = (
    "any_speaker common_names data.common_names data.shared_items inverse microphones normalize overwrite shared_text "
    "simulation.fresh trainer.enable_progress_bar"
)
TYPES: dict[str, tuple[Any, str]] = {
    "a whole number": (int, "folds method.steps seed sentences simulation.seeds trainer.checkpoint_every"),
    "a number": (
        int | float,
        "data.clean.lowpass data.clean.max_gap data.clean.rate holdout model.cutoff_hz model.knee_hz "
        "sample_rate seconds",
    ),
    "a list, such as [a,b]": (ListConfig | str, "methods simulation.cells"),
    "a mapping, such as {key:value}": (
        DictConfig,
        "data.clean data.read data.select options read simulation test train",
    ),
}


def read_settings(config: DictConfig) -> Any:
    """`config` as dictionaries and lists. A switch may also be yes or no, or on or off."""
    if missing := sorted(OmegaConf.missing_keys(config)):
        raise InputError(f"give {' and '.join(f'{key}=...' for key in missing)}")
    for wanted, (kind, keys) in TYPES.items():
        for key in keys.split():
            if not isinstance(value := _value(config, key), kind | None):
                raise InputError(f"{key} must be {wanted}, not {value!r}")
    for key in SWITCHES.split():
        if isinstance(value := _value(config, key), str | float):
            try:
                OmegaConf.update(config, key, BooleanNode(value))
            except ValidationError as error:
                raise InputError(f"{key} must be true or false, not {value!r}") from error
    return OmegaConf.to_container(config, resolve=True)


def _value(config: DictConfig, key: str) -> Any:
    return OmegaConf.select(config, key, throw_on_resolution_failure=False)
