"""Scoring a tracker's named markers against measured ones, with no probe."""

from collections.abc import Sequence

import pandas as pd
import torch

from artnorm_torch.data.measures import lip_closure
from artnorm_torch.functional.metrics import correlation, variance
from artnorm_torch.inversion.examples import Example, pooled


def score_markers(examples: Sequence[Example], markers: Sequence[str]) -> pd.DataFrame:
    """A row for each of `markers`, from `examples` whose inputs are the estimates of their positions.

    The columns are `r_x`, `r_y` and their mean `r`; `rmse_mm`, the mean of its two coordinates'; and `movement`, the
    estimates' range over the measured one. Each utterance's mean is removed for all but the RMSE.
    """
    estimated, measured = (side.cpu().unflatten(1, (-1, 2)) for side in pooled(examples))
    errors = torch.sub(*pooled(examples, offset_weight=1)).cpu().unflatten(1, (-1, 2))
    r = correlation(estimated, measured)
    columns = {
        "r": r.mean(1),
        "r_x": r[:, 0],
        "r_y": r[:, 1],
        "rmse_mm": errors.square().nanmean(0).sqrt().mean(1),
        "movement": (variance(estimated).sum(1) / variance(measured).sum(1)).sqrt(),
    }
    return pd.DataFrame({name: values.numpy() for name, values in columns.items()}, pd.Index(markers, name="marker"))


def closure_miss(examples: Sequence[Example], markers: Sequence[str]) -> float | None:
    """How much further apart, in millimetres, the estimated lips are at their most closed. None without both lips."""
    estimated, measured = (lip_closure(side.unflatten(1, (-1, 2)), markers) for side in pooled(examples, 1))
    return None if estimated is None or measured is None else estimated - measured
