"""Whether two speakers' axes point the same way."""

import torch

from artnorm_torch.errors import InputError
from artnorm_torch.functional.metrics import correlation
from artnorm_torch.normalization.pairing import SpeakerPair
from artnorm_torch.normalization.transforms import ClassicalProcrustes

LEAST_EXTENT_MM = 5.0  # markers that lie closer together along an axis say nothing of its direction


@torch.no_grad()
def check_orientation(pair: SpeakerPair) -> None:
    """Refuse speakers whose axes point opposite ways: no rotation can undo a mirror image."""
    source, target = (frames.positions.nanmean(0) for frames in (pair.source, pair.target))
    extent = torch.minimum(source.std(0, correction=0), target.std(0, correction=0))
    backward, inverted = (correlation(source, target) < -0.5) & (extent > LEAST_EXTENT_MM)
    names = f"{pair.source.speaker} and {pair.target.speaker}"
    if backward:
        raise InputError(f"{names} face opposite ways: x must point forward for both, so read one with other axes")
    # Heights vary more from one speaker to the next, so ask too that a mirror image fits far better.
    shapes = (source, source * torch.tensor([1, -1]))
    upright, mirrored = ((ClassicalProcrustes().fit(shape, target)(shape) - target).norm() for shape in shapes)
    if inverted and mirrored < 0.6 * upright:
        raise InputError(f"one of {names} is upside down: y must point up for both, so read one with other axes")
