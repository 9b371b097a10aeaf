"""Axes that point the wrong way, and a palate that is not over its tongue."""

from collections.abc import Iterator, Sequence

import torch

from artnorm_torch.checks.speech import Problem, Speech, extent
from artnorm_torch.checks.swaps import misfit
from artnorm_torch.data.keys import key
from artnorm_torch.data.markers import find_marker, tongue_markers
from artnorm_torch.data.measures import as_outline
from artnorm_torch.functional.metrics import correlation
from artnorm_torch.functional.outlines import nearest_on_outline

LEAST_EXTENT_MM = 5.0  # markers that lie closer together along an axis say nothing of its direction
LEAST_LIP_GAP_MM = 12.0
PALATE_DISTANCES_MM = (-5.0, 35.0)  # of the tongue's usual place; negative is above the palate
PALATE_LENGTHS_MM = (8.0, 300.0)
TRACED_POINTS = 5  # fewer are landmarks, which may lie close together


def wrong_axes(speakers: Sequence[Speech]) -> Iterator[Problem]:
    """Speakers who are mirror images of the one with most markers, which no rotation can undo, or upside down."""
    fullest = max(speakers, key=lambda speech: len(speech.places))
    for speech in speakers:
        if cause := _mirrored(speech, fullest) or _lips_inverted(speech):
            yield Problem(speech.speaker, "wrong axes", f"{cause}; correct them with {key('speakers.NAME.axes')}")


def misplaced_palates(speakers: Sequence[Speech]) -> Iterator[Problem]:
    """Palate traces in another unit or frame than their speakers' tracks."""
    for speech in speakers:
        names = list(speech.places)
        if speech.palate is None or not speech.is_mouth or not tongue_markers(names):
            continue
        palate = as_outline(speech.palate).detach().cpu().float()
        distance = float(nearest_on_outline(speech.layout(names)[tongue_markers(names)], palate)[0].median())
        if len(palate) >= TRACED_POINTS and not PALATE_LENGTHS_MM[0] < extent(palate) < PALATE_LENGTHS_MM[1]:
            cause = f"the trace is {extent(palate):.3g} mm long"
        elif not PALATE_DISTANCES_MM[0] < distance < PALATE_DISTANCES_MM[1]:
            cause = f"the tongue usually lies {abs(distance):.0f} mm {'under' if distance > 0 else 'above'} the trace"
        else:
            continue
        yield Problem(speech.speaker, "misplaced palate", f"{cause}; give its unit and axes, or leave the trace out")


def _mirrored(speech: Speech, other: Speech) -> str | None:
    markers = speech.shared_markers(other)
    if len(markers) < 2:
        return None
    own = speech.layout(markers)
    theirs = other.layout(markers)
    extents = torch.minimum(own.std(0, correction=0), theirs.std(0, correction=0))
    backward, inverted = (correlation(own, theirs) < -0.5) & (extents > LEAST_EXTENT_MM)
    names = f"{speech.speaker} and {other.speaker}"
    if backward:
        return f"{names} face opposite ways, and x must point forward for both"
    # Heights vary more from one speaker to the next, so ask too that a mirror image fits far better.
    places = torch.view_as_complex(own)
    upright, mirrored = misfit(torch.stack([places, places.conj()]), torch.view_as_complex(theirs))
    if inverted and mirrored < 0.6 * upright:
        return f"one of {names} is upside down, and y must point up for both"
    return None


def _lips_inverted(speech: Speech) -> str | None:
    names = list(speech.places)
    upper = find_marker(names, "UL")
    lower = find_marker(names, "LL")
    if upper is None or lower is None or not speech.is_mouth:
        return None
    forward, up = speech.places[names[upper]] - speech.places[names[lower]]
    if -up > max(abs(forward), LEAST_LIP_GAP_MM):
        return f"{names[upper]} lies under {names[lower]}, so they are swapped or the mouth is upside down"
    return None
