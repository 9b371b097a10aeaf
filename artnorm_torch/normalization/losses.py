"""The two errors of Felps, Aryal and Gutierrez-Osuna, as losses for any training loop."""

from torch import Tensor, nn

from artnorm_torch.functional.metrics import mean_distance


class ArticulatoryLoss(nn.Module):
    """Mean over frames of the distance in millimetres, across all markers at once.

    Missing markers are left out, and that frame's distance is scaled up to the full number.

    Example:
        >>> an.ArticulatoryLoss()(torch.tensor([[[3.0, 4.0]]]), torch.zeros(1, 1, 2))
        tensor(5.)
    """

    def forward(self, output: Tensor, target: Tensor) -> Tensor:
        """Compare the positions `output` and `target` (..., P, 2). Returns one number."""
        return mean_distance(output, target, dims=2)


class AcousticLoss(nn.Module):
    """Mean over frames of the distance between the sounds of two articulations.

    Frames with a missing marker are left out.

    Args:
        synthesizer: maps positions (..., P, 2) to acoustic features (..., F).
        softness: distances below this count quadratically, which helps an optimizer to close in on an exact solution.

    Example:
        >>> units = torch.tensor([[[0.0, 0.0]], [[2.0, 0.0]]])
        >>> loss = an.AcousticLoss(an.SoftKNNSynthesizer(units, features=torch.tensor([[0.0], [10.0]])))
        >>> loss(units[:1], units[1:])
        tensor(10.)
    """

    def __init__(self, synthesizer: nn.Module, softness: float = 0.0) -> None:
        super().__init__()
        self.synthesizer = synthesizer
        self.softness = softness

    def forward(self, output: Tensor, target: Tensor) -> Tensor:
        """Compare the positions `output` and `target` (..., P, 2). Returns one number."""
        return self.to_features(output, self.synthesizer(target))

    def to_features(self, output: Tensor, features: Tensor) -> Tensor:
        """Compare with `features` (..., F): real ones, or ones synthesized beforehand. Returns one number."""
        return mean_distance(self.synthesizer(output), features, softness=self.softness)
