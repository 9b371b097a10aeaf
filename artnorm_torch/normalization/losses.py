"""The two errors of Felps, Aryal and Gutierrez-Osuna, as losses for any training loop."""

from torch import Tensor, nn

from artnorm_torch.functional.metrics import mean_distance


class ArticulatoryLoss(nn.Module):
    """Mean over frames of the distance in millimetres, across all markers at once.

    Missing markers are left out, and that frame's distance is scaled up to the full number.
    """

    def forward(self, output: Tensor, target: Tensor) -> Tensor:
        """`output` and `target` are positions (..., P, 2)."""
        return mean_distance(output, target, dims=2)


class AcousticLoss(nn.Module):
    """Mean over frames of the distance between the features that `synthesizer` gives for two articulations.

    Frames with a missing marker are left out. Distances below `softness` count quadratically, which helps an optimizer
    to close in on an exact solution.
    """

    def __init__(self, synthesizer: nn.Module, softness: float = 0.0) -> None:
        super().__init__()
        self.synthesizer, self.softness = synthesizer, softness

    def forward(self, output: Tensor, target: Tensor) -> Tensor:
        """`output` and `target` are positions (..., P, 2)."""
        return self.to_features(output, self.synthesizer(target))

    def to_features(self, output: Tensor, features: Tensor) -> Tensor:
        """The same against `features` (..., F): real ones, or a target's that were synthesized once beforehand."""
        return mean_distance(self.synthesizer(output), features, softness=self.softness)
