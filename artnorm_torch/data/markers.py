"""What marker names mean, and the names that speakers of different corpora have in common."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import lru_cache

from artnorm_torch.data.track import Track
from artnorm_torch.errors import InputError

# Each common name, and what corpora and labs call that marker. Letter case, spaces and underscores do not count.
ALIASES = {
    "UL": ("upper lip",),
    "LL": ("lower lip",),
    "JAW": ("MNI", "LI", "JW", "lower incisor", "lower central jaw"),
    "TT": ("T1", "tongue tip"),
    "TM": ("T2", "TB", "tongue mid", "tongue middle", "tongue body"),
    "TR": ("T4", "TD", "tongue back", "tongue rear", "tongue root", "tongue dorsum"),
}
ABBREVIATION = re.compile(r"[UL]L|T[TBMDR1-4]|JAWL?|JW|MN[IM]|ML|[UL]I|BN|V|REF\d*", re.IGNORECASE)
TONGUE = re.compile(r"t[tbmdr]|tbl|t[1-9]|tongue(?!.*(left|right|lateral|side)).*")  # on the midline
LATERAL = re.compile(r"left|right|lateral|side|corner|^(jawl|ml|tl)$", re.IGNORECASE)
ARTICULATOR = re.compile(r"lip|jaw|tongue|vel(um|ar)|chin|mandib|lower", re.IGNORECASE)
REFERENCE = re.compile(
    r"^ref|^(ui|bn)$|(?<![a-z])(ref|reference|head|nose|nasion|ear|mastoid|upper.?incisor)(?![a-z])", re.IGNORECASE
)


def articulators(markers: Iterable[str]) -> tuple[str, ...]:
    """The markers that take part in fits: all but the head references.

    >>> articulators(["REF1", "UI", "Left ear", "tongue rear", "UL"])
    ('tongue rear', 'UL')
    """
    return tuple(name for name in markers if not REFERENCE.search(name))


def is_named_articulator(name: str) -> bool:
    """Whether its name says that a marker is on an articulator, however little it moves.

    >>> [is_named_articulator(name) for name in ("MNI", "left lip", "UT", "ch3")]
    [True, True, False, False]
    """
    is_known = ABBREVIATION.fullmatch(name) or ARTICULATOR.search(name) or common_name(name) in ALIASES
    return bool(is_known and articulators([name]))


def usual_spelling(name: str) -> str:
    """The field's abbreviations in capitals, a channel's number as `ch1`, and any other name as it is."""
    if re.fullmatch(r"ch\d+", name, re.IGNORECASE):
        return name.lower()
    return name.upper() if ABBREVIATION.fullmatch(name) else name


def common_name(marker: str, overrides: Mapping[str, str] | None = None) -> str:
    """The common name of `marker`, or its own if it has none. `overrides`, old name to new, displace the table's.

    >>> [common_name(name, {"T3": "TR"}) for name in ("t1", "T3", "T4", "Upper_lip")]
    ['TT', 'TR', 'T4', 'UL']
    """
    overrides = overrides or {}
    table = {
        _bare(alias): name
        for name, aliases in ALIASES.items()
        if name not in overrides.values()
        for alias in (name, *aliases)
    }
    return (table | {_bare(old): new for old, new in overrides.items()}).get(_bare(marker), marker)


def find_marker(markers: Sequence[str], name: str) -> int | None:
    """The index of the marker whose common name is `name`, if there is one.

    >>> find_marker(["lower lip", "MNI"], "JAW")
    1
    """
    return next((index for index, marker in enumerate(markers) if common_name(marker) == name), None)


def tongue_markers(markers: Sequence[str]) -> list[int]:
    """The indices of the markers whose names say that they are on the tongue's midline.

    >>> tongue_markers(["UL", "T1", "Tongue back", "tongue left", "ch5"])
    [1, 2]
    """
    return [index for index, marker in enumerate(markers) if TONGUE.fullmatch(_bare(marker))]


def with_common_names(track: Track, overrides: Mapping[str, str] | None = None) -> Track:
    """`track` with each marker under its `common_name`."""
    names = [common_name(marker, overrides) for marker in track.markers]
    for name in names:
        if len(rivals := [marker for marker, new in zip(track.markers, names, strict=True) if new == name]) > 1:
            raise InputError(
                f"the markers {' and '.join(rivals)} would both be {name}; tell them apart with common_names: "
                f"{{{rivals[-1]}: NAME}}"
            )
    return replace(track, markers=tuple(names))


@lru_cache(maxsize=1024)
def _bare(name: str) -> str:
    return re.sub(r"[\s_-]", "", name).casefold()
