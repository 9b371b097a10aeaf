"""MIMICRI: the smooth path that a sequence of features most probably came from."""

from dataclasses import asdict, fields
from typing import Any

import torch
from torch import Tensor, nn

from artnorm_torch.errors import InputError, check_known
from artnorm_torch.functional.devices import fitting, widened
from artnorm_torch.functional.padding import checked_lengths, inside
from artnorm_torch.functional.smoothing import Band, smooth_path
from artnorm_torch.inversion.clips import clips_of
from artnorm_torch.inversion.codebook import Codebook, take_saved_shapes
from artnorm_torch.inversion.fitting import MimicriFit
from artnorm_torch.inversion.options import FitOptions, plain


class Mimicri(nn.Module):
    """Blind inversion of a memoryless map whose input moved smoothly (Hogden et al.).

    A codebook turns each frame into a Gaussian, and the output is the most probable band-limited path through those.
    It equals the hidden input up to an affine map. Its dimensions are uncorrelated, and the smoothest comes first.

    Args:
        dims: dimensions of the path.
        cutoff_hz: the path holds no faster movement than this.
        frame_rate: frames a second.
        knee_hz: above this, the path's power is expected to fall by 6 dB an octave. None expects a flat spectrum.
        options: how to fit; the fields of `FitOptions`, such as `cells`, `kind`, `variances` and `steps`.

    Attributes:
        eigenvalues: how smooth each candidate dimension was in the closed-form fit, in falling order; 1 is perfect.

    Example:
        >>> hidden = torch.sin(torch.arange(500.0) / 4) + torch.sin(torch.arange(500.0) / 7)
        >>> features = torch.stack([hidden.exp(), hidden.sin()], -1)[None]
        >>> paths, _ = an.Mimicri(dims=1, cutoff_hz=3, frame_rate=50).fit(features)(features)
        >>> bool(torch.corrcoef(torch.stack([paths.flatten(), hidden]))[0, 1].abs() > 0.99)
        True
    """

    eigenvalues: Tensor

    def __init__(
        self, dims: int, cutoff_hz: float, frame_rate: float, knee_hz: float | None = None, **options: Any
    ) -> None:
        super().__init__()
        dims, cutoff_hz, frame_rate, knee_hz = map(plain, (dims, cutoff_hz, frame_rate, knee_hz))
        if not isinstance(dims, int) or not 1 <= dims <= 1024:
            raise InputError(f"dims must be a whole number from 1 to 1024, not {dims!r}")
        check_known("option", options, [field.name for field in fields(FitOptions)])
        self.dims = dims
        self.cutoff_hz = cutoff_hz
        self.frame_rate = frame_rate
        self.band = Band(cutoff_hz, frame_rate, knee_hz)
        self.options = FitOptions(**options)
        self.codebook = Codebook(dims)
        self.register_buffer("eigenvalues", torch.empty(0))
        self.register_load_state_dict_pre_hook(take_saved_shapes)

    def arguments(self) -> dict[str, Any]:
        return {"dims": self.dims} | asdict(self.band) | asdict(self.options)

    def extra_repr(self) -> str:
        return f"dims={self.dims}, cutoff_hz={self.cutoff_hz:g}, frame_rate={self.frame_rate:g}"

    @property
    def suggested_dims(self) -> int:
        """How many dimensions come before the largest proportional rise in roughness, `1 − eigenvalue`."""
        if len(self.eigenvalues) < 2:
            raise InputError("there are no eigenvalues to compare: the model needs a closed-form fit on varied data")
        return int((1 - self.eigenvalues).clamp(min=1e-6).log().diff().argmax()) + 1

    @fitting()
    def fit(self, features: Tensor, lengths: Tensor | None = None) -> "Mimicri":
        """Fit to `features` (B, T, D), NaN where missing, on their device. Returns itself, in eval mode."""
        if self.options.invariance:
            raise InputError("invariance needs audio to perturb: use fit_frontend")
        features = widened(_checked(features).detach())
        MimicriFit(self, clips_of(features, checked_lengths(features, lengths))).run()
        return self

    def forward(self, features: Tensor, lengths: Tensor | None = None) -> tuple[Tensor, Tensor]:
        """Take `features` (B, T, D), and their `lengths` (B,) if they are padded. NaN frames are filled from context.

        Returns the paths (B, T, dims), which are 0 in the padding, and their lengths.
        """
        features = _checked(features)
        lengths = checked_lengths(features, lengths)
        means, precisions = self.codebook(features)
        paths = smooth_path(means, precisions, self.band, inside(features, lengths))
        return paths.to(self.codebook.means.dtype), lengths


def _checked(features: Tensor) -> Tensor:
    features = torch.as_tensor(features)
    if features.ndim != 3:
        raise InputError(f"features must have shape (batch, frames, features), not {tuple(features.shape)}")
    return features
