"""MATLAB files (.mat, version 7.3 too): MVIEW's struct arrays, as in HPRC and USC-TIMIT, or one bare matrix."""

import re
from pathlib import Path
from typing import Any

import numpy as np
import scipy.io
import torch
from pymatreader import read_mat
from torch import Tensor

from artnorm_torch.data.corpus import Label
from artnorm_torch.data.files.audio import as_floats
from artnorm_torch.data.files.disk import writing
from artnorm_torch.data.formats.matrix import from_variables
from artnorm_torch.data.formats.raw import RawTrack, Tiers, evenly_spaced
from artnorm_torch.data.track import Track
from artnorm_torch.errors import InputError

FIELDS = ("NAME", "SRATE", "SIGNAL")
TIERS = ("PHONES", "WORDS")
WIDTH = 6  # x, y, z and three angles
LIPS_APART = 5.0  # millimetres


def read_matlab(path: Path) -> RawTrack:
    """An MVIEW struct array if the file has one, and otherwise its only matrix."""
    try:
        variables = {name: value for name, value in read_mat(path).items() if not name.startswith("__")}
    except Exception as error:
        raise InputError(f"it is cut short, damaged, or not a MATLAB file ({error})") from error
    structs = [name for name, value in variables.items() if isinstance(value, dict) and set(FIELDS) <= set(value)]
    if len(structs) > 1:
        raise InputError(f"it holds several MVIEW recordings: {', '.join(structs)}")
    return _from_struct(structs[0], variables[structs[0]]) if structs else from_variables(variables)


def write_mview(path: Path, track: Track, waveform: np.ndarray | None, sample_rate: int | None, tiers: Tiers) -> None:
    """HPRC's layout: the audio first, then (T, 6) signals with z up. `START` keeps the offset from the audio."""
    signals = np.zeros((len(track.markers), len(track), WIDTH), np.float32)
    signals[:, :, [0, 2]] = track.positions.transpose(0, 1).numpy()
    elements = [
        {"NAME": name, "SRATE": float(track.rate), "SIGNAL": signal, "START": float(track.start)}
        for name, signal in zip(track.markers, signals, strict=True)
    ]
    if waveform is not None:
        elements.insert(
            0, {"NAME": "AUDIO", "SRATE": float(sample_rate or 0), "SIGNAL": waveform[:, None], "START": 0.0}
        )
    for tier, labels in tiers.items():
        rows = [{"LABEL": label.text, "OFFS": np.array([label.start, label.end], float)} for label in labels]
        if rows:
            elements[0]["WORDS" if "word" in tier.lower() else "PHONES"] = _struct_array(rows)
    # MVIEW looks for a variable with the file's name, which MATLAB limits to 63 plain characters, a letter first.
    variable = re.sub(r"^(?![A-Za-z])", "x", re.sub(r"\W", "_", path.stem, flags=re.ASCII))[:63]
    with writing(path) as partial, partial.open("wb") as file:
        scipy.io.savemat(file, {variable: _struct_array(elements)})


def _from_struct(variable: str, struct: dict[str, Any]) -> RawTrack:
    if isinstance(struct["NAME"], str):  # an array of one element is read as that element
        struct = {field: [value] for field, value in struct.items()}
    elements = [dict(zip(struct, values, strict=True)) for values in zip(*struct.values(), strict=True)]
    is_audio = [str(element["NAME"]).upper().startswith("AUDIO") for element in elements]
    audio = next((e for e, yes in zip(elements, is_audio, strict=True) if yes and np.size(e["SIGNAL"]) > 1), None)
    # A single column is some other measure, unless it is the one frame of a file that `write_mview` left.
    sensors = [
        element | {"SIGNAL": np.atleast_2d(element["SIGNAL"])}
        for element, yes in zip(elements, is_audio, strict=True)
        if not yes and (np.ndim(element["SIGNAL"]) == 2 or "START" in element)
    ]
    if not sensors:
        raise InputError("none of its signals has the two or more columns of a sensor")
    if len(rates := {float(sensor["SRATE"]) for sensor in sensors}) > 1:
        raise InputError(f"its sensors have different rates: {', '.join(f'{rate:g} Hz' for rate in sorted(rates))}")

    signals = {str(sensor["NAME"]): sensor["SIGNAL"] for sensor in sensors}
    columns = min(signal.shape[1] for signal in signals.values())
    width = min(columns, 3)
    values = np.full((len(sensors) * width, max(map(len, signals.values()))), np.nan, np.float32).T
    for index, signal in enumerate(signals.values()):
        values[: len(signal), index * width : (index + 1) * width] = signal[:, :width]
    return RawTrack(
        values,
        evenly_spaced([str(sensor["NAME"]) for sensor in sensors], width),
        rate=rates.pop(),
        start=float(sensors[0].get("START", 0)),
        unit="mm",
        axes=("x", "z") if columns > 3 else _axes(variable, signals) if columns == 3 else None,
        waveform=None if audio is None else _waveform(audio["SIGNAL"]),
        sample_rate=None if audio is None else round(float(audio["SRATE"])),
        tiers={tier.lower(): labels for tier in TIERS if (labels := _labels(elements[0].get(tier)))},
    )


def _axes(variable: str, signals: dict[str, np.ndarray]) -> tuple[str, str] | None:
    """With three columns, USC-TIMIT has y up and other labs z. The upper lip shows which: it is above the lower."""
    if variable.lower().startswith("usctimit"):
        return "x", "y"
    if not {"UL", "LL"} <= set(signals):
        return None
    gaps = [upper - lower for upper, lower in zip(signals["UL"][::10], signals["LL"][::10], strict=False)]
    _, y, z = np.ma.median(np.ma.masked_invalid(gaps), axis=0).filled(0)[:3]
    return ("x", "y") if y > max(LIPS_APART, 2 * abs(z)) else ("x", "z") if z > max(LIPS_APART, 2 * abs(y)) else None


def _waveform(signal: np.ndarray) -> Tensor:
    """With its channels averaged."""
    samples = torch.from_numpy(signal.astype(signal.dtype.newbyteorder("=")))
    return as_floats(samples).reshape(len(samples), -1).mean(1)


def _labels(tier: Any) -> list[Label]:
    if isinstance(tier, list) and len(tier) == 1:
        tier = tier[0]
    if not isinstance(tier, dict) or not {"LABEL", "OFFS"} <= set(tier):
        return []
    texts = tier["LABEL"] if isinstance(tier["LABEL"], list) else [tier["LABEL"]]
    spans = np.reshape(tier["OFFS"], (-1, 2)).tolist()
    texts = [text if isinstance(text, str) else "" for text in texts]
    return [Label(start, end, text) for (start, end), text in zip(spans, texts, strict=True)]


def _struct_array(elements: list[dict[str, Any]]) -> np.ndarray:
    fields = list(dict.fromkeys(field for element in elements for field in element))
    array = np.empty((1, len(elements)), [(field, object) for field in fields])
    for index, element in enumerate(elements):
        array[0, index] = tuple(element.get(field, np.empty((0, 0))) for field in fields)
    return array
