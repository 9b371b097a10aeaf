"""NDI Wave tables (.tsv), in both of their dialects."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from artnorm_torch.data.files.cells import read_cells
from artnorm_torch.data.files.delimited import Sheet
from artnorm_torch.data.formats.raw import RawTrack, evenly_spaced
from artnorm_torch.errors import InputError

TIME = re.compile(r"#?\s*((audio)?time\s*\[s\]|wav time)", re.IGNORECASE)
POSITION = re.compile(r"([xyz])\s*\[mm\]|t([xyz])\b.*", re.IGNORECASE)
SENSOR = re.compile(r"sensor (\d{1,3}) ", re.IGNORECASE)
HEAD_REFERENCE = "REF"
BAD_VALUE = 1e20  # NDI's tools mark a bad value with -3.7e28


@dataclass
class Slot:
    """One sensor's number, and the columns of its position and of its state, if it has one."""

    number: int
    state: int | None
    position: list[int]


def is_ndi_header(titles: list[str]) -> bool:
    """Whether the columns are a time, and then sensors with a quaternion each."""
    return bool(titles and TIME.fullmatch(titles[0]) and any(title.lower().startswith("q0") for title in titles))


def read_ndi(path: Path, sheet: Sheet) -> RawTrack:
    """A sample whose State is not OK is missing."""
    slots = _slots(sheet.titles)
    positions = [column for slot in slots for column in slot.position]
    states = {index: slot.state for index, slot in enumerate(slots) if slot.state is not None}
    first_turn = next(column for column, title in enumerate(sheet.titles) if title.lower().startswith("q0"))
    turns = [column for column in range(first_turn + 1, first_turn + 4) if sheet.titles[column:]]
    # A 6-D reference takes two of the machine's ports, so that the next sensor's number is 3.
    skips_a_port = len(slots) > 1 and slots[1].number == slots[0].number + 2
    numbers, texts = read_cells(sheet, [0, *positions, *([] if skips_a_port else turns)], list(states.values()))

    values = numbers[:, 1:]
    values[np.abs(values) > BAD_VALUE] = np.nan
    for index, state in zip(states, texts, strict=True):
        is_ok = np.array([text.upper() == "OK" for text in state.categories])
        values[~is_ok[state.codes], 3 * index : 3 * index + 3] = np.nan
    # Only a 6-D sensor can be the reference. A 5-D one turns about its x and y, but its Qz is always 0.
    has_turned = (np.abs(values[:, len(positions) :]) > 0).any(0)
    is_6d = skips_a_port or has_turned[2:].any()
    is_5d = not is_6d and has_turned.any()

    names = [f"ch{slot.number}" for slot in slots]
    return RawTrack(
        values[:, : len(positions)],
        evenly_spaced(names if is_5d else [HEAD_REFERENCE, *names[1:]], 3),
        times=numbers[:, 0],
        unit="mm",
        # Raw and bite-plate corrected files have the same header: only the name tells them apart.
        axes=("x", "y") if path.stem.upper().endswith("_BPC") else None,
        head_reference=None if is_5d else HEAD_REFERENCE,
        in_machine_frame=HEAD_REFERENCE if is_6d else None,
    )


def _slots(titles: Sequence[str]) -> list[Slot]:
    """Column names repeat, so sensors go by their order, or by the number in the `Sensor 3 Id` before them."""
    slots: list[Slot] = []
    axes = ""
    number = 1
    state = None
    for column, title in enumerate(titles):
        numbered = SENSOR.match(title)
        position = POSITION.fullmatch(title)
        if numbered:
            number = int(numbered[1])
        elif title.lower().startswith("state"):
            state = column
        elif position:
            axes += (position[1] or position[2]).lower()
            if axes[-1] == "x" or not slots:
                slots.append(Slot(number, state, []))
                number += 1
                state = None
            slots[-1].position.append(column)
    if not axes or axes != "xyz" * len(slots):
        raise InputError("an NDI Wave table has X, Y and Z for each sensor, but this does not")
    return slots
