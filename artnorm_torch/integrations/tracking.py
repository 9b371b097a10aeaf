"""Estimated tracks for a whole folder or manifest of audio: a file for each recording, and perhaps one table."""

import tempfile
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path, PurePosixPath

import torch
from torch import Tensor, nn

from artnorm_torch.data.corpora.audio_lists import Segment, list_segments
from artnorm_torch.data.corpora.outputs import FORMATS, check_outputs
from artnorm_torch.data.corpus import Corpus, LazyUtterance, Utterance
from artnorm_torch.data.files.audio import audio_length
from artnorm_torch.data.files.disk import expanded, prefixed, writing
from artnorm_torch.data.files.output_folders import note_outputs
from artnorm_torch.data.files.tables import write_tables
from artnorm_torch.data.formats import read_track, write_track
from artnorm_torch.data.formats.mview_writer import matlab_name
from artnorm_torch.data.track import Track
from artnorm_torch.errors import check_known
from artnorm_torch.functional.devices import device_of
from artnorm_torch.integrations.feature_folder import FeatureFolder, Output, file_digest
from artnorm_torch.integrations.resumable import Batching, Extraction, fill_folder, model_digest
from artnorm_torch.integrations.table import table_pieces
from artnorm_torch.inversion.tracker import SECTION_FRAMES, MarkerTracker

SPEAKER = "estimate"  # in a table: every recording is tracked in the tracker's one mouth
TABLE_DIGEST = ".table.sha256"  # of the last table that was made from a folder, which may therefore be replaced


def track_audio(
    tracker: MarkerTracker,
    audio: str | Path,
    output: str | Path,
    format: str = "csv",
    table: str | Path | None = None,
    batch_seconds: float = Batching.batch_seconds,
    overwrite: bool = False,
    protected: Iterable[Path] = (),
    channel: int | None = None,
    shard: int = 0,
    shards: int = 1,
) -> Extraction:
    """Write a track under `output` for each segment of `audio` that lacks an up-to-date one.

    The arguments that are not listed here are those of `extract_features`.

    Args:
        format: csv, npz, est or mview.
        table: a .csv, .tsv or .parquet file, in which to put all the tracks with their tract variables.

    Returns:
        What was written, kept and failed.
    """
    check_known("format", [format], FORMATS)
    batching = Batching(batch_seconds, shard, shards)
    segments = [replace(own, name=track_name(own.name, FORMATS[format])) for own in list_segments(audio, channel)]
    protected = [expanded(audio), *protected]
    description = {
        "contents": "estimates from audio, not measurements",
        "markers": tracker.markers,
        "frame_rate": tracker.frontend.frame_rate,
        "expected_r": tracker.expected_r,
        "tracker_sha256": model_digest(tracker),
    }
    folder = FeatureFolder(expanded(output), "tracks", "", description)
    worker = TrackWorker(tracker, None if table is None else expanded(table))
    if worker.table:
        inputs = [*protected, *(segment.audio for segment in segments)]
        check_outputs([("the table", worker.table)], inputs, overwrite or _was_made_from(worker.table, folder))
    return fill_folder(folder, worker, segments, batching, overwrite, protected)


class TrackWorker:
    """Turns segments into track files, whose format their names give, and those into a `table` if one is wanted."""

    def __init__(self, tracker: MarkerTracker, table: Path | None) -> None:
        self.tracker = tracker
        self.table = table
        self.sample_rate = tracker.frontend.sample_rate
        self.frame_rate = tracker.frontend.frame_rate

    def read(self, segment: Segment) -> Tensor | None:
        """The segment's waveform, or None if it is so long that it will be read in sections."""
        with prefixed(str(segment.audio)):
            self.tracker.check_rate(audio_length(segment.audio)[1])
        return segment.read(self.sample_rate) if segment.seconds() * self.frame_rate < SECTION_FRAMES else None

    @torch.no_grad()
    def compute(self, readings: dict[Segment, Tensor | None]) -> list[Output | None]:
        short = {segment: waveform for segment, waveform in readings.items() if waveform is not None}
        positions = {segment: self._long_track(segment) for segment in readings if segment not in short}
        if short:
            batch = nn.utils.rnn.pad_sequence(list(short.values()), batch_first=True).to(device_of(self.tracker))
            rows, counts = self.tracker(batch, torch.tensor([len(waveform) for waveform in short.values()]))
            positions |= {own: row[:count] for own, row, count in zip(short, rows.cpu(), counts.tolist(), strict=True)}
        return [self._file(segment, positions[segment], waveform) for segment, waveform in readings.items()]

    def finish(self, folder: FeatureFolder, segments: Sequence[Segment]) -> None:
        # No later search for tracks takes the index for one, or these estimates for recordings beside their audio.
        note_outputs(folder.path, [folder.index], inputs=[folder.index])
        note_outputs(folder.path, [folder.output(own.name) for own in segments], [own.audio for own in segments])
        names = [own.name for own in segments if own.name in folder.records and folder.output(own.name).exists()]
        if not self.table or not names:
            return
        entries = []
        for name in names:
            item = name.rpartition(".")[0]
            entries.append(LazyUtterance(SPEAKER, item, item, partial(_utterance, item, folder.output(name))))
        write_tables(table_pieces(Corpus(entries)), self.table)
        with writing(folder.path / TABLE_DIGEST) as digest:
            digest.write_text(file_digest(self.table))

    def _long_track(self, segment: Segment) -> Tensor:
        def read(start: float, end: float) -> Tensor:
            return replace(segment, start=segment.start + start, end=segment.start + end).read(self.sample_rate)

        return self.tracker.track_sections(read, segment.seconds()).positions

    def _file(self, segment: Segment, positions: Tensor, waveform: Tensor | None) -> Output | None:
        if not positions.isfinite().all():
            return None
        track = Track(positions, self.tracker.markers, self.frame_rate, segment.start)
        if segment.name.endswith(FORMATS["mview"]):  # it holds its own audio, from which its times count
            track = replace(track, start=0.0)
            waveform = segment.read(self.sample_rate) if waveform is None else waveform
        with tempfile.TemporaryDirectory() as scratch:
            path = Path(scratch, PurePosixPath(segment.name).name)
            write_track(path, track, waveform=waveform, sample_rate=self.sample_rate)
            return Output(path.read_bytes(), len(track))


def track_name(name: str, suffix: str) -> str:
    """MVIEW looks a file's contents up by its name, so that must be one that MATLAB allows a variable."""
    path = PurePosixPath(name)
    return f"{path.with_name(matlab_name(path.name)) if suffix == FORMATS['mview'] else path}{suffix}"


def _was_made_from(table: Path, folder: FeatureFolder) -> bool:
    digest = folder.path / TABLE_DIGEST
    return table.is_file() and digest.is_file() and digest.read_text(errors="replace") == file_digest(table)


def _utterance(item: str, path: Path) -> Utterance:
    return Utterance(SPEAKER, item, read_track(path))
