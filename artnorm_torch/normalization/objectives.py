"""What a fit minimizes. An objective holds a pair's frames, and maps any transform to one number.

Its `forward` takes the transform and, for a minibatch, `draws` (K,): random whole numbers that pick the frames.
"""

from collections.abc import Callable

import torch
from torch import Tensor, nn

from artnorm_torch.errors import InputError
from artnorm_torch.functional.gaps import completed
from artnorm_torch.functional.metrics import variance
from artnorm_torch.functional.slopes import slopes
from artnorm_torch.normalization.losses import AcousticLoss, ArticulatoryLoss
from artnorm_torch.normalization.options import Options
from artnorm_torch.normalization.pairing import SpeakerPair
from artnorm_torch.normalization.starts import regression

SYNTHESIZED_PAIRS = 4000  # neighbouring frames say much the same, and each costs a pass over every unit
SOFTNESS = 0.1  # real speakers lie about 5 apart, so this matters only near an exact solution

Map = Callable[[Tensor], Tensor]
Loss = Callable[[Tensor, Tensor], Tensor]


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
        self.loss: Loss = ArticulatoryLoss()

    def forward(self, transform: Map, draws: Tensor | None = None) -> Tensor:
        return self.score(transform(_drawn(self.source, draws)), draws)

    def score(self, output: Tensor, draws: Tensor | None) -> Tensor:
        """The loss of the `output` for the drawn frames."""
        return self.loss(output, _drawn(self.target, draws))


class CustomObjective(ArticulatoryObjective):
    """The user's own `loss` of the output and the target. It sees no gap: there, the target equals the output."""

    def __init__(self, pair: SpeakerPair, options: Options, loss: Loss) -> None:
        super().__init__(pair, options)
        del self.loss  # a function cannot take a submodule's place
        self.loss = loss

    def score(self, output: Tensor, draws: Tensor | None) -> Tensor:
        target = _drawn(self.target, draws)
        loss = self.loss(output, torch.where(target.isnan(), output, target))
        if not isinstance(loss, Tensor) or loss.numel() != 1:
            raise InputError("an objective must return a tensor of one number, such as a mean over the frames")
        return loss.squeeze()


class AcousticObjective(nn.Module):
    """Distance, through the target's synthesizer, from what it gives for the target, or from the `real` MFCCs."""

    source: Tensor
    features: Tensor

    def __init__(self, pair: SpeakerPair, options: Options, real: bool = False) -> None:
        super().__init__()
        synthesizer = (pair.training or pair).target.synthesizer(options)
        pairing = pair.pairing.thinned(SYNTHESIZED_PAIRS)
        source, target = (completed(side) for side in pair.positions(pairing))
        features = pair.target.spectra[pairing.target] if real else synthesizer(target)
        self.register_buffer("source", source, persistent=False)
        self.register_buffer("features", features, persistent=False)
        self.loss = AcousticLoss(synthesizer, SOFTNESS)

    def forward(self, transform: Map, draws: Tensor | None = None) -> Tensor:
        return self.loss.to_features(transform(_drawn(self.source, draws)), _drawn(self.features, draws))


class JointObjective(nn.Module):
    """Both losses, with penalties that keep the map plain, invertible, and at the target's range of movement.

    Each loss counts relative to its value for a ridge regression. The acoustic one is against the target's real MFCCs,
    which a transform cannot approach by exploiting the synthesizer. It is left out where the target has no audio.
    The penalties are on the transform's slopes at the mean posture, which for an affine map are its matrix.
    """

    RANGE_STIFFNESS = 30.0
    INVERSE_WEIGHT = 1e-4

    weights: Tensor
    penalty: Tensor
    prior: Tensor
    posture: Tensor

    def __init__(self, pair: SpeakerPair, options: Options) -> None:
        super().__init__()
        training = pair.training or pair
        solution = regression(training, options)
        share = options.acoustic_weight if training.target.audible.any() else 0.0
        self.articulatory = ArticulatoryObjective(pair, options)
        self.acoustic = AcousticObjective(pair, options, real=True) if share else None
        self.least_gain = float(solution.least_gain)
        self.least_range = float(solution.least_range) + 1e-6

        initial = torch.stack([loss(solution) for loss in (self.articulatory, self.acoustic) if loss]).clamp(min=1e-3)
        weights = torch.tensor([1 - share, share])[: len(initial)] / initial
        # A small change in the squared error, relative to itself, is twice that in the unsquared error.
        penalty = solution.penalty[:, None] / (2 * initial[0].clamp(min=1) ** 2)
        self.register_buffer("weights", weights, persistent=False)
        self.register_buffer("penalty", penalty, persistent=False)
        self.register_buffer("prior", solution.prior, persistent=False)
        self.register_buffer("posture", solution.centre.view(-1, 2), persistent=False)

    def forward(self, transform: Map, draws: Tensor | None = None) -> Tensor:
        output = transform(_drawn(self.articulatory.source, draws))
        loss = self.weights[0] * self.articulatory.score(output, draws)
        if self.acoustic:
            loss = loss + self.weights[1] * self.acoustic(transform, draws)

        reached_range = (variance(output).sum() + 1e-12).sqrt()
        loss = loss + self.RANGE_STIFFNESS * (1 - reached_range / self.least_range).relu().square()
        matrix = slopes(transform, self.posture)
        loss = loss + (self.penalty * (matrix - self.prior).square()).sum()
        if hasattr(transform, "inverse"):  # which must not magnify errors much
            loss = loss + self.INVERSE_WEIGHT * (self.least_gain * torch.linalg.inv_ex(matrix).inverse).square().sum()
        return loss


OBJECTIVES: dict[str, Callable[[SpeakerPair, Options], nn.Module]] = {
    "articulatory": ArticulatoryObjective,
    "acoustic": AcousticObjective,
    "joint": JointObjective,
}


def build_objective(objective: str | Loss, pair: SpeakerPair, options: Options) -> nn.Module:
    """The objective of a name in `OBJECTIVES`, or of a loss function, on `pair`'s frames."""
    if isinstance(objective, str):
        return OBJECTIVES[objective](pair, options)
    return CustomObjective(pair, options, objective)


def _drawn(frames: Tensor, draws: Tensor | None) -> Tensor:
    return frames if draws is None else frames[draws % len(frames)]
