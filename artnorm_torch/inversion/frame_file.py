"""Frames that wait on disk, so that memory does not grow with their number."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from artnorm_torch.data.files.disk import writing

BYTES = 2  # of a bfloat16, which has the range that powers need


@dataclass(frozen=True)
class FrameFile:
    """A file of frames of `width` numbers each, end to end. It holds nothing open, so a worker can have a copy."""

    path: Path
    width: int

    def write(self, pieces: Iterable[Tensor]) -> None:
        """Store `pieces` (T, width), all or none."""
        with writing(self.path) as partial, partial.open("wb") as file:
            for piece in pieces:
                file.write(piece.to("cpu", torch.bfloat16).contiguous().view(torch.int16).numpy().tobytes())

    def __len__(self) -> int:
        return self.path.stat().st_size // (BYTES * self.width)

    def read(self, start: int, count: int) -> Tensor:
        """The `count` frames from `start` on, in float32 (count, width)."""
        values = np.fromfile(self.path, np.int16, count * self.width, offset=start * self.width * BYTES)
        return torch.from_numpy(values).view(torch.bfloat16).view(count, self.width).float()
