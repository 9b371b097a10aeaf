"""What marker names mean."""

from collections.abc import Iterable


def articulators(markers: Iterable[str]) -> tuple[str, ...]:
    """The markers that take part in fits: all but the head references, whose names begin with REF."""
    return tuple(name for name in markers if not name.upper().startswith("REF"))
