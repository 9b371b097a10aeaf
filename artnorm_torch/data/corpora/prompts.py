"""Prompt lists, which say what was spoken in each of a lab's numbered sweeps."""

import re
from pathlib import Path

from artnorm_torch.data.files.delimited import MISSING
from artnorm_torch.data.files.disk import naming
from artnorm_torch.data.files.records import Record, read_records
from artnorm_torch.data.files.text import read_text, tidy, whole_number
from artnorm_torch.errors import InputError

Prompts = dict[tuple[str | None, str], Record]  # by the speaker in lower case, if one is named, and the sweep


def read_prompts(path: Path) -> Prompts:
    """A table with the columns `sweep`, `prompt` and perhaps `speaker`; or a .txt file with sweep n on line n."""
    with naming(path):
        if path.suffix.lower() == ".txt":
            return _read_lines(path)
        prompts: Prompts = {}
        for number, row in read_records(path, ["sweep", "prompt"], ["speaker", "sex", "group"], main="sweep").items():
            speaker = row.pop("speaker", "").casefold() or None
            if row["sweep"].lower() in MISSING or row["sweep"].startswith("#"):  # such as a spreadsheet's #REF!
                raise InputError(f"line {number} has no sweep, but {row['sweep']!r}")
            sweep = _sweep(row.pop("sweep"))
            if (speaker, sweep) in prompts:
                raise InputError(f"line {number} lists sweep {sweep} again")
            prompts[speaker, sweep] = row
        return prompts


def prompt_of(prompts: Prompts, speaker: str, stem: str) -> Record | None:
    """A file's row, by its name or the number that ends it. Bite plates and palate traces have none."""
    number = stem[len(stem.rstrip("0123456789")) :]
    keys = ((owner, _sweep(name)) for name in (stem, number) for owner in (speaker.casefold(), None))
    return next((prompts[key] for key in keys if key in prompts), None)


def _read_lines(path: Path) -> Prompts:
    lines = [tidy(line) for line in read_text(path).rstrip().split("\n")]
    if "" in lines:
        raise InputError(f"line {lines.index('') + 1} is blank, but line n must be the prompt of sweep n")
    if lines[0].startswith("```") or lines[0].casefold() in ("prompt", "prompts", "item", "sentence", "stimulus"):
        raise InputError(f"it begins with the heading {lines[0]!r}, but line n must be the prompt of sweep n")
    if all("\t" in line for line in lines) or all(re.match(r"\d+[,;]\S", line) for line in lines[1:] or lines):
        raise InputError("it is a table, not a prompt a line: name it .csv, with the header sweep, prompt")
    return {(None, str(number)): {"prompt": line} for number, line in enumerate(lines, 1)}


def _sweep(name: str) -> str:
    """A sweep's name without its folder and suffix. Spreadsheets turn 0023 into 23, or 23.0."""
    name = re.sub(r"^.*[/\\]|\.[A-Za-z]\w{1,3}$", "", tidy(name))
    number = whole_number(name)
    return name.casefold() if number is None else str(number)
