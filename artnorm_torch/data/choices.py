"""Names that must be one of a few."""

from collections.abc import Collection, Iterable


def check_known(what: str, names: Iterable[str], known: Collection[str]) -> None:
    """Refuse the first of `names` that is not `known`, and list those that are."""
    for name in names:
        if name not in known:
            raise ValueError(f"unknown {what} {name!r}; choose from {', '.join(known)}")
