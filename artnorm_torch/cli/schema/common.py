"""The keys that several commands have."""

from collections.abc import Iterable
from dataclasses import MISSING as NO_DEFAULT
from dataclasses import dataclass, field, fields
from typing import Annotated, Any

from omegaconf import MISSING

Names = Annotated[Any, str]  # a name or a path, or a list of them
Part = dict[str, Any]  # a `_target_` and its arguments
Data = Annotated[dict[str, Any], {"root": str, "select": dict[str, Names]}]  # `load_corpus` checks a data config's keys
CLEANING = dict.fromkeys(("max_gap", "lowpass", "rate"))  # the steps of `cleaning.clean`, none of them taken


def mapping(**defaults: Any) -> Any:
    """A field that holds a dictionary."""
    return field(default_factory=lambda: dict(defaults))


def unset() -> Any:
    """A field that shows as ??? and may be left so, since its default depends on other settings."""
    return field(default=MISSING, metadata={"optional": True})


def fields_of(options: type, without: Iterable[str] = (), leave_unset: Iterable[str] = ()) -> list[Any]:
    """The fields of a library's dataclass of `options`, for `make_dataclass`, so that each default is stated once."""
    return [
        (each.name, each.type, unset() if each.name in leave_unset or each.default is NO_DEFAULT else each.default)
        for each in fields(options)
        if each.name not in without
    ]


@dataclass
class Command:
    """Every command's keys.

    Attributes:
        register: classes of your own that a saved model holds, such as [my_parts.Network].
    """

    register: Names = field(default_factory=list)


@dataclass
class Trainer:
    """Any other argument of `lightning.Trainer` may stand beside these."""

    is_open = True

    accelerator: str = "auto"
    devices: Any = 1
    enable_progress_bar: bool = True
    checkpoint_every: int = 10
    resume: str | None = None


@dataclass
class TrainingCommand(Command):
    """The keys of a Lightning run. `callbacks` and `logger` map names of your choice to parts; null drops one."""

    trainer: Trainer = field(default_factory=Trainer)
    callbacks: dict[str, Any] | None = mapping()
    logger: dict[str, Any] | None = mapping()


@dataclass
class Palate:
    """The palate of loose files; see `read_palate`. XRMB's and MOCHA's are found beside the track."""

    file: str | None = None
    unit: str | None = None
    axes: Any = None
    channel: Any = None
    rate: float | None = None
    bite_plate: Any = None


@dataclass
class TrackInputs(Command):
    """The keys of a command that reads a corpus, or loose track files.

    Attributes:
        input: a track file, a folder, a pattern or a list of them, in place of `data`.
        speaker: whose those files are, if their paths do not show it.
        read: what those files do not say themselves; see `read_track`.
        common_names: gives their markers the common names.
        channel: of their audio, counted from 1.
        audio_offset: seconds to add to their times, to put them in step with their audio.
    """

    data: Data = mapping()
    input: Names = None
    speaker: str | None = None
    read: dict[str, Any] = mapping(markers=None, rate=None, unit=None, axes=None, bite_plate=None)
    common_names: bool = False
    channel: int | None = None
    audio_offset: float | None = None
