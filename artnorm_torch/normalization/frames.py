"""A speaker's speech as frames: positions and MFCCs on one clock, with mistracks taken out."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from artnorm_torch.checks.mistracks import find_mistracks
from artnorm_torch.checks.speech import Speech
from artnorm_torch.data.corpus import Corpus, Label
from artnorm_torch.data.labels import labels_at
from artnorm_torch.data.markers import articulators
from artnorm_torch.data.measures import as_outline, estimate_palate, lip_closure
from artnorm_torch.data.track import Track
from artnorm_torch.errors import InputError
from artnorm_torch.features.takes import FRAME_RATE, Take, read_take
from artnorm_torch.functional.gaps import completed
from artnorm_torch.functional.metrics import spread
from artnorm_torch.functional.outlines import height_at
from artnorm_torch.normalization.options import Options
from artnorm_torch.normalization.synthesizer import SoftKNNSynthesizer


class Span(NamedTuple):
    """Where an utterance lies among a speaker's frames."""

    item: str
    group: str
    start: int
    stop: int


@dataclass(frozen=True, eq=False)
class Frames:
    """One speaker's utterances, end to end.

    Attributes:
        positions: (N, P, 2) in millimetres, NaN where missing or mistracked.
        mfccs: (N, 13), NaN where there is no audio.
        mistracks: (N, P), the samples that were taken out as wild.
        training: for held-out frames, the speaker's training frames, whose statistics they borrow.
        palate_trace: the palate's outline (M, 2), where it is known.
        known_closure: the lip aperture with the lips shut, where it is not to be taken from `positions`.
        timed_labels: each utterance's labels, and the times of its frames.
    """

    speaker: str
    markers: tuple[str, ...]
    positions: Tensor
    mfccs: Tensor
    spans: tuple[Span, ...]
    mistracks: Tensor
    training: "Frames | None" = None
    palate_trace: Tensor | None = None
    known_closure: float | None = None
    timed_labels: tuple[tuple[Sequence[Label], Tensor], ...] = ()
    _selections: dict[tuple[str, ...], "Frames"] = field(default_factory=dict, init=False, repr=False)
    _synthesizers: dict[Options, SoftKNNSynthesizer] = field(default_factory=dict, init=False, repr=False)

    @classmethod
    def read(cls, corpus: Corpus, speaker: str, training: "Frames | None" = None) -> "Frames":
        """All of one speaker's utterances."""
        takes = map(read_take, corpus.select(speaker=speaker))
        return cls.join(speaker, takes, training, palate_trace=corpus.speakers[speaker].palate)

    @classmethod
    def join(
        cls,
        speaker: str,
        takes: Iterable[Take],
        training: "Frames | None" = None,
        keep: tuple[str, ...] = (),
        palate_trace: Tensor | None = None,
        without: Collection[str] = (),
    ) -> "Frames":
        """Put the takes' speech end to end, with their markers matched by name.

        The markers are those of `training`, or those to `keep`. Otherwise they are all but the head references, those
        to do `without`, and any that is never tracked.
        """
        pieces = [(take, *take.speech()) for take in takes]
        pieces = [piece for piece in pieces if len(piece[1])]
        keep = training.markers if training else keep
        named = dict.fromkeys(name for take, *_ in pieces for name in take.track.markers if name not in without)
        names = keep or articulators(named)
        positions = torch.full((sum(len(own) for _, own, *_ in pieces), len(names), 2), torch.nan)
        spans: list[Span] = []
        for take, own, *_ in pieces:
            start = spans[-1].stop if spans else 0
            spans.append(Span(take.item, take.group, start, start + len(own)))
            is_matched = take.track.markers == names
            positions[start : start + len(own)] = (
                own if is_matched else replace(take.track, positions=own).matched(names)
            )
        positions[~positions.isfinite().all(-1)] = torch.nan
        if positions.isnan().all():
            raise InputError(
                f"{speaker} has no usable frame: every marker is missing, or tracks and audio do not overlap"
            )
        mistracks = find_mistracks(positions, training.positions if training else None)
        positions[mistracks] = torch.nan
        mfccs = torch.cat([sound for _, _, sound, _ in pieces])
        timed = tuple((take.labels, times) for take, _, _, times in pieces)
        frames = cls(
            speaker, names, positions, mfccs, tuple(spans), mistracks, training, palate_trace, timed_labels=timed
        )
        tracked = ~positions.isnan().all(0).all(-1)
        return frames if keep else frames.select([name for name, kept in zip(names, tracked, strict=True) if kept])

    def select(self, markers: Sequence[str]) -> "Frames":
        """The named markers, in the order given."""
        markers = tuple(markers)
        if markers == self.markers:
            return self
        if markers not in self._selections:
            columns = [self.markers.index(name) for name in markers]
            self._selections[markers] = replace(
                self,
                markers=markers,
                positions=self.positions[:, columns],
                mistracks=self.mistracks[:, columns],
                training=self.training and self.training.select(markers),
            )
        return self._selections[markers]

    def as_speech(self) -> Speech:
        """These frames for the checks to compare a speaker with. The audio is left out, since it needs no check."""
        tracks = [Track(self.positions[span.start : span.stop], self.markers, FRAME_RATE) for span in self.spans]
        pairs = zip(self.spans, tracks, strict=True)
        return Speech(self.speaker, [Take(span.item, span.group, track, None) for span, track in pairs])

    def synthesizer(self, options: Options) -> SoftKNNSynthesizer:
        """This speaker's synthesizer. Its units are found once, however many sources are fitted to it."""
        if not self.audible.any():
            raise InputError(f"synthesis needs the target's audio, and {self.speaker} has none")
        if options not in self._synthesizers:
            self._synthesizers[options] = SoftKNNSynthesizer.from_frames(
                completed(self.positions), self.spectra, max_units=options.max_units, seed=options.seed
            )
        built = self._synthesizers[options]
        # A module of its own, so that one fit can move it to another device or precision.
        return SoftKNNSynthesizer(built.units, built.features, options.neighbours)

    @cached_property
    def palate(self) -> Tensor | None:
        """The palate (M, 2) from back to front: the trace, or else an estimate from the tongue's highest points."""
        if self.palate_trace is None:
            return estimate_palate(self.positions, self.markers)
        return as_outline(self.palate_trace).detach().cpu().float()

    @cached_property
    def ceiling(self) -> Tensor | None:
        """What the tongue stays under: the palate and, where a trace ends before the tongue does, the estimate too."""
        estimate = None if self.palate_trace is None else estimate_palate(self.positions, self.markers)
        if self.palate is None or estimate is None:
            return self.palate
        estimate[:, 1] = estimate[:, 1].maximum(height_at(self.palate, estimate[:, 0]))
        behind = estimate[estimate[:, 0] < self.palate[0, 0] - 1]
        ahead = estimate[estimate[:, 0] > self.palate[-1, 0] + 1]
        return torch.cat([behind, self.palate, ahead])

    @cached_property
    def closure(self) -> float | None:
        """The lip aperture with the lips shut, in millimetres. None without both lips."""
        return self.known_closure or lip_closure(self.positions, self.markers)

    @cached_property
    def labels(self) -> np.ndarray:
        """The phone or word of each frame (N,), or "" where there is none."""
        if not self.timed_labels:
            return np.full(len(self.positions), "")
        texts = np.concatenate([labels_at(labels, times.numpy()) for labels, times in self.timed_labels])
        return np.array([text or "" for text in texts])

    @cached_property
    def span_numbers(self) -> Tensor:
        """Which of the spans each frame (N,) lies in."""
        return torch.repeat_interleave(torch.tensor([span.stop - span.start for span in self.spans]))

    @cached_property
    def audible(self) -> Tensor:
        """Which frames (N,) have audio."""
        return self.mfccs.isfinite().all(1)

    @property
    def seconds(self) -> float:
        return len(self.positions) / FRAME_RATE

    @property
    def spectra(self) -> Tensor:
        """What is synthesized (N, 12): the MFCCs without c0, since articulators do not set loudness."""
        return self.mfccs[:, 1:]

    @cached_property
    def standard_mfccs(self) -> Tensor:
        """The MFCCs (N, 13), z-scored for this speaker."""
        return _standardized(self.mfccs, (self.training or self).mfccs)

    @cached_property
    def standard_positions(self) -> Tensor:
        """The positions (N, 2P), z-scored for this speaker; 0 where missing."""
        return _standardized(self.positions, (self.training or self).positions).flatten(1)

    def summary(self) -> dict[str, int]:
        """Counts of what was read and what was left out. A sample is one marker in one frame."""
        mistracked = int(self.mistracks.sum())
        return {
            "utterances": len(self.spans),
            "frames": len(self.positions),
            "missing_samples": int(self.positions[..., 0].isnan().sum()) - mistracked,
            "mistracked_samples": mistracked,
        }


def _standardized(frames: Tensor, usual: Tensor) -> Tensor:
    return ((frames - usual.nanmean(0)) / spread(usual)).nan_to_num()
