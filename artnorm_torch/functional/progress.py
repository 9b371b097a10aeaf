"""The progress bar of every long loop."""

from collections.abc import Iterable
from typing import Any

from tqdm import tqdm


def progress(items: Iterable[Any] | None = None, **options: Any) -> tqdm:
    """A bar over `items` that shows only in a terminal, and goes when it is done. `options` are tqdm's."""
    return tqdm(items, disable=None, leave=False, **options)
