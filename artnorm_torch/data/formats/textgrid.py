"""Praat's TextGrid text files, long and short.

As Praat defines them, both are one sequence of strings and numbers, and all else is comment. praatio is not used: it
drops a time's minus sign, fails on an exponent, and takes a file that was cut short for a whole one.
"""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from artnorm_torch.data.corpus import Label
from artnorm_torch.data.files.text import read_text, tidy
from artnorm_torch.data.formats.raw import Tiers
from artnorm_torch.errors import InputError

TOKEN = re.compile(r'"(?P<string>(?:[^"]|"")*)"|\[.*?\]|!.*|(?P<number>-?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d{1,2})?)')


def read_textgrid(path: Path) -> Tiers:
    """The interval tiers, without their blank intervals."""
    with path.open("rb") as file:
        opening = file.read(100).replace(b"\0", b"")
    if opening.startswith(b"ooBinaryFile") or b"Praat chronological" in opening:
        raise InputError("it is in Praat's binary or chronological format; save it as a text file")
    text = read_text(path)
    tokens = (match for match in TOKEN.finditer(text) if match.lastgroup)

    def take(*kinds: str) -> Iterator[Any]:
        for kind in kinds:
            match = next(tokens, None)
            if match is None:
                raise InputError("it is cut short, or not a TextGrid")
            if match.lastgroup != kind:
                line = text.count("\n", 0, match.start()) + 1
                raise InputError(f"it is damaged, or not a TextGrid: line {line} should have a {kind}")
            yield float(match[kind]) if kind == "number" else tidy(match[kind].replace('""', '"'))

    *_, count = take("string", "string", "number", "number", "number")
    tiers: dict[str, list[Label]] = {}
    for _tier in range(int(count)):
        kind, name, _start, _end, size = take("string", "string", "number", "number", "number")
        fields = ("number", "number", "string") if kind == "IntervalTier" else ("number", "string")
        rows = [tuple(take(*fields)) for _row in range(int(size))]
        if kind == "IntervalTier":
            tiers[_free_name(name, tiers)] = [Label(start, end, text) for start, end, text in rows if text]
    if next(tokens, None):
        raise InputError("it is damaged: it has more tiers or intervals than it claims")
    return tiers


def _free_name(name: str, tiers: Tiers) -> str:
    """`name` or, as Praat lets tiers share one, `name_2`, `name_3`, …"""
    numbered = (f"{name}_{number}" for number in range(2, len(tiers) + 2))
    return next(own for own in (name, *numbered) if own not in tiers)
