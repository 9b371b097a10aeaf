"""Sensors that are not where they should be, judged from their median positions.

A position is a complex number here: forward + up·i, in millimetres.
"""

from collections.abc import Iterator, Mapping

import numpy as np
import pandas as pd

from artnorm_torch.data.markers import common_name

SLIP_MM = 6.0  # a sensor has slipped if it is this far from its usual place,
USUAL_FACTOR = 4.0  # and this many times further than it usually is,
ALONE_FACTOR = 2.0  # or this many times further both than that and than any other sensor is then
LEAST_UTTERANCES = 5
LEAST_SPEAKERS = 3
MISPLACED_MM = 20.0  # from where other speakers have it: more than anatomy and gluing explain
MISPLACED_SPREADS = 6.0
LEAST_SPREAD_MM = 2.0
ROUNDS = 4
ORDER_MM = 2.0
# The first of each pair lies in this direction from the second, in any mouth.
ORDER = [
    ("UL", "LL", "above"),
    ("UL", "JAW", "above"),
    ("UL", "TT", "in front of"),
    ("LL", "TT", "in front of"),
    ("JAW", "TM", "in front of"),
    ("TT", "TM", "in front of"),
    ("TM", "TR", "in front of"),
]


def slipped(places: pd.DataFrame) -> pd.DataFrame:
    """How far each marker (a column) is from its usual place in each of one speaker's utterances; NaN if not far."""
    offsets = (places - centre(places)).abs()
    runner_up = offsets.where(offsets.rank(axis=1, ascending=False) >= 2).max(axis=1)
    is_alone = offsets.gt(ALONE_FACTOR * runner_up, axis=0) & (offsets > ALONE_FACTOR * offsets.median())
    stands_out = is_alone | (offsets > USUAL_FACTOR * offsets.median())
    return offsets.where((offsets > SLIP_MM) & stands_out & (offsets.count() >= LEAST_UTTERANCES))


def centre(places: pd.DataFrame) -> pd.Series:
    """Each column's median place."""
    forward, up = (places.apply(part).where(places.notna()).median() for part in (np.real, np.imag))
    return forward + 1j * up


def out_of_order(layout: pd.Series) -> Iterator[str]:
    """What is anatomically impossible in one speaker's layout, among the markers whose names say what they are."""
    own = {common_name(str(name)): name for name in layout.index}
    forward = [layout[own[name]].real for name in ("UL", "TT", "TR") if name in own]
    if len(forward) == 3 and forward == sorted(forward):
        yield "the mouth faces backward; check the axes"
        return
    for first, second, direction in ORDER:
        if first in own and second in own:
            gap = layout[own[first]] - layout[own[second]]
            if (gap.imag if direction == "above" else gap.real) < -ORDER_MM:
                yield f"{own[first]} is not {direction} {own[second]}; check the channels and the axes"


def unlike_others(layouts: Mapping[str, pd.Series]) -> Iterator[tuple[str, str, str]]:
    """(speaker, kind, detail) for sensors far from where the other speakers have them."""
    table = pd.DataFrame(layouts).T
    table = table.loc[:, table.count() >= LEAST_SPEAKERS]
    table = table[table.count(axis=1) >= 3]
    if len(table) < LEAST_SPEAKERS:
        return
    rows = table.to_numpy(complex)
    usual, spread = _consensus(rows)
    weights = spread**-2
    for speaker, row in zip(table.index, rows, strict=True):
        # The stray, if there is one, is the sensor without which the rest fit best.
        without = weights * (1 - np.eye(len(row)))
        stray = np.argmin([_misfit(row, usual, others) for others in without])
        offset = abs(_aligned(row, usual, without[stray]) - usual)[stray]
        if offset > max(MISPLACED_MM, MISPLACED_SPREADS * spread[stray]):
            detail = f"{table.columns[stray]} lies {offset:.0f} mm from where the other speakers have it"
            yield speaker, "displaced sensor", detail


def _consensus(layouts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each marker's usual place among the speakers' `layouts` (S, P), and how far from it they usually have it.

    Sensors that vary a lot, such as references behind the ears, then count for little in an alignment.
    """
    spread = np.ones(layouts.shape[1])
    usual = min(
        layouts, key=lambda one: (np.isnan(one).sum(), np.median([_misfit(row, one, spread) for row in layouts]))
    )
    for _ in range(ROUNDS):
        aligned = pd.DataFrame([_aligned(row, usual, spread**-2) for row in layouts])
        usual = centre(aligned).to_numpy()
        spread = (aligned - usual).abs().median().clip(lower=LEAST_SPREAD_MM).to_numpy()
    return usual, spread


def _aligned(layout: np.ndarray, onto: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """`layout` turned and shifted to fit `onto`, as each speaker may have a frame of their own."""
    if not (both := ~np.isnan(layout + onto) & (weights > 0)).any():
        return layout
    shares = weights[both] / weights[both].sum()
    centred = layout - shares @ layout[both]
    middle = shares @ onto[both]
    return centred * np.exp(1j * np.angle(np.vdot(shares * centred[both], onto[both] - middle))) + middle


def _misfit(layout: np.ndarray, onto: np.ndarray, weights: np.ndarray) -> float:
    return float(np.nansum(weights * np.abs(_aligned(layout, onto, weights) - onto) ** 2))
