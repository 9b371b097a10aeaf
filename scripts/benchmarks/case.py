"""What a benchmark hands to the script that times it."""

from collections.abc import Callable
from typing import Any, NamedTuple


class Case(NamedTuple):
    """Our call, the peers' by name, and a `note` made from our time in seconds once all have run."""

    ours: Callable[[], Any]
    peers: dict[str, Callable[[], Any]]
    note: Callable[[float], str] = lambda seconds: ""
