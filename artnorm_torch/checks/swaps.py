"""Two channels that are swapped in one speaker, found from where the markers lie. Their names need mean nothing."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import combinations

import torch
from torch import Tensor

from artnorm_torch.checks.speech import Problem, Speech
from artnorm_torch.data.keys import key
from artnorm_torch.data.markers import LATERAL, common_name

KIND = "swapped channels"
COMPARED_SPEAKERS = 9
LEAST_APART_MM = (2.0, 6.0)  # the two markers must be this far apart in both speakers, and in one of them
OPPOSED = -0.6  # the cosine between the two speakers' directions from one marker to the other
WORST_FIT = 0.3  # of two speakers' layouts once the swap is undone, as a share of their size
MOVING_ALIKE = 0.6  # the misfit of two speakers' movement as it is, over that with the swap
FRONT_TO_BACK = ("TT", "TM", "T3", "TR")


def swapped_channels(speakers: Sequence[Speech]) -> Iterator[Problem]:
    """Speakers who have two markers the other way round from most of the others."""
    mouths = [speech for speech in speakers if speech.is_mouth]
    found = {}
    for speech in mouths:
        others = [other for other in mouths if other is not speech and len(_compared(speech, other)) > 2]
        others = others[:COMPARED_SPEAKERS]
        votes = Counter(swap for other in others if (swap := _likeliest_swap(speech, other)))
        if votes.total() > len(others) / 2:
            found[speech] = (votes.most_common(1)[0][0], others)
    for speech, (swap, others) in found.items():
        if len(others) == 1 and others[0] in found and _is_in_order(speech, swap):
            continue  # of two speakers who disagree, the names show that it is the other
        names = ", ".join(other.speaker for other in others)
        setting = key(f"speakers.{speech.speaker}.markers")
        detail = f"{swap[0]} and {swap[1]} lie the other way round from those of {names}; name them with {setting}"
        yield Problem(speech.speaker, KIND, detail)


def _compared(speech: Speech, other: Speech) -> list[str]:
    """The shared markers but those beside the midline, which may be glued in front of a neighbour or behind it."""
    return sorted(name for name in speech.shared_markers(other) if not LATERAL.search(name))


def _likeliest_swap(speech: Speech, other: Speech) -> tuple[str, str] | None:
    """The two markers, if any, that point opposite ways in the two speakers, once the rest are turned to agree."""
    markers = _compared(speech, other)
    own, theirs = (torch.view_as_complex(each.layout(markers)) for each in (speech, other))
    pairs = torch.tensor(list(combinations(range(len(markers)), 2)))
    orders = torch.arange(len(markers)).repeat(len(pairs), 1).scatter(1, pairs, pairs.flip(1))
    is_rest = orders == torch.arange(len(markers))

    own_rest, their_rest = (each.expand_as(orders)[is_rest].view(len(pairs), -1) for each in (own, theirs))
    turns = (_centred(own_rest).conj() * _centred(their_rest)).sum(1) + 1e-3  # one marker alone gives no turn
    steps = torch.stack([turns.sgn() * own[pairs].diff()[:, 0], theirs[pairs].diff()[:, 0]])
    is_clear = (steps.abs().amin(0) > LEAST_APART_MM[0]) & (steps.abs().amax(0) > LEAST_APART_MM[1])
    is_opposed = (steps[0] / steps[1]).sgn().real < OPPOSED

    misfits = misfit(own[orders], theirs).masked_fill(~(is_clear & is_opposed), torch.inf)
    rivals = misfit(torch.stack([own, own.conj()]), theirs)  # as it is, and its mirror image
    if not misfits.min() < rivals.min().clamp(max=WORST_FIT):
        return None
    # Sensors that were only glued far from the other speaker's still move as their namesakes do.
    order = orders[misfits.argmin()]
    own_movement, their_movement = (each.covariance(markers) for each in (speech, other))
    if (own_movement - their_movement).norm() < MOVING_ALIKE * (own_movement[order][:, order] - their_movement).norm():
        return None
    first, second = pairs[misfits.argmin()]
    return markers[first], markers[second]


def misfit(layouts: Tensor, onto: Tensor) -> Tensor:
    """What the best shift, turn and scale leave (...) between `layouts` (..., P) and `onto` (P,), as a share of it.

    A place is a complex number here: forward + up·i.
    """
    layouts = _centred(layouts)
    onto = _centred(onto)
    agreement = (layouts.conj() * onto).sum(-1).abs() / (layouts.norm(dim=-1) * onto.norm())
    return (1 - agreement**2).clamp(min=0).sqrt()


def _centred(places: Tensor) -> Tensor:
    return places - places.mean(-1, keepdim=True)


def _is_in_order(speech: Speech, swap: tuple[str, str]) -> bool:
    """Whether the two are named as tongue markers, and the one that is named as the front one is nearer the lips."""
    lips = [name for name in speech.places if common_name(name) in ("UL", "LL")]
    if not lips or not all(common_name(name) in FRONT_TO_BACK for name in swap):
        return False
    front, back = sorted(swap, key=lambda name: FRONT_TO_BACK.index(common_name(name)))
    to_front, to_back = torch.cdist(speech.layout([front, back]), speech.layout(lips)).mean(1)
    return bool(to_front < to_back)
