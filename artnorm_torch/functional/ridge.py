"""Regularized linear regression."""

import torch
from torch import Tensor


def ridge(covariance: Tensor, cross: Tensor, penalty: Tensor, prior: Tensor | None = None) -> Tensor:
    """The W (..., D, E) that minimizes `E‖x W - y‖² + Σ_d penalty_d ‖W_d - prior_d‖²`.

    `covariance` (..., D, D) is that of x, `cross` (..., D, E) that of x with y, and `penalty` is (..., D).
    """
    pull = 0 if prior is None else penalty[..., None] * prior
    return torch.linalg.solve(covariance + torch.diag_embed(penalty), cross + pull)
