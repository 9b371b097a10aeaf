"""Writing many changed tracks at once, so that nothing is overwritten and one bad file stops no other."""

import os
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from artnorm_torch.data.corpus import Entry, LazyUtterance, fault_line
from artnorm_torch.data.files.disk import absolute
from artnorm_torch.data.files.output_folders import holding, note_outputs
from artnorm_torch.data.files.text import tidy
from artnorm_torch.data.formats import write_track
from artnorm_torch.data.formats.mview_writer import matlab_name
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


def output_paths(entries: Sequence[Entry], folder: Path, suffix: str, everything: Sequence[Entry] = ()) -> list[Path]:
    """A path for each entry. Whole files keep their names and subfolders; other utterances get SPEAKER/ITEM.

    An MVIEW file gets a name that MATLAB allows a variable, since MVIEW looks its contents up by that name.

    Args:
        everything: the input that `entries` were chosen from, so that no path depends on the choice.
    """
    everything = list(dict.fromkeys([*everything, *entries]))
    files = [entry for entry in everything if isinstance(entry, LazyUtterance) and entry.files and not entry.is_part]
    homes = [entry.home or absolute(entry.files[0]).parent for entry in files]
    paths: dict[Entry, Path] = {}
    if files:
        common = os.path.commonpath(homes)
        paths = {entry: absolute(entry.files[0]).relative_to(common).with_suffix(suffix) for entry in files}
    if suffix == ".mat":
        paths = {entry: path.with_stem(matlab_name(path.stem)) for entry, path in paths.items()}
    repeats: Counter[str] = Counter()
    for entry in everything:
        if entry not in paths:
            stem = matlab_name(entry.item)[:58] if suffix == ".mat" else file_name(entry.item)
            name = f"{file_name(entry.speaker)}/{stem}"
            repeats[name.casefold()] += 1
            count = repeats[name.casefold()]
            mark = "__" if suffix == ".mat" else "~"
            paths[entry] = Path(f"{name}{mark}{count}{suffix}" if count > 1 else f"{name}{suffix}")
    return [folder / paths[entry] for entry in entries]


@contextmanager
def claiming(
    folder: Path,
    outputs: Sequence[tuple[str, Path]],
    inputs: Sequence[Path],
    overwrite: bool,
    models: Sequence[Path] = (),
) -> Iterator[None]:
    """Hold `folder` while `outputs`, which pass `check_outputs`, are written. No later run takes them for inputs.

    Args:
        inputs: the recordings that the run reads.
        models: other files that it reads.
    """
    with holding(folder):
        check_outputs(outputs, [*inputs, *models], overwrite)
        note_outputs(folder, [path for _, path in outputs], inputs)
        yield


def check_outputs(outputs: Sequence[tuple[str, Path]], inputs: Iterable[Path], overwrite: bool) -> None:
    """Refuse, before anything is written, an output that is an input, that two jobs share, or that exists.

    `outputs` pairs the name of what each job reads with the path that it writes.
    """
    protected = set(map(_identity, inputs)) - {None}
    taken: dict[str, str] = {}
    for name, path in outputs:
        if _identity(path) in protected:
            raise InputError(f"{path} is an input, and would be overwritten; choose another output folder")
        place = tidy(os.path.realpath(path)).casefold()  # some disks ignore letter case
        if place in taken:
            raise InputError(f"{taken[place]} and {name} would both be written to {path}; run them apart")
        taken[place] = name
    for _, path in outputs:
        if not overwrite and path.exists():
            raise InputError(f"{path} exists; choose another output folder, or give overwrite=true")


def run_jobs(jobs: Iterable[Job]) -> Iterator[str | None]:
    """Do each job, and yield None, or why it failed."""
    for job in jobs:
        try:
            utterance = job.entry.read()
            if utterance.label_fault and job.output.suffix == FORMATS["mview"]:  # the one format that holds labels
                raise InputError(utterance.label_fault)
            write_track(
                job.output,
                job.change(utterance.track),
                waveform=utterance.waveform,
                sample_rate=utterance.sample_rate,
                labels=utterance.tiers or utterance.labels,
            )
        except (InputError, OSError) as error:
            yield fault_line(job.entry, error)
        else:
            yield None


def file_name(text: str) -> str:
    """`text` without what a file system would take for a folder, or refuse."""
    plain = re.sub(r'[\x00-\x1f<>:"/\\|?*~]|^[. ]|[. ]$', "_", text) or "_"
    return plain.encode()[:LONGEST_NAME].decode(errors="ignore")


def _identity(path: Path) -> tuple[int, int] | None:
    """The same through any link or spelling; None if there is no such file."""
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_dev, status.st_ino
