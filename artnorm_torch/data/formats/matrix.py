"""Plain matrices of frames × columns, in MATLAB or NumPy files."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
import torch
from pymatreader import read_mat

from artnorm_torch.data.track import Track

MILLIMETRES = {"um": 1e-3, "mm": 1.0, "cm": 10.0, "m": 1e3}


def read_matrix(path: Path, *, columns: Mapping[str, Sequence[int]], rate: float, unit: str) -> Track:
    """`columns` gives each marker's forward and up columns, counted from 0."""
    if path.suffix.lower() == ".npy":
        matrix = np.load(path)
    else:
        (matrix,) = (value for name, value in read_mat(path).items() if not name.startswith("__"))
    positions = matrix[:, np.array(list(columns.values()))] * MILLIMETRES[unit]
    return Track(torch.from_numpy(positions).float(), tuple(columns), rate)
