"""The linear part of any map of marker positions."""

from collections.abc import Callable

import torch
from torch import Tensor


def slopes(function: Callable[[Tensor], Tensor], posture: Tensor, step: float = 4.0) -> Tensor:
    """The matrix (2P, 2P) for which `function` near `posture` (P, 2) is about `change @ matrix`, plus a constant.

    It takes central differences over ±`step` millimetres, so it is exact for an affine map and asks no derivative.
    """
    size = posture.numel()
    steps = step * torch.eye(size, dtype=posture.dtype, device=posture.device).view(size, -1, 2)
    ahead, behind = function(torch.cat([posture + steps, posture - steps])).chunk(2)
    return (ahead - behind).flatten(1) / (2 * step)
