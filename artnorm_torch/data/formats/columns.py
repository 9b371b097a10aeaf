"""Column names such as `UL_x`, `ULx`, `x_UL`, `T1_px` and `Tongue tip X (mm)`, and units."""

import re
from collections.abc import Sequence

from artnorm_torch.data.formats.raw import Sensor
from artnorm_torch.errors import InputError

MILLIMETRES = {"um": 1e-3, "µm": 1e-3, "μm": 1e-3, "0.01mm": 1e-2, "mm": 1.0, "cm": 10.0, "m": 1e3}
UNIT = r"(?:[\s_]*[\[(]\s*(?P<unit>[^\])]+?)\s*[\])]|[\s_](?P<bare>[umcµμ]?m))?"
SEPARATED = re.compile(r"(?P<name>.+?)(?:\s+|[_.:-])p?(?P<axis>[xyz])" + UNIT, re.IGNORECASE)
PREFIXED = re.compile(r"(?P<axis>[xyz])[\s_.:-](?P<name>.+?)" + UNIT, re.IGNORECASE)
JOINED = re.compile(r"(?P<name>[^\W_]+)(?P<axis>[xyz])" + UNIT, re.IGNORECASE)


def millimetres(unit: str) -> float:
    """The length of `unit` in millimetres."""
    if (length := MILLIMETRES.get(str(unit).lower().replace(" ", ""))) is None:
        raise InputError(f"unknown unit {unit!r}; choose from um, 0.01mm, mm, cm, m")
    return length


def column_titles(markers: Sequence[str]) -> list[str]:
    """The titles that we write, which state the unit."""
    return [f"{name}_{axis}_mm" for name in markers for axis in "xy"]


def coordinate(title: str) -> re.Match[str] | None:
    """The `name`, `axis` and unit in a column's title."""
    return SEPARATED.fullmatch(title) or PREFIXED.fullmatch(title) or JOINED.fullmatch(title)


def named_sensors(titles: Sequence[str]) -> tuple[dict[str, Sensor], str | None]:
    """The sensors that the columns' titles name, and the unit if they give it. Other columns are ignored.

    >>> named_sensors(["index", "TT_x (cm)", "tt_Y (cm)", "TT_rms"])
    ({'TT': {'x': 1, 'y': 2}}, 'cm')
    """
    groups: dict[str, dict[str, tuple[int, re.Match[str]]]] = {}
    for column, title in enumerate(titles):
        if match := coordinate(title):
            group = groups.setdefault(match["name"].casefold(), {})
            if match["axis"].lower() in group:
                raise InputError(f"the column {title} is repeated")
            group[match["axis"].lower()] = column, match

    sensors: dict[str, Sensor] = {}
    units = set()
    for group in groups.values():
        matches = [match for _, match in group.values()]
        if len(group) > 1:
            sensors[matches[0]["name"]] = {axis: column for axis, (column, _) in sorted(group.items())}
            units |= {(match["unit"] or match["bare"] or "").lower() for match in matches}
        elif matches[0].re is not JOINED:  # a lone "index" or "frequency" is no coordinate
            raise InputError(f"the column {matches[0].string} has no partner on another axis")
    if len(units) > 1:
        raise InputError(f"its columns have different units: {', '.join(sorted(unit or 'none' for unit in units))}")
    unit = units.pop() if units else None
    is_carstens = any(re.fullmatch(r"ch\d+_phi", title, re.IGNORECASE) for title in titles)
    return sensors, unit or ("mm" if is_carstens else None)
