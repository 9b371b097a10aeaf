"""Track files, one module a format."""

from pathlib import Path
from typing import Any

from artnorm_torch.data.files import reading
from artnorm_torch.data.formats.matrix import read_matrix
from artnorm_torch.data.track import Track


def read_track(path: str | Path, **options: Any) -> Track:
    """Read a track in millimetres, x forward and y up."""
    with reading(path) as path:
        return read_matrix(path, **options)
