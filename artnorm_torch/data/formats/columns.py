"""Which columns are coordinates, such as `UL_x`, `x_UL` and `Tongue tip X (mm)`, and which is its clock."""

import re
from collections.abc import Collection, Sequence
from functools import lru_cache
from typing import NamedTuple

from artnorm_torch.data.formats.raw import Sensor
from artnorm_torch.errors import InputError

MILLIMETRES = {"um": 1e-3, "µm": 1e-3, "μm": 1e-3, "mm": 1.0, "cm": 10.0, "m": 1e3}
PIXELS = ("px", "pixel", "pixels")
UNIT = r"(?:[\s_]*[\[(]\s*(?P<unit>[^\])]+?)\s*[\])]|[\s_](?P<bare>[umcµμ]?m|px))?"
# The ways to write a coordinate, and whether a title that fits is surely one: "index" and "max" also end in x.
PATTERNS = [
    (re.compile(pattern + UNIT, re.IGNORECASE), is_sure)
    for pattern, is_sure in (
        (r"(?P<name>)(?P<axis>[xyz])", False),
        (r"(?P<name>.+?)(?:\s+|[_.:-])p?(?P<axis>[xyz])", True),
        (r"(?P<axis>[xyz])[\s_.:-](?P<name>.+?)", True),
        (r"(?P<axis>[xyz])(?P<knot>\d+)(?:[\s_.](?P<name>.+?))??", False),  # Articulate Assistant's "X0 DLC_Tongue"
        (r"(?P<name>[^\W_]+)(?P<axis>[xyz])", False),
    )
]
# Words that make a column something other than a position.
DERIVED = (
    "vel|velo|veloc|velocity|speed|acc|accel|acceleration|jerk|deriv|derivative|diff|delta|rot|rotation|angle|ori|"
    "orient|orientation|dir|quat|sd|std|var|err|error|rms|conf|confidence"
)
NOT_A_POSITION = re.compile(rf"(^|_)({DERIVED})(_|$)|^q$")
NOT_A_LENGTH = re.compile(r"/|deg|°|rad|s\^?-|s⁻")
BARE = re.compile(r"[xyz]\d*" + UNIT, re.IGNORECASE)
DERIVED_AFFIX = re.compile(rf"[vaoq]|d+|d2|{DERIVED}")
COPY_AFFIX = re.compile(r"raw|orig|filt|filtered|smooth|smoothed|sm|lp|interp|norm|normalized|centered|centred")
TIME = re.compile(
    r"#?\s*(?:t|times?|time[\s_]?stamps?|(?=sec|ms))(?P<of> of sample in \w+)?[\s_.]*(?:in[\s_])?"
    r"[\[(]?(?P<unit>s|secs?|seconds|ms|msec|milliseconds)?[\]).]?",
    re.IGNORECASE,
)
FRAME = re.compile(r"#?\s*(frame|sample)s?[\s_.]*(number|num|no|nr|id|idx|index)?\.?", re.IGNORECASE)


class Coordinate(NamedTuple):
    """What a column's title says. `name` is empty for a bare x, y or z, and `unit` if it gives none."""

    name: str
    axis: str
    unit: str
    is_sure: bool


def millimetres(unit: str | float) -> float:
    """The length of `unit` in millimetres. It may be a multiple, such as the size of a pixel.

    >>> millimetres("cm"), millimetres("0.25 mm")
    (10.0, 0.25)
    """
    match = re.fullmatch(r"(\d{0,9}[.,]?\d{1,20})?(\D+)", str(unit).lower().replace(" ", ""))
    count = float(match[1].replace(",", ".")) if match and match[1] else 1.0
    if not match or match[2] not in MILLIMETRES or not count:
        raise InputError(f"unknown unit {unit!r}; choose from um, mm, cm, m, or a multiple such as 0.01mm")
    return count * MILLIMETRES[match[2]]


def column_titles(markers: Sequence[str]) -> list[str]:
    """The titles that we write, which state the unit."""
    return [f"{name}_{axis}_mm" for name in markers for axis in "xy"]


@lru_cache(maxsize=4096)
def coordinate(title: str) -> Coordinate | None:
    """The coordinate that a column's title names, if it names one."""
    for pattern, is_sure in PATTERNS:
        match = pattern.fullmatch(title)
        if match:
            name = match["name"]
            if "knot" in pattern.groupindex:
                name = f"{name}_{match['knot']}" if name else f"ch{match['knot']}"
            return Coordinate(name, match["axis"].lower(), (match["unit"] or match["bare"] or "").lower(), is_sure)
    return None


def named_sensors(titles: Sequence[str]) -> tuple[dict[str, Sensor], str | None]:
    """The sensors that the columns' titles name, and the unit if they give it. Other columns are ignored.

    >>> named_sensors(["index", "TT_x (cm)", "tt_Y (cm)", "TT_rms", "vTTx", "vTTy"])
    ({'TT': {'x': 1, 'y': 2}}, 'cm')
    """
    sensors: dict[str, Sensor] = {}
    units = set()
    for group in _position_groups(titles):
        first_column, first = group[0]
        if len(group) == 1:
            if first.is_sure:
                raise InputError(f"the column {titles[first_column]} has no partner on another axis")
            continue
        axes: dict[str, int] = {}
        for column, found in group:
            if axes.setdefault(found.axis, column) != column:
                raise InputError(f"the column {titles[column]} is repeated")
            units.add(found.unit)
        sensors[first.name] = dict(sorted(axes.items()))
    if len(units) > 1:
        raise InputError(f"its columns have different units: {', '.join(sorted(unit or 'none' for unit in units))}")
    unit = units.pop() if units else None
    is_carstens = any(title.lower().endswith("_phi") and title.lower().startswith("ch") for title in titles)
    return sensors, unit or ("mm" if is_carstens else None)


def is_variant(name: str, names: Collection[str], affix: re.Pattern[str]) -> bool:
    """Whether `name` is one of `names`, all in lower case, with such an `affix` before or after it."""
    for other in names:
        if other == name or other not in name:
            continue
        before, _, after = name.partition(other) if other else (name, "", "")
        # TBa may be a sensor of its own beside TB, but not where there is a TBv too.
        if after in ("a", "d") and f"{other}v" not in names:
            continue
        if not (before and after) and affix.fullmatch((before + after).strip("_ .-")):
            return True
    return False


def time_column(titles: Sequence[str]) -> tuple[int, str] | None:
    """The column of times, and the unit that its title gives: "s", "ms" or ""."""
    matches = [(column, match) for column, match in enumerate(map(TIME.fullmatch, titles)) if match]
    if not matches:
        return None
    # Articulate Assistant can give the time in the annotation too, and a table of ours can have a tag called time.
    column, match = min(matches, key=lambda pair: ("annot" in pair[1].string.lower(), pair[1].string != "time_s"))
    unit = (match["unit"] or ("s" if match["of"] else "")).lower()
    return column, "ms" if unit.startswith("m") else unit[:1]


def frame_column(titles: Sequence[str]) -> int | None:
    """The column that may count the frames."""
    return next((column for column, title in enumerate(titles) if FRAME.fullmatch(title)), None)


def _position_groups(titles: Sequence[str]) -> list[list[tuple[int, Coordinate]]]:
    """For each name, its columns and what their titles say, without velocities, angles and the like."""
    groups: dict[str, list[tuple[int, Coordinate]]] = {}
    for column, found in enumerate(map(coordinate, titles)):
        if found and not NOT_A_LENGTH.search(found.unit):
            groups.setdefault(found.name.casefold(), []).append((column, found))
    paired = {name for name, group in groups.items() if len(group) > 1}
    kept = {name for name, group in groups.items() if not _names_another_measure(group[0][1].name)}
    kept -= {name for name in kept if is_variant(name, paired, DERIVED_AFFIX)}
    if "vel" in groups and len(kept & paired) > 1:  # beside several sensors it is the velum, and no one's velocity
        kept.add("vel")
    # Beside sensors with names, a bare x or x1 is something else.
    nameless = {name for name in kept if BARE.fullmatch(titles[groups[name][0][0]])}
    if (kept & paired) - nameless:
        kept -= nameless
    return [group for name, group in groups.items() if name in kept]


@lru_cache(maxsize=4096)
def _names_another_measure(name: str) -> bool:
    words = re.sub(r"(?<=[a-z])(?=[A-Z])|\W+", "_", name)
    return bool(NOT_A_POSITION.search(words.lower()))
