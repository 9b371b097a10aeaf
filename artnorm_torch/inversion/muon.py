"""The Muon optimizer (Jordan et al., 2024), which teaches a student in far fewer steps than Adam.

torch's own takes matrices only, and always works in bfloat16, which is very slow on most processors.
"""

from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor

MOMENTUM = 0.9
STEP_SIZE = 0.2  # the root mean square of a step, over the learning rate: about that of Adam's
NEWTON_SCHULZ = (3.4445, -4.775, 2.0315)
ROUNDS = 5


class Muon(torch.optim.Optimizer):
    """Steps along the momentum, with all its singular values brought near 1 by products in `dtype`."""

    def __init__(self, parameters: Iterable[Tensor], weight_decay: float, dtype: torch.dtype) -> None:
        super().__init__(parameters, {"lr": 0.0, "weight_decay": weight_decay})
        self.dtype = dtype

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        with torch.enable_grad():
            loss = closure() if closure else None
        for group in self.param_groups:
            for parameter in group["params"]:
                momentum = self.state[parameter].setdefault("momentum", torch.zeros_like(parameter))
                momentum.lerp_(parameter.grad, 1 - MOMENTUM)
                ahead = parameter.grad.lerp(momentum, MOMENTUM)
                direction = orthogonalized(ahead.flatten(1) if ahead.ndim > 1 else ahead, self.dtype)
                parameter.mul_(1 - group["lr"] * group["weight_decay"])
                size = group["lr"] * STEP_SIZE * max(direction.shape) ** 0.5
                parameter.sub_(direction.view_as(parameter), alpha=size)
        return loss


def orthogonalized(matrix: Tensor, dtype: torch.dtype) -> Tensor:
    """`matrix` with its singular values near 1, or a vector with a length of 1."""
    matrix = (matrix / matrix.norm().clamp(min=1e-12)).to(dtype)
    if matrix.ndim == 1:
        return matrix
    linear, cubic, quintic = NEWTON_SCHULZ
    for _ in range(ROUNDS):
        gram = matrix @ matrix.T
        matrix = torch.addmm(matrix, torch.addmm(gram, gram, gram, beta=cubic, alpha=quintic), matrix, beta=linear)
    return matrix
