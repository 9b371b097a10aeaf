"""The command line as people type it, put into Hydra's grammar."""

import os
import re
from collections.abc import Sequence

from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Quote, QuotedString, ValueType
from hydra.errors import HydraException

# The settings that name a file, a folder, a speaker or an item.
TEXT = re.compile(
    r"\+*(source|target|speaker|extend|input|output|audio|frontend|normalizer|data\.root|trainer\.resume|features\.name"
    r"|palate\.file|hydra\.(run|sweep)\.dir|(data\.select|train|test)\.\w+)"
)
FLAGS_WITH_A_PATH = ("--config-dir", "-cd", "--config-path", "-cp", "--experimental-rerun")


def for_hydra(options: Sequence[str]) -> list[str]:
    """The overrides, which Hydra takes only side by side, and then the flags. Names stay as they were typed.

    >>> for_hydra(["source=Zoë,Bo", "--multirun", "output=2027_01", "seed=1_000"])
    ["source='Zoë',Bo", "output='2027_01'", 'seed=1_000', '--multirun']
    """
    overrides, flags = [], []
    for previous, option in zip(["", *options], options, strict=False):
        key, equals, value = option.partition("=")
        if option.startswith("-") or previous in FLAGS_WITH_A_PATH or not (equals or option.startswith("~")):
            flags.append(option)
        else:
            overrides.append(f"{key}={_as_text(value)}" if TEXT.fullmatch(key) else option)
    return overrides + flags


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
