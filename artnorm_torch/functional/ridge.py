"""Linear prediction: regularized regression, and filling gaps from what is present."""

import torch
from torch import Tensor


def ridge(covariance: Tensor, cross: Tensor, penalty: Tensor, prior: Tensor | None = None) -> Tensor:
    """The W (..., D, E) that minimizes `E‖x W - y‖² + Σ_d penalty_d ‖W_d - prior_d‖²`.

    `covariance` (..., D, D) is that of x, `cross` (..., D, E) that of x with y, and `penalty` is (..., D).
    """
    pull = 0 if prior is None else penalty[..., None] * prior
    return torch.linalg.solve(covariance + torch.diag_embed(penalty), cross + pull)


def fill_gaps(centred: Tensor, covariance: Tensor) -> Tensor:
    """Replace each NaN in `centred` (N, D) by its expectation given the rest of its row.

    Rows are taken to be Gaussian with zero mean and `covariance` (D, D), which may be singular.
    """
    missing = centred.isnan()
    # Picking out the rows with gaps saves most of the work, but on an accelerator it would wait for the host.
    rows = missing.any(1) if centred.is_cpu else slice(None)
    filled = centred.masked_fill(missing, 0)
    present = (~missing[rows]).to(centred.dtype)
    noise = 1e-3 * covariance.diagonal().mean() + 1e-6
    system = covariance * present[:, :, None] * present[:, None] + torch.diag_embed(1 - present + noise)
    expected = torch.linalg.solve_ex(system, filled[rows][..., None]).result[..., 0] @ covariance
    result = filled.clone()
    result[rows] = torch.where(missing[rows], expected, filled[rows])
    return result
