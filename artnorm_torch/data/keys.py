"""How messages spell the key of a setting, so that it works where the message is shown.

The rate of a track is `rate=` to `read_track`, `read={'rate': ...}` to `load_corpus`, and `read.rate=`,
`data.read.rate=` or `palate.rate=` on the command line.
"""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from typing import NamedTuple


class Spelling(NamedTuple):
    """Whether keys are typed on the command line, and the sections that they lie in, outermost first."""

    is_command_line: bool = False
    sections: tuple[str, ...] = ()


_SPELLING = ContextVar("spelling", default=Spelling())  # noqa: B039 (a Spelling cannot change)


def key(name: str) -> str:
    """What to type to set `name`, which may itself be dotted.

    >>> with section("data"), section("read"):
    ...     print(key("rate"))
    ...     with command_line_keys():
    ...         print(key("rate"))
    read={'rate': ...}
    data.read.rate=
    """
    is_command_line, sections = _SPELLING.get()
    if is_command_line:
        return ".".join([*sections, name]) + "="
    # In Python the outermost section is the function that was called.
    argument, *inner = *sections[1:], *name.split(".")
    value = "..." if inner else ""
    for part in reversed(inner):
        value = f"{{{part!r}: {value}}}"
    return f"{argument}={value}"


def key_name(*names: str) -> str:
    """The dotted name of a key, or of the present section, for a message about its value."""
    is_command_line, sections = _SPELLING.get()
    return ".".join([*(sections if is_command_line else sections[1:]), *names])


def command_line_keys() -> AbstractContextManager[None]:
    """Inside this block, and in corpora that are opened in it, messages spell keys as the command line takes them."""
    return spelled(_SPELLING.get()._replace(is_command_line=True))


def section(*names: str) -> AbstractContextManager[None]:
    """Inside this block, keys lie under `names`."""
    spelling = _SPELLING.get()
    return spelled(spelling._replace(sections=(*spelling.sections, *names)))


def current_spelling() -> Spelling:
    """The spelling in force, for an utterance to keep until it is read."""
    return _SPELLING.get()


@contextmanager
def spelled(spelling: Spelling) -> Iterator[None]:
    """Inside this block, keys have this `spelling`."""
    token = _SPELLING.set(spelling)
    try:
        yield
    finally:
        _SPELLING.reset(token)
