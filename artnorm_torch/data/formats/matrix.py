"""NumPy arrays (.npy) and archives (.npz), and the bare matrices that MATLAB files can hold too."""

import zipfile
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from artnorm_torch.data.files.disk import reading, writing
from artnorm_torch.data.formats import carstens
from artnorm_torch.data.formats.raw import RawTrack, evenly_spaced
from artnorm_torch.data.track import Track
from artnorm_torch.errors import InputError

NPY_MAGIC = b"\x93NUMPY"
MOST_COLUMNS = carstens.WIDTH * max(carstens.CHANNEL_COUNTS)
FEWEST_FRAMES = 24  # in which movement can be told from columns that happen to be alike


def from_array(array: np.ndarray) -> RawTrack:
    """An array of (frames, columns), of (columns, frames), or of (frames, sensors, coordinates)."""
    if array.dtype.kind not in "fiu" or array.ndim not in (2, 3) or array.shape[-1] < 2:
        raise InputError(
            f"a track is numbers, (frames, columns) or (frames, markers, 2 or 3), not {array.dtype} {array.shape}"
        )
    if array.ndim == 2:
        values = array.T if _has_a_frame_a_column(array) else array
        if carstens.is_text_export(values):
            sensors = evenly_spaced(values.shape[1] // carstens.WIDTH, carstens.WIDTH)
            return RawTrack(values, sensors, is_bare=True, usual_unit="mm")
        return RawTrack(values, is_bare=True)
    frames, sensors, width = array.shape
    if width > 7:
        raise InputError(f"its shape {array.shape} is not (frames, markers, coordinates)")
    return RawTrack(array.reshape(frames, sensors * width), evenly_spaced(sensors, width))


def from_variables(variables: Mapping[str, Any]) -> RawTrack:
    """The only array of two or more dimensions among a file's variables."""
    names = [name for name, value in variables.items() if isinstance(value, np.ndarray) and value.ndim > 1]
    if len(names) != 1:
        raise InputError(f"it must hold one matrix, but has {len(names)} among its variables: {', '.join(variables)}")
    return from_array(variables[names[0]])


def read_npy(path: Path) -> RawTrack:
    """Mapping the file, not loading it, refuses a false header before any memory is taken."""
    with reading(path, "it is cut short, damaged, or holds Python objects"):
        array = np.load(path, mmap_mode="r")
    return from_array(np.asarray(array))


def read_archive(path: Path) -> dict[str, np.ndarray]:
    """The arrays of a .npz file."""
    if not zipfile.is_zipfile(path):
        raise InputError("it is cut short, or not a NumPy archive")
    with reading(path, "it is damaged, or holds Python objects"), np.load(path) as archive:
        return dict(archive)


def read_npz(path: Path) -> RawTrack:
    """An archive as `write_npz` leaves it, or of one matrix."""
    variables = read_archive(path)
    if "lengths" in variables:
        raise InputError("it holds many tokens, not one track: open its folder as a corpus, with data=xrmb_vowels")
    recording = from_variables(variables)
    if not {"positions", "markers", "rate", "start", "unit"} <= set(variables):
        return recording
    for name, kinds in {"markers": "U", "rate": "fiu", "start": "fiu", "unit": "U"}.items():
        if variables[name].dtype.kind not in kinds or (variables[name].size != 1 and name != "markers"):
            raise InputError(f"its array {name} is not as write_track leaves it")
    names = variables["markers"].ravel().tolist()
    if variables["positions"].shape[1:] != (len(names), 2):
        raise InputError(f"it names {len(names)} markers, but its positions have shape {variables['positions'].shape}")
    rate, start, unit = (variables[key].item() for key in ("rate", "start", "unit"))
    return replace(recording, sensors=evenly_spaced(names, 2), rate=rate, start=start, unit=unit)


def write_npz(path: Path, track: Track) -> None:
    """The arrays `positions` (T, P, 2), `markers`, `rate`, `start` and `unit`."""
    with writing(path) as partial, partial.open("wb") as file:
        np.savez(
            file,
            positions=track.positions.numpy(),
            markers=track.markers,
            rate=track.rate,
            start=track.start,
            unit="mm",
        )


def _has_a_frame_a_column(matrix: np.ndarray) -> bool:
    """Whether a matrix that is wider than long runs far more smoothly along its rows, as movement does in time."""
    rows, columns = matrix.shape
    if not 2 <= rows < columns or columns < FEWEST_FRAMES:
        return False
    # Where a machine could have so many columns, a mere slope across them is no evidence.
    order = 1 if columns > MOST_COLUMNS or rows < 3 else 2
    values = np.ma.masked_invalid(matrix[:, :2000].astype(np.float64))
    down, along = (np.abs(np.ma.diff(values, order, axis)).mean() for axis in (0, 1))
    return bool(5 * along < down)
