"""Features for a whole folder or manifest of audio, written so that a run can stop and go on."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import torch
from tqdm import tqdm

from artnorm_torch.data.corpora.audio_lists import Segment, list_segments
from artnorm_torch.data.corpora.outputs import check_outputs
from artnorm_torch.data.files.disk import expanded
from artnorm_torch.errors import InputError
from artnorm_torch.functional.padding import batches
from artnorm_torch.integrations.feature_folder import DESCRIPTION, INDEX, FeatureFolder, file_digest
from artnorm_torch.integrations.features import AsrFeatures
from artnorm_torch.storage import fingerprint


@dataclass
class Extraction:
    """How many files a run wrote, how many it found up to date, and a line for each that failed."""

    written: int = 0
    kept: int = 0
    faults: list[str] = field(default_factory=list)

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


def extract_features(
    features: AsrFeatures,
    audio: str | Path,
    output: str | Path,
    batch_seconds: float = 60.0,
    overwrite: bool = False,
    protected: Iterable[Path] = (),
) -> Extraction:
    """Write a float32 array (T, dims) under `output` for each segment of `audio` that lacks an up-to-date one.

    Args:
        audio: a folder, an audio file or a manifest; see `list_segments`. Bad audio is reported and stops no other.
        batch_seconds: how much audio, padding included, runs at once. A longer file runs alone.
        overwrite: replace files that were made from other audio or by other programs, and delete another model's.
        protected: files that, like the audio and the manifest, are never replaced.
    """
    if type(batch_seconds) not in (int, float) or not batch_seconds > 0:
        raise InputError(f"batch_seconds must be a positive number, not {batch_seconds!r}")
    segments, folder, result = list_segments(audio), FeatureFolder(expanded(output)), Extraction()
    _check_outputs(segments, folder, [expanded(audio), *protected])
    with folder.opened(_description(features), overwrite):
        tasks = _plan(segments, folder, overwrite, result)
        if tasks:
            (folder.path / INDEX).unlink(missing_ok=True)  # so that a run that was stopped cannot pass for whole
        with _progress(desc="Extracting", total=sum(task.seconds for task in tasks), unit="s", unit_scale=True) as bar:
            # The longest come first, so that a run with too little memory fails at once.
            for batch in batches(
                sorted(tasks, key=lambda task: -task.seconds), lambda task: task.seconds, batch_seconds
            ):
                _run(batch, features, folder, result)
                bar.update(sum(task.seconds for task in batch))
        folder.write_index()
    return result


def _check_outputs(segments: Sequence[Segment], folder: FeatureFolder, protected: Sequence[Path]) -> None:
    """No output may be an input, or be shared by two. Which existing files may go is the ledger's to say."""
    outputs = [(f"{s.audio} from {s.start:g} s" if s.end else str(s.audio), folder.output(s.name)) for s in segments]
    outputs += [(f"the folder's {name}", folder.path / name) for name in (DESCRIPTION, INDEX)]
    check_outputs(outputs, {*protected, *(segment.audio for segment in segments)}, overwrite=True)


def _description(features: AsrFeatures) -> dict[str, Any]:
    """What the numbers depend on. The digest covers a pretrained model's weights, which a saved file leaves out."""
    frontend = features.frontend
    tensors = frontend.state_dict() | dict(frontend.named_parameters())
    digest = fingerprint(frontend, (tensors[name] for name in sorted(tensors)))
    names = ("dims", "filterbanks", "frame_rate", "sample_rate", "normalize")
    return {name: getattr(features, name) for name in names} | {"frontend_sha256": digest}


def _plan(segments: Sequence[Segment], folder: FeatureFolder, overwrite: bool, result: Extraction) -> list[Task]:
    """What is left to do. A file in the way refuses the whole run, before any is replaced."""
    digest_of, digests, tasks = cache(file_digest), {}, []
    for segment in _progress(segments, desc="Checking", unit="file"):
        with result.trying():
            digests[segment] = digest_of(segment.audio)
    for segment, digest in digests.items():
        record, output = folder.records.get(segment.name), folder.output(segment.name)
        is_own = record and (record.audio == str(segment.audio) or record.audio_digest == digest)
        if not is_own and not overwrite and output.exists():
            cause = f"was made from {record.audio}, not {segment.audio}" if record else "exists"
            raise InputError(f"{output} {cause}; choose another output folder, or give overwrite=true")
    for segment, digest in digests.items():
        if folder.holds(segment, digest):
            result.kept += 1
            if (record := folder.records[segment.name]).audio != str(segment.audio):
                folder.note(record._replace(audio=str(segment.audio)))
            continue
        if segment.name in folder.records:  # stale, whether or not its audio can be read now
            folder.output(segment.name).unlink(missing_ok=True)
        with result.trying():
            tasks.append(Task(segment, digest, segment.seconds()))
    return tasks


def _run(batch: Sequence[Task], features: AsrFeatures, folder: FeatureFolder, result: Extraction) -> None:
    waveforms = {}
    for task in batch:
        with result.trying():
            waveforms[task] = task.segment.read(features.sample_rate)
    for task, frames in zip(waveforms, features.extract([*waveforms.values()]) if waveforms else [], strict=True):
        if torch.isfinite(frames).all():
            folder.write(task.segment, task.audio_digest, frames.numpy())
            result.written += 1
        else:
            result.faults.append(f"{task.segment.audio}: its samples are so large that its features overflow")


def _progress(items: Iterable[Any] | None = None, **options: Any) -> tqdm:
    return tqdm(items, disable=None, leave=False, **options)
