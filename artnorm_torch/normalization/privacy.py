"""What a saved space may keep of the average speaker: nothing that comes from one speaker alone."""

from collections import Counter
from dataclasses import replace

import torch
from torch import Tensor

from artnorm_torch.functional.gaps import completed
from artnorm_torch.functional.metrics import covariance
from artnorm_torch.normalization.frames import Frames, Span
from artnorm_torch.normalization.pairing import CONTEXT

SNIPPET_FRAMES = 15
DRAWN_FRAMES = 1000


def without_own_speech(average: Frames, shared: Tensor, speaker_counts: Counter[str]) -> Frames:
    """`average` with only the values that several speakers share, judged for each marker and for the audio apart.

    Args:
        shared: (N, 2P + 13), which coordinates and MFCCs those are.
        speaker_counts: how many speakers said each item.
    """
    is_position, is_sound = shared.tensor_split([average.positions[0].numel()], 1)
    if not is_position.any():
        return _drawn_like(average)
    positions = average.positions.masked_fill(~is_position.view_as(average.positions), torch.nan)
    mfccs = average.mfccs.masked_fill(~is_sound, torch.nan)

    # Others join in an item that one speaker said only through similar sounds, so it still has that speaker's words.
    # It is cut into snippets, which serve to pair by sound. Every other one is dropped, and the rest are shuffled.
    whole = [span for span in average.spans if speaker_counts[span.item] > 1]
    snippets = [
        Span("", "", start, min(start + SNIPPET_FRAMES, span.stop))
        for span in average.spans
        if speaker_counts[span.item] == 1
        for start in range(span.start, span.stop, 2 * SNIPPET_FRAMES)
    ]
    snippets = [span for span in snippets if shared[span.start : span.stop].any()]
    snippets.sort(key=lambda span: float(positions[span.start : span.stop].nansum()))
    spans = []
    rows: list[int] = []
    for item, group, start, stop in whole + snippets:
        margin = 0 if speaker_counts[item] > 1 else min(CONTEXT + 1, (stop - start - 1) // 2)  # context stays inside
        spans.append(Span(item, group, len(rows) + margin, len(rows) + stop - start - margin))
        rows += range(start, stop)
    kept = {"positions": positions[rows], "mfccs": mfccs[rows], "mistracks": average.mistracks[rows]}
    return replace(average, spans=tuple(spans), timed_labels=(), **kept)  # type: ignore[arg-type]


def _drawn_like(average: Frames) -> Frames:
    """Random frames with the average's mean and covariance, which is all that unpaired speakers share."""
    flat = completed(average.positions).flatten(1)
    values, vectors = torch.linalg.eigh(covariance(flat))
    noise = torch.randn(DRAWN_FRAMES // 2, len(values), generator=torch.Generator().manual_seed(0))
    drawn = torch.cat([noise, -noise]) * values.clamp(min=0).sqrt() @ vectors.T + flat.mean(0)
    return replace(
        average,
        positions=drawn.unflatten(1, (-1, 2)),
        mfccs=torch.full((DRAWN_FRAMES, average.mfccs.shape[1]), torch.nan),
        spans=(Span("", "", 0, DRAWN_FRAMES),),
        mistracks=torch.zeros(DRAWN_FRAMES, len(average.markers), dtype=torch.bool),
    )
