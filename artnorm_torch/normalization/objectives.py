"""What a fit minimizes. An objective holds a pair's frames, and maps a transform to one number."""

import torch
from torch import Tensor, nn

from artnorm_torch.normalization.losses import AcousticLoss, ArticulatoryLoss
from artnorm_torch.normalization.options import Options
from artnorm_torch.normalization.pairing import SpeakerPair
from artnorm_torch.normalization.starts import affine, regression
from artnorm_torch.normalization.transforms import AffineTransform, Transform, completed

SYNTHESIZED_PAIRS = 4000  # neighbouring frames say much the same, and each costs a pass over every unit
SOFTNESS = 0.1  # real speakers lie about 5 apart, so this matters only near an exact solution


class ArticulatoryObjective(nn.Module):
    """Distance in millimetres from the target's positions."""

    source: Tensor
    target: Tensor

    def __init__(self, pair: SpeakerPair, options: Options) -> None:
        super().__init__()
        source, target = pair.positions(pair.sample)
        # Gaps are filled once, and hidden from the loss through the target.
        self.register_buffer("source", completed(source), persistent=False)
        self.register_buffer("target", target.masked_fill(source.isnan(), torch.nan), persistent=False)
        self.loss = ArticulatoryLoss()

    def forward(self, transform: Transform) -> Tensor:
        return self.loss(transform(self.source), self.target)


class AcousticObjective(nn.Module):
    """Distance, through the target's synthesizer, from what it gives for the target, or from the `real` MFCCs."""

    source: Tensor
    features: Tensor

    def __init__(self, pair: SpeakerPair, options: Options, real: bool = False) -> None:
        super().__init__()
        synthesizer = pair.target.synthesizer(options)
        pairing = pair.pairing.thinned(SYNTHESIZED_PAIRS)
        source, target = (completed(side) for side in pair.positions(pairing))
        features = pair.target.spectra[pairing.target] if real else synthesizer(target)
        self.register_buffer("source", source, persistent=False)
        self.register_buffer("features", features, persistent=False)
        self.loss = AcousticLoss(synthesizer, SOFTNESS)

    def forward(self, transform: Transform) -> Tensor:
        return self.loss.to_features(transform(self.source), self.features)


class JointObjective(nn.Module):
    """Both losses, each relative to its value at the start, under a ridge and floors on range and invertibility.

    The acoustic loss is against the target's real MFCCs, which a transform cannot approach by exploiting the
    synthesizer. It is left out where the target has no audio.
    """

    RANGE_STIFFNESS = 30.0
    BARRIER = 1e-4

    weights: Tensor
    penalty: Tensor
    prior: Tensor

    def __init__(self, pair: SpeakerPair, options: Options) -> None:
        super().__init__()
        share = options.acoustic_weight if pair.target.audible.any() else 0.0
        articulatory = ArticulatoryObjective(pair, options)
        self.losses = nn.ModuleList([articulatory, *([AcousticObjective(pair, options, real=True)] if share else [])])
        start, solution = affine(pair, options), regression(pair, options)
        with torch.no_grad():
            initial = torch.stack([loss(start) for loss in self.losses]).clamp(min=1e-3)
        self.register_buffer("weights", torch.tensor([1 - share, share])[: len(initial)] / initial)
        # A small change in the squared error, relative to itself, is twice that in the unsquared error.
        self.register_buffer("penalty", solution.penalty[:, None] / (2 * initial[0].clamp(min=1) ** 2))
        self.register_buffer("prior", solution.prior)
        self.least_gain, self.least_range = float(solution.least_gain), float(solution.least_range) + 1e-6

    def forward(self, transform: AffineTransform) -> Tensor:
        matrix = transform.matrix
        reached = ((matrix * (transform.covariance @ matrix)).sum() + 1e-12).sqrt()
        return (
            (self.weights * torch.stack([loss(transform) for loss in self.losses])).sum()
            + (self.penalty * (matrix - self.prior).square()).sum()
            + self.RANGE_STIFFNESS * (1 - reached / self.least_range).relu().square()
            + self.BARRIER * (self.least_gain * torch.linalg.inv_ex(matrix).inverse).square().sum()
        )
