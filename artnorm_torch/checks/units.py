"""Positions that are not in millimetres, found by the size of the mouth."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from statistics import median

import torch

from artnorm_torch.checks.speech import Problem, Speech, extent
from artnorm_torch.data.keys import key
from artnorm_torch.features.takes import Take

KIND = "wrong unit"
UNITS = {"cm": 10.0, "m": 1000.0, "um": 0.001, "0.1mm": 0.1, "0.01mm": 0.01}  # in millimetres
LARGEST_RATIO = 3.0  # of two mouths' sizes; a small child's is over half an adult's
USUAL_EXTENT_MM = 65.0  # from the lips to the back of the tongue
POSSIBLE_EXTENTS_MM = (10.0, 300.0)
POSSIBLE_MOVEMENTS_MM = (1.5, 20.0)
USUAL_MOVEMENT_MM = 6.0
COMPARED_SPEAKERS = 20


def wrong_units(speakers: Sequence[Speech]) -> Iterator[Problem]:
    """Speakers whose mouths are far smaller or larger than the others', or than any mouth, and files likewise."""
    mouths = [speech for speech in speakers if speech.is_mouth]
    for speech in mouths:
        ratio = _ratio_to_others(speech, mouths[:COMPARED_SPEAKERS]) or _ratio_to_any_mouth(speech)
        if ratio:
            setting = key(f"speakers.{speech.speaker}.unit")
            yield Problem(speech.speaker, KIND, f"{describe_size(ratio)}; say which unit with {setting}")
        else:
            yield from _files_of_another_size(speech)


def is_another_size(ratio: float) -> bool:
    """Whether no two mouths have this `ratio` of sizes."""
    return not 1 / LARGEST_RATIO < ratio < LARGEST_RATIO


def describe_size(ratio: float) -> str:
    """That a mouth is `ratio` times the usual size, and the unit that would explain it.

    >>> describe_size(0.11)
    'the markers lie 0.11 times as far apart as they should, as if cm had been read as mm'
    """
    unit = min(UNITS, key=lambda name: abs(math.log(UNITS[name] * max(ratio, 1e-9))))
    return f"the markers lie {ratio:.2g} times as far apart as they should, as if {unit} had been read as mm"


def _ratio_to_others(speech: Speech, others: Sequence[Speech]) -> float | None:
    """Its size over that of the others who are far more plausible, if there are any."""
    ratios = []
    for other in others:
        markers = speech.shared_markers(other)
        if len(markers) > 1 and _oddness(other) < _oddness(speech) and extent(other.layout(markers)) > 0:
            ratio = extent(speech.layout(markers)) / extent(other.layout(markers))
            # Two sensors may lie close in one speaker, but a unit changes the movement too.
            ratios.append(ratio if is_another_size(speech.movement / other.movement) else 1.0)
    return median(ratios) if ratios and is_another_size(median(ratios)) else None


def _oddness(speech: Speech) -> float:
    return abs(math.log(speech.movement / USUAL_MOVEMENT_MM))


def _ratio_to_any_mouth(speech: Speech) -> float | None:
    size = extent(speech.layout(list(speech.places)))
    is_tiny = size < POSSIBLE_EXTENTS_MM[0] and speech.movement < POSSIBLE_MOVEMENTS_MM[0]
    is_huge = size > POSSIBLE_EXTENTS_MM[1] and speech.movement > POSSIBLE_MOVEMENTS_MM[1]
    return size / USUAL_EXTENT_MM if is_tiny or is_huge else None


def _files_of_another_size(speech: Speech) -> Iterator[Problem]:
    """A mistrack changes one marker's distances from the rest. A unit changes them all, in every frame."""
    by_markers: dict[tuple[str, ...], list[Take]] = defaultdict(list)
    for take in speech.takes:
        if len(take.track):
            by_markers[take.track.markers].append(take)
    for markers, takes in by_markers.items():
        names = [name for name in markers if name in speech.places]
        if len(names) < 3:
            continue
        columns = [markers.index(name) for name in names]
        middles = torch.stack([take.track.positions[len(take.track) // 2] for take in takes])[:, columns]
        first, second = torch.triu_indices(len(names), len(names), 1)
        ratios = (middles[:, first] - middles[:, second]).norm(dim=-1) / torch.pdist(speech.layout(names))
        low, middle, high = ratios.nanquantile(torch.tensor([0.1, 0.5, 0.9]), dim=1).tolist()
        for index, take in enumerate(takes):
            if middle[index] > 0 and is_another_size(middle[index]) and high[index] < LARGEST_RATIO * low[index]:
                detail = f"{take.name}: {describe_size(middle[index])}; give its unit in a manifest's unit column"
                yield Problem(speech.speaker, KIND, detail)
