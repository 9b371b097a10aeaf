"""The average speaker: every item once, as the time-aligned mean of all who said it.

Each speaker is aligned to it and not to every other, so the cost is linear in the number of speakers.
"""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace
from statistics import fmean

import torch
from torch import Tensor

from artnorm_torch.data.measures import as_outline
from artnorm_torch.data.track import Track
from artnorm_torch.features.takes import FRAME_RATE, Take
from artnorm_torch.functional.gaps import completed
from artnorm_torch.functional.metrics import covariance, spread, variance
from artnorm_torch.functional.outlines import mean_outline
from artnorm_torch.functional.procrustes import procrustes, turn
from artnorm_torch.normalization.anatomical import AnatomicalTransform, match_linear_part
from artnorm_torch.normalization.frames import Frames, Span
from artnorm_torch.normalization.options import Options
from artnorm_torch.normalization.pairing import Pairing, SpeakerPair, pair_by_sound
from artnorm_torch.normalization.privacy import without_own_speech

COMMON = "common"
UNPAIRED = "mean and range alone, since no item is shared and there is no audio"
SHIFTING_ROUNDS = 20
TURNING_ROUNDS = 10


def pair_with_average(
    speakers: Sequence[Frames], options: Options, training: Sequence[SpeakerPair] | None = None
) -> tuple[Frames, list[SpeakerPair]]:
    """The average of the standardized speakers, as it may be stored, and each of them paired with the whole of it.

    It is not averaged again from fitted maps: those agree best on the largest movements, and the rest would fade.
    For held-out frames, `training` is what this gave for the same speakers' training frames.
    """
    markers = tuple(dict.fromkeys(name for frames in speakers for name in frames.markers))
    standardized, scatter = _standardized(speakers, markers, options.rotate)
    typical = _typical_utterances(speakers, standardized, markers)
    speaker_counts = Counter(item for frames in speakers for item in {span.item for span in frames.spans})
    pairings = [_paired(frames, typical, speaker_counts) for frames in speakers]
    average, shared = _averaged(speakers, standardized, pairings, typical, scatter)
    pairings = [_on_shared_frames(pairing, shared.any(1)) for pairing in pairings]
    if not training:
        average = _with_anatomy(average, speakers, pairings, options)
    pairs = [
        SpeakerPair(frames, average, pairing, training[index] if training else None)
        for index, (frames, pairing) in enumerate(zip(speakers, pairings, strict=True))
    ]
    return without_own_speech(average, shared, speaker_counts), pairs


def _standardized(speakers: Sequence[Frames], markers: Sequence[str], rotate: bool) -> tuple[list[Tensor], Tensor]:
    """Everyone's positions, turned and scaled to the mean posture and range, and the mean covariance (2P, 2P)."""

    def matched(frames: Frames) -> Tensor:
        return Track(frames.positions, frames.markers, FRAME_RATE).matched(markers)

    usual = [matched(frames.training or frames) for frames in speakers]
    postures = torch.stack([positions.nanmean(0) for positions in usual])
    mean_posture, rotations = _mean_posture(postures, rotate)
    turned = [turn(usual[index] - postures[index], rotations[index]) for index in range(len(speakers))]
    mean_deviation = torch.stack([variance(positions).sqrt() for positions in turned]).nanmean(0)
    gains = [mean_deviation / spread(positions) for positions in turned]

    standardized = [
        turn(matched(frames) - postures[index], rotations[index]) * gains[index] + mean_posture
        for index, frames in enumerate(speakers)
    ]
    scatters = [covariance((positions * gain).flatten(1)) for positions, gain in zip(turned, gains, strict=True)]
    owners = postures.flatten(1).isfinite().sum(0).sqrt()  # of each coordinate
    return standardized, torch.stack(scatters).sum(0) / owners.outer(owners)


def _mean_posture(postures: Tensor, rotate: bool) -> tuple[Tensor, list[Tensor]]:
    """The mean (P, 2) of the speakers' `postures` (S, P, 2), and each one's rotation to it, as a unit gain (2,).

    This is generalized Procrustes analysis. It turns the postures only once their origins agree.
    """
    known = postures.isfinite().all(-1)
    rotations = [torch.tensor([1.0, 0.0])] * len(postures)
    mean = postures.nanmean(0)
    for number in range(SHIFTING_ROUNDS + TURNING_ROUNDS):
        if rotate and number >= SHIFTING_ROUNDS:
            gains = [procrustes(own[None, has], mean[None, has])[0] for own, has in zip(postures, known, strict=True)]
            rotations = [gain / gain.norm() for gain in gains]
        turned = torch.stack([turn(own, rotation) for own, rotation in zip(postures, rotations, strict=True)])
        mean = (turned + (mean - turned).nanmean(1, keepdim=True)).nanmean(0)
    return mean, rotations


def _typical_utterances(speakers: Sequence[Frames], standardized: list[Tensor], markers: tuple[str, ...]) -> Frames:
    """For each item the utterance of median length, which lends the average its timing."""

    def order(candidate: tuple[Span, Frames, Tensor]) -> tuple[int, float]:
        """Ties go by the movement itself, so that neither the speakers' order nor their names matter."""
        span, frames, _ = candidate
        return span.stop - span.start, float(frames.standard_positions[span.start].sum())

    candidates: dict[str, list[tuple[Span, Frames, Tensor]]] = defaultdict(list)
    for frames, positions in zip(speakers, standardized, strict=True):
        for span in frames.spans:
            candidates[span.item].append((span, frames, positions))
    takes = []
    for item, utterances in sorted(candidates.items()):
        span, frames, positions = sorted(utterances, key=order)[len(utterances) // 2]
        rows = slice(span.start, span.stop)
        takes.append(Take(item, span.group, Track(positions[rows], markers, FRAME_RATE), _sound(frames, rows)))
    return Frames.join(COMMON, takes, keep=markers)


def _sound(frames: Frames, rows: slice | Tensor) -> Tensor:
    """The z-scored MFCCs of some frames, NaN where there is no audio."""
    return frames.standard_mfccs[rows].masked_fill(~frames.audible[rows, None], torch.nan)


def _paired(frames: Frames, average: Frames, speaker_counts: Counter[str]) -> Pairing:
    """A speaker's own items by text and, if nobody else said any of them, the others' items by sound."""
    by_text = SpeakerPair(frames, average).pairing
    items = {span.item for span in frames.spans}
    if any(speaker_counts[item] > 1 for item in items):
        return by_text
    others = replace(average, spans=tuple(span for span in average.spans if span.item not in items))
    by_sound = pair_by_sound(frames, others)
    if by_sound is None:
        return by_text
    source = torch.cat([by_text.source, by_sound.source])
    return Pairing(source, torch.cat([by_text.target, by_sound.target]), by_sound.kind)


def _averaged(
    speakers: Sequence[Frames], standardized: list[Tensor], pairings: list[Pairing], typical: Frames, scatter: Tensor
) -> tuple[Frames, Tensor]:
    """The average, in which each speaker counts once, and which of its values (N, 2P + 13) several share."""
    width = typical.positions[0].numel()
    total = torch.zeros(len(typical.positions), width + typical.mfccs.shape[1])
    contributors = torch.zeros_like(total)
    for frames, positions, (rows, places, _) in zip(speakers, standardized, pairings, strict=True):
        values = torch.cat([positions[rows].flatten(1), _sound(frames, rows)], 1)
        counts = torch.zeros_like(total).index_add_(0, places, values.isfinite().float())
        total += torch.zeros_like(total).index_add_(0, places, values.nan_to_num()) / counts.clamp(min=1)
        contributors += counts > 0
    flat, mfccs = (total / contributors).tensor_split([width], 1)
    positions = flat.unflatten(1, (-1, 2)).clone()
    shared = contributors > 1
    rows = shared.any(1)
    if rows.any():
        positions[rows] = _with_covariance(positions[rows], scatter)
    return replace(typical, positions=positions, mfccs=mfccs), shared


@torch.no_grad()
def _with_anatomy(average: Frames, speakers: Sequence[Frames], pairings: list[Pairing], options: Options) -> Frames:
    """`average` with the speakers' mean palate and mean lip closure, which averaging their frames would blur."""
    palates = []
    for frames, pairing in zip(speakers, pairings, strict=True):
        if frames.palate is not None:
            transform = AnatomicalTransform(len(frames.markers))
            match_linear_part(transform, SpeakerPair(frames, average, pairing), options)
            palates.append(as_outline(transform.map_palate(frames.palate)))
    closures = [frames.closure for frames in speakers if frames.closure is not None]
    palate = mean_outline(palates) if palates else None
    return replace(average, palate_trace=palate, known_closure=fmean(closures) if closures else None)


def _with_covariance(positions: Tensor, scatter: Tensor) -> Tensor:
    """`positions` (N, P, 2) with the covariance `scatter`, which averaging had shrunk and flattened."""
    flat = completed(positions).flatten(1).nan_to_num()
    centred = flat - flat.mean(0)
    noise = 0.01 * scatter.diagonal().mean() + 1e-6
    centred = centred @ _matrix_power(covariance(centred), noise, -0.5) @ _matrix_power(scatter, noise, 0.5)
    centred *= (scatter.trace() / variance(centred).sum().clamp(min=1e-12)).sqrt()
    return (centred + flat.mean(0)).view_as(positions).masked_fill(positions.isnan(), torch.nan)


def _matrix_power(matrix: Tensor, noise: Tensor, exponent: float) -> Tensor:
    values, vectors = torch.linalg.eigh(matrix)
    return vectors * (values.clamp(min=0) + noise) ** exponent @ vectors.T


def _on_shared_frames(pairing: Pairing, shared: Tensor) -> Pairing:
    """The pairs on shared frames. The others would only pair a speaker with itself."""
    kept = shared[pairing.target]
    if not kept.any():
        return pairing._replace(kind=UNPAIRED)
    return Pairing(pairing.source[kept], pairing.target[kept], pairing.kind)
