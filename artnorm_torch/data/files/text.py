"""Text files, and text that people typed."""

import re
import unicodedata
from pathlib import Path

from artnorm_torch.errors import InputError

ENCODINGS = ["utf_8", "utf_16", "cp1252"]  # the likeliest first
FORMULA = re.compile(r"'*[-+=@\t\r]")


def read_text(path: Path) -> str:
    """The text of a file in UTF-8, UTF-16 or Windows-1252, with plain newlines."""
    return decode(path.read_bytes())


def decode(data: bytes) -> str:
    """`data` as text, with plain newlines."""
    import charset_normalizer

    # Without a threshold every encoding that can decode the bytes is returned, however odd phonetic text looks.
    matches = charset_normalizer.from_bytes(data, cp_isolation=ENCODINGS, threshold=float("inf"))
    match = min(matches, key=lambda match: ENCODINGS.index(match.encoding), default=None)
    if match is None or "\0" in str(match):
        raise InputError("not text in UTF-8, UTF-16 or Windows-1252, or it holds null bytes; save it as UTF-8")
    return str(match).replace("\r\n", "\n").replace("\r", "\n")


def tidy(text: str) -> str:
    """`text` trimmed, and with accents composed, so that names that look the same are the same."""
    return unicodedata.normalize("NFC", text.replace("\xa0", " ").replace("\u200b", "").strip())


def plain_name(name: str) -> str:
    """What is left of a name without the differences that are slips of typing.

    >>> plain_name("Bo.") == plain_name("BO")
    True
    """
    return unicodedata.normalize("NFKC", name).casefold().rstrip(".")


def whole_number(text: str) -> int | None:
    """The number, from 0 up, that `text` gives as 23, 0023 or as a spreadsheet may: 23.0 or 2.3E+01. Else None."""
    if not re.fullmatch(r"\d{1,15}([.,]\d+)?([eE]\+\d\d?)?", text):
        return None
    number = float(text.replace(",", "."))
    return int(number) if number.is_integer() else None


def guarded(text: str) -> str:
    """`text` with an apostrophe before it, if a spreadsheet would run it as a formula.

    >>> guarded("=1+1"), unguarded(guarded("'=1")), unguarded("'tis")
    ("'=1+1", "'=1", "'tis")
    """
    return f"'{text}" if FORMULA.match(text) else text


def unguarded(text: str) -> str:
    """`text` without the apostrophe that `guarded` puts before it."""
    return text.removeprefix("'") if FORMULA.match(text) else text
