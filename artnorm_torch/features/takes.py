"""An utterance's positions and MFCCs on one clock, as the normalizers and the checks read it."""

import math
from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

import torch
from torch import Tensor

from artnorm_torch.data.corpus import Label, Utterance
from artnorm_torch.data.track import CLOCK_TOLERANCE, Track
from artnorm_torch.features.spectra import MFCC

FRAME_RATE = 100.0
COEFFICIENTS = 13
LONGEST_REST = 100  # frames; a longer rest is cut down to its two ends
REST_KEPT = 25  # frames at each end
BLOCK = 5  # frames that are judged together
MOVEMENT_BLOCKS = 11
LEAST_LOUDNESS_RANGE = 20.0  # of c0, about 14 dB; audio that varies less has no silence to find
QUIET_SHARE = 0.3  # of the way from an utterance's faintest level to its loudest
STILL_SHARE = 0.2  # of its greatest movement in half a second


class Take(NamedTuple):
    """One utterance at `FRAME_RATE`.

    Attributes:
        track: its frames lie on those of the audio, which it may begin before or end after.
        mfccs: (T, 13) from time 0, or None without audio.
        name: what messages call it.
        labels: its timed phones or words, for figures.
    """

    item: str
    group: str
    track: Track
    mfccs: Tensor | None
    name: str = ""
    labels: Sequence[Label] = ()

    @property
    def first_frame(self) -> int:
        """Which frame of the audio the track begins on."""
        return round(self.track.start * FRAME_RATE)

    def shared(self) -> tuple[Tensor, Tensor]:
        """Positions (T, P, 2) and MFCCs (T, 13) over the time that both cover. Without audio the MFCCs are NaN."""
        positions = self.track.positions
        if self.mfccs is None:
            return positions, torch.full((len(positions), COEFFICIENTS), torch.nan)
        positions = positions[max(0, -self.first_frame) :]
        mfccs = self.mfccs[max(0, self.first_frame) :]
        return positions[: len(mfccs)], mfccs[: len(positions)]

    def speech(self) -> tuple[Tensor, Tensor, Tensor]:
        """`shared` and its times (T,), with long rests cut short, so that rest does not outweigh speech."""
        positions, mfccs = self.shared()
        start = self.track.start if self.mfccs is None else max(0.0, self.track.start)
        times = start + torch.arange(len(positions)) / FRAME_RATE
        if len(positions) <= LONGEST_REST:
            return positions, mfccs, times
        kept = torch.ones(len(positions), dtype=torch.bool)
        is_rest, blocks = _is_resting(positions, mfccs).unique_consecutive(return_counts=True)
        stops = BLOCK * blocks.cumsum(0)
        is_long = is_rest & (BLOCK * blocks > LONGEST_REST)
        for start, stop in zip((stops - BLOCK * blocks)[is_long], stops[is_long], strict=True):
            kept[start + REST_KEPT : stop - REST_KEPT] = False
        return (positions, mfccs, times) if kept.all() else (positions[kept], mfccs[kept], times[kept])


@torch.no_grad()
def read_take(utterance: Utterance, name: str = "") -> Take:
    """Put an utterance's track and MFCCs on one clock."""
    track = utterance.track
    start = track.start
    mfccs = None
    if utterance.waveform is not None:
        start = math.ceil(track.start * FRAME_RATE - CLOCK_TOLERANCE) / FRAME_RATE
        waveform = utterance.audio_at(_mfcc().sample_rate).cpu()
        mfccs = _mfcc()(waveform[None], torch.tensor([len(waveform)]))[0][0]
    end = track.start + (len(track) - 1) / track.rate
    count = max(0, math.floor((end - start) * FRAME_RATE + CLOCK_TOLERANCE) + 1)
    positions = track.at(start + torch.arange(count, dtype=torch.float64) / FRAME_RATE).cpu().float()
    on_clock = Track(positions, track.markers, FRAME_RATE, start)
    vowel = (utterance.tags or {}).get("vowel")
    labels = utterance.labels or ([Label(-math.inf, math.inf, vowel)] if vowel else ())
    return Take(utterance.item, str(utterance.group), on_clock, mfccs, name or utterance.item, labels)


@cache
def _mfcc() -> MFCC:
    return MFCC(frame_rate=FRAME_RATE, coefficients=COEFFICIENTS)


def _is_resting(positions: Tensor, mfccs: Tensor) -> Tensor:
    """Which blocks of frames are silent or, if the audio cannot tell, all but still."""
    levels = mfccs[:, 0].unfold(0, BLOCK, BLOCK).mean(1)
    floor, peak = levels.quantile(torch.tensor([0.1, 0.98]))
    if peak - floor > LEAST_LOUDNESS_RANGE:
        return levels < floor + QUIET_SHARE * (peak - floor)
    coordinates = positions.flatten(1).unfold(0, BLOCK, BLOCK).mean(2).T
    highest, minus_lowest = (
        torch.nn.functional.max_pool1d(each, MOVEMENT_BLOCKS, 1, MOVEMENT_BLOCKS // 2)
        for each in (coordinates, -coordinates)
    )
    movement = (highest + minus_lowest).nanmedian(0).values  # the median passes over one marker's mistrack
    return movement < STILL_SHARE * movement.nanquantile(0.95)
