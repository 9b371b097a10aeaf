"""The files of one recording, and the utterances that are read from them on demand."""

import math
import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import lru_cache, partial
from pathlib import Path
from typing import Any, NamedTuple, NoReturn

from torch import Tensor

from artnorm_torch.data.corpus import Label, LazyUtterance, Utterance
from artnorm_torch.data.files.audio import one_channel, read_audio
from artnorm_torch.data.files.disk import absolute, naming, prefixed, why_unreadable
from artnorm_torch.data.formats import read_raw, to_track, unstated
from artnorm_torch.data.formats.raw import RawTrack, Tiers
from artnorm_torch.data.keys import Spelling, current_spelling, section, spelled
from artnorm_torch.data.labels import phones, read_tiers
from artnorm_torch.data.track import CLOCK_TOLERANCE, Track
from artnorm_torch.errors import InputError

Span = tuple[float, float]
LABELS_OVERRUN = 10  # labels that last this many times as long as their recording are not in seconds


class Contents(NamedTuple):
    """A track with its audio and its tiers of labels or, in their place, why its label file cannot be read."""

    track: Track
    waveform: Tensor | None
    sample_rate: int | None
    tiers: Tiers
    label_fault: str | None = None


@dataclass(frozen=True, eq=False)
class Source:
    """A track's file, how to read it, and the audio and labels that replace any inside it.

    Attributes:
        options: `read_track`'s, given for this file or its speaker.
        defaults: those given for the whole corpus, which give way to what the file states.
        channel: the audio's, counted from 1.
        audio_offset: the seconds to add to the track's times, to put them on the audio's clock.
        recording: the track, if it has been read already as a part of its file.
        spelling: how messages spell keys where the corpus was opened.
    """

    track: Path
    options: Mapping[str, Any] = field(default_factory=dict)
    audio: Path | None = None
    labels: Path | None = None
    defaults: Mapping[str, Any] = field(default_factory=dict)
    channel: int | None = None
    audio_offset: float | None = None
    recording: RawTrack | None = None
    spelling: Spelling = field(default_factory=current_spelling)

    @property
    def files(self) -> tuple[Path, ...]:
        """Every file that reading it opens, the track first."""
        options = {**self.defaults, **self.options}
        plate = options.get("bite_plate")
        plate_file = plate.get("file") if isinstance(plate, Mapping) else plate
        others = (self.audio, self.labels, options.get("markers"), plate_file)
        return self.track, *(Path(other) for other in others if isinstance(other, str | Path))

    def read(self) -> Contents:
        """Open the files. A label file that cannot be read stops nothing here."""
        with spelled(self.spelling):
            with section("read"), prefixed(str(self.track)):
                recording = self.recording or self._read_raw()
                track = to_track(recording, **{**unstated(recording, self.defaults), **self.options})
            if self.audio_offset:
                track = replace(track, start=track.start + self.audio_offset)
            contents = Contents(track, *self._read_audio(recording), recording.tiers)
        if self.labels is None:
            return contents
        try:
            return contents._replace(tiers=_read_labels(self.labels, contents))
        except (InputError, OSError) as error:
            return contents._replace(tiers={}, label_fault=str(error))

    def entry(
        self,
        speaker: str,
        item: str,
        group: str,
        tags: Mapping[str, str],
        span: Span | None = None,
        home: Path | None = None,
    ) -> LazyUtterance:
        """An utterance of the whole recording, or of a `span` of it in seconds, which then starts at time zero."""
        read = partial(_read_utterance, self, span, speaker=speaker, item=item, group=group, tags=tags)
        is_part = span is not None or self.recording is not None
        return LazyUtterance(speaker, item, group, read, tags, self.files, is_part, home)

    def _read_raw(self) -> RawTrack:
        with naming(self.track) as path:
            return read_raw(path)

    def _read_audio(self, recording: RawTrack) -> tuple[Tensor | None, int | None]:
        if self.audio:
            return read_audio(self.audio, channel=self.channel)
        if recording.audio is None or not recording.sample_rate:
            return None, None
        with prefixed(str(self.track)):
            return one_channel(recording.audio, recording.sample_rate, self.channel), recording.sample_rate


def beside(track: Path, *suffixes: str) -> Path | None:
    """The file of the same name in a track's folder that has the first of `suffixes`."""
    paths = (track.with_suffix(spelling) for suffix in suffixes for spelling in (suffix, suffix.upper()))
    return next(filter(os.path.lexists, paths), None)


def common_folder(files: Iterable[Path]) -> Path:
    """The deepest folder that holds all the `files`."""
    return Path(os.path.commonpath({absolute(path).parent for path in files}))


def unreachable(path: Path, speaker: str) -> LazyUtterance:
    """An entry that stands for a broken link or a folder that cannot be read, and fails with the cause."""
    cause = why_unreadable(path)
    return LazyUtterance(speaker, path.name, path.name, partial(_fail, cause), files=(path,), fault=cause)


def _fail(cause: str) -> NoReturn:
    raise InputError(cause)


def _read_labels(path: Path, contents: Contents) -> Tiers:
    tiers = read_tiers(path)
    track, waveform, sample_rate, *_ = contents
    seconds = max(track.start + track.duration, 0 if waveform is None else len(waveform) / (sample_rate or 1), 1)
    latest = max((label.end for labels in tiers.values() for label in labels), default=0)
    if latest > LABELS_OVERRUN * seconds:
        raise InputError(f"{path}: its times run to {latest:g}, far past the recording's end; they must be seconds")
    return tiers


def _read_utterance(source: Source, span: Span | None, **facts: Any) -> Utterance:
    if span is None:
        contents = source.read()
    else:
        with prefixed(str(source.track)):
            contents = _cut(_read_once(source), *span)
    return Utterance(**facts, **contents._asdict(), labels=phones(contents.tiers))


_read_once = lru_cache(maxsize=1)(Source.read)  # the words of a recording are read one after another


def _cut(contents: Contents, start: float, end: float) -> Contents:
    """The part from `start` to `end` seconds."""
    track, waveform, sample_rate, tiers, label_fault = contents
    if waveform is not None and sample_rate:
        first_sample = round(start * sample_rate)
        waveform = waveform[first_sample : round(end * sample_rate)].clone()
        start = first_sample / sample_rate
    first, stop = (max(0, math.ceil((time - track.start) * track.rate - CLOCK_TOLERANCE)) for time in (start, end))
    positions = track.positions[first:stop].clone()
    if not len(positions):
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
    return Contents(track, waveform, sample_rate, inside, label_fault)
