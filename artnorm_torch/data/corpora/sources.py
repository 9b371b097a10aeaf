"""The files of one recording, and the utterances that are read from them on demand."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import lru_cache, partial
from pathlib import Path
from typing import Any, NamedTuple

from torch import Tensor

from artnorm_torch.data.corpus import Label, LazyUtterance, Utterance
from artnorm_torch.data.files.audio import read_audio
from artnorm_torch.data.files.disk import reading
from artnorm_torch.data.formats import READ_OPTIONS, read_raw, to_track
from artnorm_torch.data.formats.raw import Tiers
from artnorm_torch.data.labels import phones, read_tiers
from artnorm_torch.data.track import CLOCK_TOLERANCE, Track
from artnorm_torch.errors import InputError, check_known


class Contents(NamedTuple):
    """A track with its audio and its tiers of labels."""

    track: Track
    waveform: Tensor | None
    sample_rate: int | None
    tiers: Tiers


@dataclass(frozen=True, eq=False)
class Source:
    """A track's file with `read_track`'s options, and the audio and labels that replace any inside it."""

    track: Path
    options: Mapping[str, Any] = field(default_factory=dict)
    audio: Path | None = None
    labels: Path | None = None

    def __post_init__(self) -> None:
        check_known("reading option", self.options, READ_OPTIONS)

    @property
    def files(self) -> tuple[Path, ...]:
        """Every file that reading it opens, the track first."""
        plate = self.options.get("bite_plate")
        others = (
            self.audio,
            self.labels,
            self.options.get("markers"),
            plate.get("file") if isinstance(plate, Mapping) else plate,
        )
        return self.track, *(Path(other) for other in others if isinstance(other, str | Path))

    def read(self) -> Contents:
        """Open the files."""
        with reading(self.track) as path:
            recording = read_raw(path)
            track = to_track(recording, **self.options)
        waveform, sample_rate = read_audio(self.audio) if self.audio else (recording.waveform, recording.sample_rate)
        return Contents(track, waveform, sample_rate, read_tiers(self.labels) if self.labels else recording.tiers)

    def entry(
        self, speaker: str, item: str, group: str, tags: Mapping[str, str], span: tuple[float, float] | None = None
    ) -> LazyUtterance:
        """An utterance of the whole recording, or of a `span` of it in seconds, which then starts at time zero."""
        read = partial(_read_utterance, self, span, speaker=speaker, item=item, group=group, tags=tags)
        return LazyUtterance(speaker, item, group, read, tags, self.files, span)


def beside(track: Path, options: Mapping[str, Any]) -> Source:
    """A track with the audio and labels of the same name in its folder."""

    def sibling(*suffixes: str) -> Path | None:
        paths = (track.with_suffix(spelling) for suffix in suffixes for spelling in (suffix, suffix.upper()))
        return next((path for path in paths if path.is_file()), None)

    return Source(track, options, sibling(".wav", ".flac"), sibling(".TextGrid", ".textgrid", ".lab"))


def _read_utterance(source: Source, span: tuple[float, float] | None, **facts: Any) -> Utterance:
    if span is None:
        track, waveform, sample_rate, tiers = source.read()
    else:
        with reading(source.track):
            track, waveform, sample_rate, tiers = _cut(_read_once(source), *span)
    return Utterance(
        **facts, track=track, waveform=waveform, sample_rate=sample_rate, labels=phones(tiers), tiers=tiers
    )


_read_once = lru_cache(maxsize=1)(Source.read)  # the words of a recording are read one after another


def _cut(contents: Contents, start: float, end: float) -> Contents:
    track, waveform, sample_rate, tiers = contents
    if waveform is not None and sample_rate:
        first_sample = round(start * sample_rate)
        waveform, start = waveform[first_sample : round(end * sample_rate)].clone(), first_sample / sample_rate
    first, stop = (max(0, math.ceil((time - track.start) * track.rate - CLOCK_TOLERANCE)) for time in (start, end))
    if not len(positions := track.positions[first:stop].clone()):
        raise InputError(f"the track has no frame from {start:g} to {end:g} s")
    inside = {
        name: [
            Label(max(label.start, start) - start, min(label.end, end) - start, label.text)
            for label in labels
            if start <= (label.start + label.end) / 2 < end
        ]
        for name, labels in tiers.items()
    }
    track = replace(track, positions=positions, start=track.start + first / track.rate - start)
    return Contents(track, waveform, sample_rate, inside)
