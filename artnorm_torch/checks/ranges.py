"""A track that lies outside the range which a model was fitted on."""

import torch
from torch import Tensor

from artnorm_torch.checks.speech import looks_like_a_mouth
from artnorm_torch.checks.units import describe_size, is_another_size

# A marker is out of range if it usually lies further from its fitted place than this and this many of its spreads.
MARGIN_MM = 10.0
SPREADS = 2.0
NEAR_MM = 6.0  # a track whose markers lie this near to their fitted places always passes
MAPPED_SHARE = 0.4
SHORTEST_SECONDS = 1.0  # in less, a track's place shows the sound more than the mouth


def out_of_range(positions: Tensor, seconds: float, mean: Tensor, spreads: Tensor, mapped: Tensor) -> str | None:
    """Why `positions` (T, P, 2) are not such as a model takes, or None if they may be.

    One marker out of range is a slip or a mistrack, so only what most of them show counts.

    Args:
        seconds: how long they last.
        mean: (P, 2), where the model's inputs lay.
        spreads: (P,), how far from there, as a root mean square.
        mapped: (P, 2), where its outputs lay.
    """
    if not len(positions) or not looks_like_a_mouth(mean, float(spreads.max())):
        return None
    places = positions.nanmedian(0).values
    present = places.isfinite().all(1)
    places, mean, spreads, mapped = (each[present] for each in (places, mean, spreads, mapped))
    offsets = (places - mean).norm(dim=1)
    if not len(places) or offsets.median() < NEAR_MM:
        return None
    if len(places) > 2:
        ratios = torch.pdist(places) / torch.pdist(mean)
        if all(map(is_another_size, ratios.quantile(ratios.new_tensor([0.1, 0.5, 0.9])).tolist())):
            return f"{describe_size(float(ratios.median()))}; give the file's unit"
    is_far = (offsets > MARGIN_MM + SPREADS * spreads).float().mean() > 0.7
    is_mapped = (places - mapped).norm(dim=1).median() < (MAPPED_SHARE * offsets.median()).clamp(max=MARGIN_MM)
    if is_mapped and (is_far or seconds >= SHORTEST_SECONDS):
        return "its markers lie where the model puts its output, so it seems to be normalized already"
    if is_far:
        return (
            f"its markers lie {offsets.median():.0f} mm from where they lay in the fit, so it seems to be another "
            "speaker's, or in another unit or frame"
        )
    return None
