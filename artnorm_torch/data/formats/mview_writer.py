"""Writing MVIEW's struct arrays, in HPRC's layout."""

import re
from pathlib import Path
from typing import Any

import numpy as np

from artnorm_torch.data.files.disk import writing
from artnorm_torch.data.formats.clock import MOST_LOST_FRAMES
from artnorm_torch.data.formats.raw import Tiers
from artnorm_torch.data.track import Track
from artnorm_torch.errors import InputError

WIDTH = 6  # x, y, z and three angles
EMPTY = np.empty((0, 0))


def matlab_name(name: str) -> str:
    """The nearest name that MATLAB allows a variable: up to 63 plain characters, a letter first.

    >>> matlab_name("0023"), matlab_name("good day")
    ('x0023', 'good_day')
    """
    plain = re.sub(r"\W", "_", name, flags=re.ASCII)
    return (plain if plain[:1].isalpha() else f"x{plain}")[:63]


def write_mview(path: Path, track: Track, waveform: np.ndarray | None, sample_rate: int | None, tiers: Tiers) -> None:
    """The audio first, then (T, 6) signals with z up.

    MVIEW starts all signals together, so whichever starts later is padded: a track with NaN, audio with silence. Two
    fields of our own, START and PADDING, let `read_matlab` undo that exactly.
    """
    import scipy.io

    if abs(track.start) * track.rate > MOST_LOST_FRAMES:
        raise InputError(f"{path}: the track starts at {track.start:g} s, too far from its audio to be padded")
    elements = []
    silence = 0.0
    if waveform is not None and sample_rate:
        count = round(max(0.0, -track.start) * sample_rate)
        silence = count / sample_rate
        elements.append(_element("AUDIO", sample_rate, np.pad(waveform, (count, 0))[:, None], 0.0, count))
    count = max(0, round(track.start * track.rate))
    signals = np.zeros((len(track.markers), count + len(track), WIDTH), np.float32)
    signals[:, :count, :3] = np.nan
    signals[:, count:, [0, 2]] = track.positions.transpose(0, 1).numpy()
    for name, signal in zip(track.markers, signals, strict=True):
        elements.append(_element(name, track.rate, signal, track.start, count))
    elements[0] |= _label_fields(tiers, silence)

    # MVIEW looks the variable up by the file's name. If MATLAB does not allow that name, it can still load the other.
    names = {matlab_name(path.stem)} | ({path.stem} if path.stem.isascii() and path.stem[0] != "_" else set())
    with writing(path) as partial, partial.open("wb") as file:
        scipy.io.savemat(file, dict.fromkeys(sorted(names), _struct_array(elements)))


def _element(name: str, rate: float, signal: np.ndarray, start: float, padding: int) -> dict[str, Any]:
    return {"NAME": name, "SRATE": float(rate), "SIGNAL": signal, "START": float(start), "PADDING": float(padding)}


def _label_fields(tiers: Tiers, silence: float) -> dict[str, np.ndarray]:
    """LABELS, which MVIEW shows, with each label's start in ms and its tier; and HPRC's PHONES and WORDS."""
    points: list[dict[str, Any]] = []
    spans: dict[str, list[dict[str, Any]]] = {}
    for tier, labels in sorted(tiers.items(), key=lambda pair: "phon" not in pair[0].lower()):
        points += [
            {"NAME": text, "OFFSET": 1000.0 * (start + silence), "VALUE": EMPTY, "HOOK": tier}
            for start, _, text in labels
        ]
        rows = [{"LABEL": text, "OFFS": np.array([start, end], float) + silence} for start, end, text in labels]
        if rows:
            spans.setdefault("WORDS" if "word" in tier.lower() else "PHONES", rows)
    points.sort(key=lambda point: point["OFFSET"])
    return {field: _struct_array(rows) for field, rows in {"LABELS": points, **spans}.items() if rows}


def _struct_array(elements: list[dict[str, Any]]) -> np.ndarray:
    fields = list(dict.fromkeys(field for element in elements for field in element))
    array = np.empty((1, len(elements)), [(field, object) for field in fields])
    for index, element in enumerate(elements):
        array[0, index] = tuple(element.get(field, EMPTY) for field in fields)
    return array
