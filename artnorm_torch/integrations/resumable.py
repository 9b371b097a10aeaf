"""Running a model over a folder or manifest of audio, in batches and in shards, so that a run can stop and go on."""

import hashlib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple, Protocol

from torch import nn

from artnorm_torch.data.corpora.audio_lists import Segment
from artnorm_torch.data.corpora.outputs import check_outputs
from artnorm_torch.data.files.disk import writing
from artnorm_torch.data.files.output_folders import holding
from artnorm_torch.errors import InputError
from artnorm_torch.functional.padding import batches
from artnorm_torch.functional.progress import progress
from artnorm_torch.integrations.feature_folder import REMEDY, FeatureFolder, Output, file_digest
from artnorm_torch.storage import fingerprint


class Worker(Protocol):
    """What turns segments into files."""

    def read(self, segment: Segment) -> Any:
        """What `compute` needs of a segment. An `InputError` here fails that segment alone."""

    def compute(self, readings: dict[Segment, Any]) -> list[Output | None]:
        """Each segment's file, or None where its numbers are not finite."""

    def finish(self, folder: FeatureFolder, segments: Sequence[Segment]) -> None:
        """Called while the folder is held, once every shard has ended."""


@dataclass(frozen=True)
class Batching:
    """How a run takes its audio.

    Attributes:
        batch_seconds: how much audio, padding included, runs at once. A longer segment runs alone.
        shard: which of the `shards` this run does, counted from 0. All of them may write to one folder at once.
    """

    batch_seconds: float = 60.0
    shard: int = 0
    shards: int = 1

    def __post_init__(self) -> None:
        if type(self.batch_seconds) not in (int, float) or not self.batch_seconds > 0:
            raise InputError(f"batch_seconds must be a positive number, not {self.batch_seconds!r}")
        if not 0 <= self.shard < self.shards:
            raise InputError(f"shard is counted from 0 and must be below shards={self.shards}, so not {self.shard}")


@dataclass
class Extraction:
    """How many files a run wrote, how many it found up to date, and a line for each that failed.

    Attributes:
        waiting: how many other shards have yet to end. The last one writes the index.
    """

    written: int = 0
    kept: int = 0
    faults: list[str] = field(default_factory=list)
    waiting: int = 0

    @contextmanager
    def trying(self) -> Iterator[None]:
        try:
            yield
        except (InputError, OSError) as error:
            self.faults.append(str(error))


class Task(NamedTuple):
    segment: Segment
    audio_digest: str
    seconds: float


def model_digest(model: nn.Module) -> str:
    """A digest of `model`. It covers a pretrained model's weights, which a saved file leaves out."""
    tensors = model.state_dict() | dict(model.named_parameters())
    return fingerprint(model, (tensors[name] for name in sorted(tensors)))


def fill_folder(
    folder: FeatureFolder,
    worker: Worker,
    segments: Sequence[Segment],
    batching: Batching,
    overwrite: bool,
    protected: Iterable[Path],
) -> Extraction:
    """Write a file for each of this shard's `segments` that lacks an up-to-date one. Bad audio stops no other.

    Args:
        overwrite: replace files that were made from other audio or by other programs, and delete another model's.
        protected: files that, like the audio, are never replaced.
    """
    _check_outputs(segments, folder, protected)
    result = Extraction()
    marks = [folder.path / f".shard-{shard}-of-{batching.shards}" for shard in range(batching.shards)]
    with holding(folder.path) if batching.shards == 1 else nullcontext():
        folder.claim(overwrite)
        tasks = _plan(segments[batching.shard :: batching.shards], folder, overwrite, result)
        if tasks:
            with folder.held():  # so that a run that was stopped cannot pass for whole
                folder.index.unlink(missing_ok=True)
                marks[batching.shard].unlink(missing_ok=True)

        tasks.sort(key=lambda task: -task.seconds)  # a run with too little memory then fails at once
        total = sum(task.seconds for task in tasks)
        with progress(desc=f"Writing {folder.kind}", total=total, unit="s", unit_scale=True) as bar:
            for batch in batches(tasks, lambda task: task.seconds, batching.batch_seconds):
                _run(batch, worker, folder, result)
                bar.update(sum(task.seconds for task in batch))

        with folder.held():
            if batching.shards > 1:
                result.waiting = _mark_ended(marks, batching.shard, folder.description + repr(segments))
            if not result.waiting:
                folder.write_index()
                worker.finish(folder, segments)
    return result


def _check_outputs(segments: Sequence[Segment], folder: FeatureFolder, protected: Iterable[Path]) -> None:
    """No output may be an input, or be shared by two segments. `_plan` deals with files that exist."""
    outputs = [(f"{s.audio} from {s.start:g} s" if s.end else str(s.audio), folder.output(s.name)) for s in segments]
    outputs += [(f"the folder's {path.name}", path) for path in (folder.description_file, folder.index)]
    check_outputs(outputs, {*protected, *(segment.audio for segment in segments)}, overwrite=True)


def _plan(segments: Sequence[Segment], folder: FeatureFolder, overwrite: bool, result: Extraction) -> list[Task]:
    """What is left to do. A file in the way refuses the whole run, before any is replaced."""
    digest_of = cache(file_digest)
    digests = {}
    for segment in progress(segments, desc="Checking", unit="file"):
        with result.trying():
            digests[segment] = digest_of(segment.audio)
    for segment, digest in digests.items():
        record = folder.records.get(segment.name)
        output = folder.output(segment.name)
        is_own = record and (record.audio == str(segment.audio) or record.audio_digest == digest)
        if not is_own and not overwrite and output.exists():
            cause = f"was made from {record.audio}, not {segment.audio}" if record else "exists"
            raise InputError(f"{output} {cause}; {REMEDY}")

    tasks = []
    moved = []
    stale = []
    for segment, digest in digests.items():
        record = folder.records.get(segment.name)
        if record and folder.holds(segment, digest):
            result.kept += 1
            if record.audio != str(segment.audio):
                moved.append(record._replace(audio=str(segment.audio)))
            continue
        if record:  # whether or not its audio can be read now
            stale.append(folder.output(segment.name))
        with result.trying():
            tasks.append(Task(segment, digest, segment.seconds()))
    with folder.held():
        for record in moved:
            folder.note(record)
        for output in stale:
            output.unlink(missing_ok=True)
    return tasks


def _run(batch: Sequence[Task], worker: Worker, folder: FeatureFolder, result: Extraction) -> None:
    readings = {}
    for task in batch:
        with result.trying():
            readings[task.segment] = worker.read(task.segment)
    outputs: list[Output | None] = []
    with result.trying():  # a long segment is read while it is computed
        outputs = worker.compute(readings) if readings else []
    read = [task for task in batch if task.segment in readings]
    with folder.held():
        for task, output in zip(read, outputs, strict=False):
            if output is None:
                result.faults.append(f"{task.segment.audio}: its samples are so large that its {folder.kind} overflow")
            else:
                folder.write(task.segment, task.audio_digest, output)
                result.written += 1


def _mark_ended(marks: Sequence[Path], shard: int, job: str) -> int:
    """Note in its file of `marks` that `shard` has ended this `job`. Returns how many shards have not."""
    digest = hashlib.sha256(job.encode(errors="backslashreplace")).hexdigest()
    with writing(marks[shard]) as partial:
        partial.write_text(digest)
    return sum(not mark.is_file() or mark.read_text(errors="replace") != digest for mark in marks)
