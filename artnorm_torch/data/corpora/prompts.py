"""Prompt lists, which say what was spoken in each of a lab's numbered sweeps."""

from pathlib import Path

from artnorm_torch.data.files.disk import reading
from artnorm_torch.data.files.records import read_records
from artnorm_torch.data.files.text import read_text, tidy
from artnorm_torch.errors import InputError

ALIASES = dict.fromkeys(("file", "trial", "number", "track"), "sweep") | dict.fromkeys(
    ("item", "text", "sentence", "stimulus"), "prompt"
)
Prompts = dict[tuple[str | None, str], dict[str, str]]


def read_prompts(path: Path) -> Prompts:
    """A table with the columns `sweep`, `prompt` and perhaps `speaker`; or a .txt file with sweep n on line n."""
    with reading(path):
        if path.suffix.lower() == ".txt":
            lines = [tidy(line) for line in read_text(path).rstrip().split("\n")]
            if "" in lines:
                raise InputError(f"line {lines.index('') + 1} is blank, but line n must be the prompt of sweep n")
            if all("\t" in line for line in lines):
                raise InputError("it is a table, not a prompt a line: name it .tsv, with the header sweep, prompt")
            return {(None, str(number)): {"prompt": line} for number, line in enumerate(lines, 1)}
        prompts: Prompts = {}
        for number, row in read_records(path, ["sweep", "prompt"], ALIASES).items():
            key = row.pop("speaker", "").casefold() or None, _sweep(Path(row.pop("sweep")).stem)
            if key in prompts:
                raise InputError(f"line {number} lists sweep {key[1]} again")
            prompts[key] = row
        return prompts


def prompt_of(prompts: Prompts, speaker: str, stem: str) -> dict[str, str] | None:
    """A file's row, by its name or the number that ends it. Bite plates and palate traces have none."""
    sweeps = _sweep(stem), _sweep(stem[len(stem.rstrip("0123456789")) :])
    keys = ((owner, sweep) for sweep in sweeps for owner in (speaker.casefold(), None))
    return next((prompts[key] for key in keys if key in prompts), None)


def _sweep(name: str) -> str:
    """Spreadsheets turn 0023 into 23."""
    return str(int(name)) if name.isdecimal() else tidy(name).casefold()
