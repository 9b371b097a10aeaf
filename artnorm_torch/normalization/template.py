"""The average speaker: every item once, as the time-aligned mean of all who said it.

Each speaker is aligned to it and not to every other, so the cost is linear in the number of speakers.
"""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace

import torch
from torch import Tensor

from artnorm_torch.data.track import Track
from artnorm_torch.functional.metrics import covariance, spread, variance
from artnorm_torch.functional.procrustes import procrustes, turn
from artnorm_torch.normalization.frames import FRAME_RATE, Clip, Frames, Span
from artnorm_torch.normalization.pairing import CONTEXT, Pairing, SpeakerPair, pair_by_sound
from artnorm_torch.normalization.transforms import completed

COMMON = "common"
UNPAIRED = "mean and range alone, since no item is shared and there is no audio"
SNIPPET_FRAMES = 15


def pair_with_average(speakers: Sequence[Frames]) -> tuple[Frames, list[SpeakerPair]]:
    """The average of the standardized speakers, as it may be stored, and each of them paired with the whole of it.

    It is not averaged again from fitted maps: those agree best on the largest movements, and the rest would fade.
    """
    markers = tuple(dict.fromkeys(name for frames in speakers for name in frames.markers))
    mapped, scatter = _standardized(speakers, markers)
    typical = _typical_utterances(speakers, mapped, markers)
    sayers = Counter(item for frames in speakers for item in {span.item for span in frames.spans})
    pairings = [_paired(frames, typical, sayers) for frames in speakers]
    average, shared = _averaged(speakers, mapped, pairings, typical, scatter)
    pairs = [SpeakerPair(s, average, _within(p, shared)) for s, p in zip(speakers, pairings, strict=True)]
    return _without_own_speech(average, sayers), pairs


def _standardized(speakers: Sequence[Frames], markers: Sequence[str]) -> tuple[list[Tensor], Tensor]:
    """Everyone's positions, turned and scaled to the mean posture and range, and the mean covariance (2P, 2P)."""
    positions = [Track(frames.positions, frames.markers, FRAME_RATE).matched(markers) for frames in speakers]
    postures = torch.stack([p.nanmean(0) for p in positions])
    turns = [torch.tensor([1.0, 0.0])] * len(speakers)
    posture = postures.nanmean(0)
    for round_ in range(30):  # generalized Procrustes analysis, which turns only once the origins agree
        if round_ >= 20:
            known = postures.isfinite().all(-1)
            turns = [procrustes(p[None, k], posture[None, k])[0] for p, k in zip(postures, known, strict=True)]
        turned = torch.stack([turn(p, gain / gain.norm()) for p, gain in zip(postures, turns, strict=True)])
        posture = (turned + (posture - turned).nanmean(1, keepdim=True)).nanmean(0)

    centred = [turn(p - p.nanmean(0), gain / gain.norm()) for p, gain in zip(positions, turns, strict=True)]
    deviation = torch.stack([variance(c).sqrt() for c in centred]).nanmean(0)
    mapped = [c / spread(c) * deviation + posture for c in centred]
    present = torch.stack([p.flatten().isfinite() for p in postures]).sum(0).sqrt()
    scatter = torch.stack([covariance(m.flatten(1)) for m in mapped]).sum(0) / present.outer(present)
    return mapped, scatter


def _typical_utterances(speakers: Sequence[Frames], mapped: list[Tensor], markers: tuple[str, ...]) -> Frames:
    """For each item the utterance of median length, which lends the average its timing."""
    takes: dict[str, list[tuple[Span, Frames, Tensor]]] = defaultdict(list)
    for frames, positions in zip(speakers, mapped, strict=True):
        for span in frames.spans:
            takes[span.item].append((span, frames, positions))
    clips = []
    for item, candidates in sorted(takes.items()):
        # Ties go by the movement itself, so that neither the speakers' order nor their names matter.
        candidates.sort(key=lambda c: (c[0].stop - c[0].start, float(c[1].standard_positions[c[0].start].sum())))
        span, frames, positions = candidates[len(candidates) // 2]
        rows = slice(span.start, span.stop)
        clips.append(Clip(item, span.group, Track(positions[rows], markers, FRAME_RATE), _voice(frames, rows)))
    return Frames.join(COMMON, clips, keep=markers)


def _voice(frames: Frames, rows: slice | Tensor) -> Tensor:
    return frames.standard_mfccs[rows].masked_fill(~frames.audible[rows, None], torch.nan)


def _paired(frames: Frames, average: Frames, sayers: Counter[str]) -> Pairing:
    """A speaker's own items by text and, if nobody else said any of them, the others' items by sound."""
    own, items = SpeakerPair(frames, average).pairing, {span.item for span in frames.spans}
    if any(sayers[item] > 1 for item in items):
        return own
    others = pair_by_sound(frames, replace(average, spans=tuple(s for s in average.spans if s.item not in items)))
    if others is None:
        return own
    return Pairing(torch.cat([own.source, others.source]), torch.cat([own.target, others.target]), others.kind)


def _averaged(
    speakers: Sequence[Frames], mapped: list[Tensor], pairings: list[Pairing], previous: Frames, scatter: Tensor
) -> tuple[Frames, Tensor]:
    """The new average, in which each speaker counts once, and which of its frames (N,) several speakers share."""
    width = previous.positions[0].numel()
    total = torch.zeros(len(previous.positions), width + previous.mfccs.shape[1])
    voices = torch.zeros_like(total)
    for frames, positions, (rows, places, _) in zip(speakers, mapped, pairings, strict=True):
        values = torch.cat([positions[rows].flatten(1), _voice(frames, rows)], 1)
        counts = torch.zeros_like(total).index_add_(0, places, values.isfinite().float())
        total += torch.zeros_like(total).index_add_(0, places, values.nan_to_num()) / counts.clamp(min=1)
        voices += counts > 0
    flat, mfccs = (total / voices).tensor_split([width], 1)
    positions, shared = flat.unflatten(1, (-1, 2)).clone(), voices.amax(1) > 1
    if shared.any():
        positions[shared] = _recoloured(positions[shared], scatter)
    return replace(previous, positions=positions, mfccs=mfccs), shared


def _recoloured(positions: Tensor, scatter: Tensor) -> Tensor:
    """`positions` (N, P, 2) with the covariance `scatter`, which averaging had shrunk and flattened."""
    flat = completed(positions).flatten(1).nan_to_num()
    centred, noise = flat - flat.mean(0), 0.01 * scatter.diagonal().mean() + 1e-6
    centred = centred @ _power(covariance(centred), noise, -0.5) @ _power(scatter, noise, 0.5)
    centred *= (scatter.trace() / variance(centred).sum().clamp(min=1e-12)).sqrt()
    return (centred + flat.mean(0)).view_as(positions).masked_fill(positions.isnan(), torch.nan)


def _power(matrix: Tensor, noise: Tensor, exponent: float) -> Tensor:
    values, vectors = torch.linalg.eigh(matrix)
    return vectors * (values.clamp(min=0) + noise) ** exponent @ vectors.T


def _within(pairing: Pairing, shared: Tensor) -> Pairing:
    """The pairs on shared frames. The others only show a speaker its own image."""
    kept = shared[pairing.target]
    if not kept.any():
        return pairing._replace(kind=UNPAIRED)
    return Pairing(pairing.source[kept], pairing.target[kept], pairing.kind)


def _without_own_speech(average: Frames, sayers: Counter[str]) -> Frames:
    """The average with each item that only one speaker said cut into snippets, which still serve to pair by sound.

    Such an item is no average but a recording. Every other snippet is dropped, and the rest lose their names and order.
    """
    whole = [span for span in average.spans if sayers[span.item] > 1]
    snippets = [
        Span("", "", start, min(start + SNIPPET_FRAMES, span.stop))
        for span in average.spans
        if sayers[span.item] == 1
        for start in range(span.start, span.stop, 2 * SNIPPET_FRAMES)
    ]
    snippets.sort(key=lambda span: float(average.positions[span.start].nansum()))
    spans, rows = [], list[int]()
    for item, group, start, stop in whole + snippets:
        margin = 0 if sayers[item] > 1 else min(CONTEXT + 1, (stop - start - 1) // 2)  # context must not cross a cut
        spans.append(Span(item, group, len(rows) + margin, len(rows) + stop - start - margin))
        rows += range(start, stop)
    kept = {name: getattr(average, name)[rows] for name in ("positions", "mfccs", "mistracks")}
    return replace(average, spans=tuple(spans), **kept)
