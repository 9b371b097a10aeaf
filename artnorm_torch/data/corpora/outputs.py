"""Writing many changed tracks at once, so that nothing is overwritten and one bad file stops no other."""

import os
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from artnorm_torch.data.corpus import Entry, LazyUtterance, fault_line
from artnorm_torch.data.files.disk import absolute
from artnorm_torch.data.files.text import tidy
from artnorm_torch.data.formats import write_track
from artnorm_torch.data.track import Track
from artnorm_torch.errors import InputError

FORMATS = {"csv": ".csv", "npz": ".npz", "est": ".ema", "mview": ".mat"}
LONGEST_NAME = 180  # bytes; file systems allow 255


@dataclass(frozen=True)
class Job:
    """An utterance, what to make of its track, and where to write that."""

    entry: Entry
    change: Callable[[Track], Track]
    output: Path


def output_paths(entries: Sequence[Entry], folder: Path, suffix: str) -> list[Path]:
    """A path for each entry. Whole files keep their names and subfolders; other utterances get SPEAKER/ITEM."""
    whole = {
        entry: absolute(entry.files[0])
        for entry in entries
        if isinstance(entry, LazyUtterance) and entry.files and not entry.span
    }
    common = os.path.commonpath([path.parent for path in whole.values()]) if whole else ""
    repeats: Counter[str] = Counter()
    paths = []
    for entry in entries:
        if entry in whole:
            paths.append(folder / whole[entry].relative_to(common).with_suffix(suffix))
            continue
        name = f"{file_name(entry.speaker)}/{file_name(entry.item)}"
        repeats[name.casefold()] += 1
        count = repeats[name.casefold()]
        paths.append(folder / f"{name}{f'~{count}' if count > 1 else ''}{suffix}")
    return paths


def check_outputs(outputs: Sequence[tuple[str, Path]], inputs: Iterable[Path], overwrite: bool) -> None:
    """Refuse, before anything is written, an output that is an input, that two jobs share, or that exists.

    `outputs` pairs the name of what each job reads with the path that it writes.
    """
    protected = {_identity(path) for path in inputs if path.exists()}
    taken: dict[str, str] = {}
    for name, path in outputs:
        if path.exists() and _identity(path) in protected:
            raise InputError(f"{path} is an input, and would be overwritten; choose another output folder")
        if (key := tidy(str(path.resolve())).casefold()) in taken:  # some disks ignore letter case
            raise InputError(f"{taken[key]} and {name} would both be written to {path}; run them apart")
        taken[key] = name
    if not overwrite and (existing := [path for _, path in outputs if path.exists()]):
        raise InputError(f"{existing[0]} exists; choose another output folder, or give overwrite=true")


def run_jobs(jobs: Iterable[Job]) -> Iterator[str | None]:
    """Do each job, and yield None, or why it failed."""
    for job in jobs:
        try:
            utterance = job.entry.read()
            track, labels = job.change(utterance.track), utterance.tiers or utterance.labels
            write_track(
                job.output, track, waveform=utterance.waveform, sample_rate=utterance.sample_rate, labels=labels
            )
        except (InputError, OSError) as error:
            yield fault_line(job.entry, error)
        else:
            yield None


def _identity(path: Path) -> tuple[int, int]:
    """The same through any link or spelling."""
    status = path.stat()
    return status.st_dev, status.st_ino


def file_name(text: str) -> str:
    """`text` without what a file system would take for a folder, or refuse."""
    plain = re.sub(r'[\x00-\x1f<>:"/\\|?*~]|^[. ]|[. ]$', "_", text) or "_"
    return plain.encode()[:LONGEST_NAME].decode(errors="ignore")
