"""Praat's TextGrid text files, long and short.

As Praat defines them, both are one sequence of strings and numbers, and all else is comment. praatio is not used: it
drops a time's minus sign, fails on an exponent, and takes a file that was cut short for a whole one.
"""

import codecs
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from artnorm_torch.data.corpus import Label
from artnorm_torch.data.files.text import decode, tidy
from artnorm_torch.data.formats.raw import Tiers
from artnorm_torch.errors import InputError

TOKEN = re.compile(r'"(?P<string>(?:[^"]|"")*)"|\[.*?\]|!.*|(?P<number>-?\.?\d[-+.\deE]*)')


def read_textgrid(path: Path) -> Tiers:
    """The interval tiers, without their blank intervals."""
    data = path.read_bytes()
    if data.startswith(b"ooBinaryFile") or b"Praat chronological" in data[:100].replace(b"\0", b""):
        raise InputError("it is in Praat's binary or chronological format; save it as a text file")
    # Praat writes UTF-16 once a label is not ASCII.
    text = data.decode("utf-16") if data.startswith((codecs.BOM_UTF16_BE, codecs.BOM_UTF16_LE)) else decode(data)
    tokens = (match for match in TOKEN.finditer(text) if match.lastgroup)

    def take(*kinds: str) -> Iterator[Any]:
        for kind in kinds:
            if (match := next(tokens, None)) is None:
                raise InputError("it is cut short, or not a TextGrid")
            if match.lastgroup != kind:
                line = text.count("\n", 0, match.start()) + 1
                raise InputError(f"it is damaged, or not a TextGrid: line {line} should have a {kind}")
            yield float(match[kind]) if kind == "number" else tidy(match[kind].replace('""', '"'))

    *_, count = take("string", "string", "number", "number", "number")
    tiers: dict[str, list[Label]] = {}
    for _tier in range(int(count)):
        kind, name, _start, _end, size = take("string", "string", "number", "number", "number")
        is_timed = kind == "IntervalTier"
        rows = [tuple(take(*["number"] * (1 + is_timed), "string")) for _row in range(int(size))]
        if is_timed:
            repeats = (f"{name}_{number}" if number > 1 else name for number in range(1, len(tiers) + 2))
            tiers[next(own for own in repeats if own not in tiers)] = [Label(*row) for row in rows if row[2]]
    if next(tokens, None):
        raise InputError("it is damaged: it has more tiers or intervals than it claims")
    return tiers
