"""Reading MATLAB files (.mat, version 7.3 too): MVIEW's struct arrays, as in HPRC and USC-TIMIT, or one bare matrix."""

import math
from pathlib import Path
from typing import Any

import numpy as np
import torch
from pymatreader import read_mat
from torch import Tensor

from artnorm_torch.data.corpus import Label
from artnorm_torch.data.files.audio import as_floats
from artnorm_torch.data.files.disk import reading
from artnorm_torch.data.formats.matrix import from_variables
from artnorm_torch.data.formats.mview_writer import matlab_name
from artnorm_torch.data.formats.raw import RawTrack, evenly_spaced
from artnorm_torch.errors import InputError

Element = dict[str, Any]
FIELDS = ("NAME", "SRATE", "SIGNAL")
TIERS = ("PHONES", "WORDS")
LIPS_APART = 5.0  # millimetres
WIDEST_IN_CM = 20  # sensors that lie further apart than this can only be in millimetres


def read_matlab(path: Path) -> RawTrack:
    """An MVIEW struct array if the file has one, and otherwise its only matrix."""
    with reading(path, "it is cut short, damaged, or not a MATLAB file"):
        variables = {name: value for name, value in read_mat(path).items() if not name.startswith("__")}
    structs = [name for name, value in variables.items() if isinstance(value, dict) and set(FIELDS) <= set(value)]
    # `write_mview` stores a name that MATLAB does not allow beside one that it does.
    structs = [name for name in structs if name == matlab_name(name) or matlab_name(name) not in structs]
    if len(structs) > 1:
        raise InputError(f"it holds several MVIEW recordings: {', '.join(structs)}")
    return _from_struct(structs[0], variables[structs[0]]) if structs else from_variables(variables)


def _from_struct(variable: str, struct: Element) -> RawTrack:
    if not isinstance(struct["NAME"], list):  # an array of one element is read as that element
        struct = {field: [value] for field, value in struct.items()}
    elements = [dict(zip(struct, values, strict=True)) for values in zip(*struct.values(), strict=True)]
    is_ours = "START" in struct
    sounds = [element for element in elements if _is_audio(element) and np.size(element["SIGNAL"]) > 1]
    # A single column is some other measure, unless it is the one frame of a file that we wrote.
    sensors = [e for e in elements if not _is_audio(e) and (np.ndim(e["SIGNAL"]) == 2 or is_ours)]
    if not sensors:
        raise InputError("none of its signals has the two or more columns of a sensor")
    rates = {_number(sensor, "SRATE") for sensor in sensors}
    if len(rates) > 1:
        raise InputError(f"its sensors have different rates: {', '.join(f'{rate:g} Hz' for rate in sorted(rates))}")

    signals = [_signal(sensor, np.atleast_2d(sensor["SIGNAL"])) for sensor in sensors]
    columns = min(signal.shape[1] for signal in signals)
    width = min(columns, 3)
    values = np.full((len(sensors) * width, max(map(len, signals))), np.nan, np.float32).T
    for index, signal in enumerate(signals):
        values[: len(signal), index * width : (index + 1) * width] = signal[:, :width]
    names = [str(sensor["NAME"]) for sensor in sensors]
    sample = values[:: len(values) // 100 + 1].reshape(-1, len(sensors), width)

    silence = _number(sounds[0], "PADDING") / (_number(sounds[0], "SRATE") or 1) if sounds else 0.0
    tiers = {tier.lower(): _labels(elements[0].get(tier), silence) for tier in TIERS}
    return RawTrack(
        values,
        evenly_spaced(names, width),
        rate=rates.pop(),
        start=_number(sensors[0], "START"),
        unit="mm" if is_ours or (np.abs(sample - sample[:, :1]) > WIDEST_IN_CM).mean() > 0.1 else None,
        usual_unit="mm",
        axes=("x", "z") if is_ours else _axes(variable, names, sample, columns),
        audio=_audio(sounds[0]) if sounds else None,
        sample_rate=round(_number(sounds[0], "SRATE")) if sounds else None,
        tiers={name: labels for name, labels in tiers.items() if labels},
    )


def _is_audio(element: Element) -> bool:
    return str(element["NAME"]).upper().startswith("AUDIO")


def _number(element: Element, field: str) -> float:
    """A field's one number, or 0 if the file has no such field."""
    value = element.get(field, 0)
    value = value.item() if isinstance(value, np.ndarray | np.generic) and value.size == 1 else value
    if not isinstance(value, int | float) or not math.isfinite(value):
        raise InputError(f"the {field} of its {element['NAME']} is not a number")
    return float(value)


def _signal(element: Element, signal: np.ndarray) -> np.ndarray:
    """Without the frames that `write_mview` put before it."""
    if signal.dtype.kind not in "fiu" or signal.ndim > 2:
        raise InputError(f"the SIGNAL of its {element['NAME']} is not a matrix of numbers")
    return signal[int(_number(element, "PADDING")) :]


def _axes(variable: str, names: list[str], sample: np.ndarray, columns: int) -> tuple[str, str] | None:
    """Forward and up, from a `sample` (frames, sensors, coordinates). Labs differ in whether y or z is up."""
    if columns < 3:
        return None
    _, has_y, has_z = (np.abs(sample) > 0).any((0, 1))
    if has_y != has_z:  # midsagittal data, padded with zeros
        return ("x", "y") if has_y else ("x", "z")
    if variable.lower().startswith("usctimit") and columns == 3:
        return "x", "y"
    if {"UL", "LL"} <= set(names):  # the upper lip is above the lower
        gaps = sample[:, names.index("UL")] - sample[:, names.index("LL")]
        gaps = gaps[np.isfinite(gaps).all(1)]
        _, y, z = np.median(gaps, axis=0) if len(gaps) else (0, 0, 0)
        if y > max(LIPS_APART, 2 * abs(z)):
            return "x", "y"
        if z > max(LIPS_APART, 2 * abs(y)):
            return "x", "z"
    return ("x", "z") if columns > 3 else None


def _audio(element: Element) -> Tensor:
    """The samples (samples, channels) in float32."""
    signal = _signal(element, np.asarray(element["SIGNAL"]))
    samples = torch.from_numpy(signal.astype(signal.dtype.newbyteorder("=")))
    return as_floats(samples if samples.ndim == 2 else samples[:, None])


def _labels(tier: Any, silence: float) -> list[Label]:
    """The labels of a PHONES or WORDS field, in seconds into the audio without its leading `silence`."""
    if isinstance(tier, list) and len(tier) == 1:
        tier = tier[0]
    if not isinstance(tier, dict) or not {"LABEL", "OFFS"} <= set(tier):
        return []
    texts = tier["LABEL"] if isinstance(tier["LABEL"], list) else [tier["LABEL"]]
    spans = [np.ravel(span) for span in (tier["OFFS"] if len(texts) > 1 else [tier["OFFS"]])]
    return [
        Label(float(span[0]) - silence, float(span[1]) - silence, text if isinstance(text, str) else "")
        for span, text in zip(spans, texts, strict=False)
        if len(span) == 2 and span.dtype.kind in "fiu" and span[0] <= span[1]
    ]
