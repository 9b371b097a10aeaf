"""Text files, and names that people typed."""

import re
import unicodedata
from pathlib import Path

from artnorm_torch.errors import InputError

FORMULA = re.compile(r"'*[-+=@\t\r]")


def read_text(path: Path) -> str:
    """The text of a UTF-8 file, with plain newlines."""
    return decode(path.read_bytes())


def decode(data: bytes) -> str:
    """UTF-8 `data` as text, with plain newlines."""
    try:
        text = data.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise InputError("not UTF-8 text; save it with the UTF-8 encoding (for a table, CSV UTF-8)") from error
    if "\0" in text:
        raise InputError("not UTF-8 text: it holds null bytes")
    return text.replace("\r\n", "\n").replace("\r", "\n")


def tidy(text: str) -> str:
    """`text` trimmed, and with accents composed, so that names that look the same are the same."""
    return unicodedata.normalize("NFC", text.replace("\xa0", " ").replace("\u200b", "").strip())


def guarded(text: str) -> str:
    """`text` with an apostrophe before it, if a spreadsheet would run it as a formula.

    >>> guarded("=1+1"), unguarded(guarded("'=1")), unguarded("'tis")
    ("'=1+1", "'=1", "'tis")
    """
    return f"'{text}" if FORMULA.match(text) else text


def unguarded(text: str) -> str:
    """`text` without the apostrophe that `guarded` puts before it."""
    return text.removeprefix("'") if FORMULA.match(text) else text
