"""The map from a frame of features to a Gaussian in the continuity map."""

import math
from typing import Any

import torch
from torch import Tensor, nn

from artnorm_torch.errors import InputError
from artnorm_torch.functional.devices import full_precision, widened
from artnorm_torch.functional.kmeans import kmeans, nearest
from artnorm_torch.functional.padding import in_pieces
from artnorm_torch.inversion.options import FitOptions

MIN_VARIANCE = 1e-5  # of a cell, in a map of unit variance
BULK = 0.97  # the share of the frames that are surely not outliers
TRUSTED_REACH = 1 / 3
FRAMES_AT_ONCE = 4096


class Codebook(nn.Module):
    """Voronoi cells over standardized features, each with a Gaussian in a `dims`-dimensional map.

    A frame belongs to its nearest cell (`hard`), or to all by a softmax of its squared distances. Its mean is the mix
    of its cells' means, plus a linear term that all cells share (`soft`) or that each has of its own (`linear`).

    Attributes:
        centre, scale: (D,), which standardize the features.
        reach: the standardized distance from the centre beyond which a frame counts as missing.
        bounds: (2, D), within which standardized features are held, since cells extrapolate badly.
        width: the softmax is of squared distances over this.
        centroids: (K, D). Those of hard cells get no gradient, so they are a buffer.
        means: (K, dims).
        slopes: (S, D, dims), where S is 0 for hard cells, 1 for soft and K for linear.
        log_variances: (K,).
    """

    centre: Tensor
    scale: Tensor
    reach: Tensor
    bounds: Tensor
    width: Tensor
    centroids: Tensor
    means: Tensor
    slopes: Tensor
    log_variances: Tensor

    def __init__(self, dims: int) -> None:
        super().__init__()
        self.dims = dims
        for name in ("centre", "scale", "reach", "bounds", "width"):
            self.register_buffer(name, torch.empty(0))
        for name in ("centroids", "means", "slopes", "log_variances"):
            self.register_parameter(name, nn.Parameter(torch.empty(0)))
        self.register_load_state_dict_pre_hook(_take_saved_kind)
        self.register_load_state_dict_pre_hook(take_saved_shapes)

    def arguments(self) -> dict[str, Any]:
        return {"dims": self.dims}

    @property
    def cells(self) -> int:
        return self.centroids.shape[0]

    @property
    def kind(self) -> str:
        return "linear" if self.slopes.shape[0] == self.cells else ("hard", "soft")[self.slopes.shape[0]]

    @property
    def variances(self) -> Tensor:
        """Each cell's variance (K,)."""
        return widened(self.log_variances).exp() + MIN_VARIANCE

    @property
    def coefficients(self) -> Tensor:
        """The means, then the slopes (U, dims). A frame's mean is its row of `design` times these."""
        return widened(torch.cat([self.means, self.slopes.flatten(0, 1)]))

    @torch.no_grad()
    def set_coefficients(self, coefficients: Tensor) -> None:
        self.means.copy_(coefficients[: self.cells])
        self.slopes.copy_(coefficients[self.cells :].reshape(self.slopes.shape))

    def with_dims(self, dims: int, variance: float) -> "Codebook":
        """A copy of the cells over a new map of `dims` dimensions, with means of zero."""
        codebook = Codebook(dims).to(self.centre)
        blank = {
            name: self.get_parameter(name).new_zeros(*self.get_parameter(name).shape[:-1], dims)
            for name in ("means", "slopes")
        }
        blank["log_variances"] = torch.full_like(self.log_variances, math.log(variance))
        codebook.load_state_dict(self.state_dict() | blank)
        return codebook

    @torch.no_grad()
    def place(self, frames: Tensor, kind: str, cells: int, options: FitOptions) -> None:
        """Lay up to `cells` cells, none empty, over finite `frames` (N, D) that are in random order."""
        exact = frames.double()
        outlier_distance = options.outlier_distance
        if outlier_distance is not None:
            deviations = (exact - exact.median(0).values).abs()
            distances = (deviations / _positive(_bulk(deviations), deviations.amax(0))).norm(dim=1)
            exact = exact[distances <= outlier_distance * _positive(_bulk(distances), math.inf)]
        centre = exact.mean(0)
        spread = exact.std(0, correction=0)
        if options.scaling == "shared":
            spread = spread.square().mean().sqrt().expand_as(centre)
        varies = spread > 4 * torch.finfo(frames.dtype).eps * centre.abs()
        self.centre = centre.to(frames)
        self.scale = torch.where(varies, spread, math.inf).to(frames)
        points = (exact.to(frames) - self.centre) / self.scale
        self.reach = (outlier_distance or math.inf) * _positive(_bulk(points.norm(dim=1)), math.inf)
        margin = 0.01 if outlier_distance else math.inf
        self.bounds = torch.stack([points.amin(0) - margin, points.amax(0) + margin])

        # k-means would be most of the time of a fit of plain hard cells, which gain nothing from a finer one.
        rough_will_do = kind == "hard" and options.variances == "fixed"
        if rough_will_do:
            points = points[: 24 * cells]
        centroids, labels = kmeans(points.float(), cells, 4 if rough_will_do else 10, options.seed)
        centroids = centroids.to(frames)
        self.width = (options.softness * (points - centroids[labels]).square().sum(1).mean()).clamp(min=1e-4)
        slopes = {"hard": 0, "soft": 1, "linear": len(centroids)}[kind]
        self.set_centroids(centroids, learned=kind != "hard")
        self.means = nn.Parameter(frames.new_zeros(len(centroids), self.dims))
        self.slopes = nn.Parameter(frames.new_zeros(slopes, frames.shape[1], self.dims))
        self.log_variances = nn.Parameter(frames.new_zeros(len(centroids)))

    def set_centroids(self, centroids: Tensor, learned: bool) -> None:
        """Hold `centroids` (K, D) as a parameter or, unless they are `learned`, as a buffer."""
        if learned != isinstance(self.centroids, nn.Parameter):
            del self.centroids
        if learned:
            self.centroids = nn.Parameter(centroids)
        else:
            self.register_buffer("centroids", centroids)

    def standardize(self, features: Tensor) -> tuple[Tensor, Tensor]:
        """`features` (..., D) standardized, with 0 where they are missing or out of reach, and which are not (...)."""
        if not self.cells:
            raise InputError("the model is not fitted yet: call fit first")
        if features.shape[-1] != self.centre.shape[0]:
            raise InputError(f"the model was fitted on {len(self.centre)} features a frame, not {features.shape[-1]}")
        centre = widened(self.centre)
        points = (features - centre).to(centre.dtype)
        distances = (points.detach() / self.scale).norm(dim=-1)
        seen = distances.isfinite() & (distances <= self.reach)
        return (torch.where(seen[..., None], points, 0) / self.scale).clamp(self.bounds[0], self.bounds[1]), seen

    def labels(self, points: Tensor) -> Tensor:
        """The nearest cell (...) of standardized `points` (..., D)."""
        with full_precision(points):
            if torch.compiler.is_compiling():
                return self._closeness(points).argmax(-1)
            return nearest(points.flatten(0, -2), widened(self.centroids)).view(points.shape[:-1])

    def memberships(self, points: Tensor) -> Tensor:
        """Each cell's share (..., K) of standardized `points` (..., D)."""
        if self.kind == "hard":
            return (self.labels(points)[..., None] == torch.arange(self.cells, device=points.device)).to(points.dtype)
        with full_precision(points):
            scores = self._closeness(points)
            # Far cells are held at e⁻³⁰, since denormal numbers would make every later product slow.
            return torch.maximum(scores, scores.detach().amax(-1, keepdim=True) - 30).softmax(-1)

    def design(self, points: Tensor) -> Tensor:
        """The terms (..., U) that `coefficients` weigh, for standardized `points` (..., D)."""
        shares = self.memberships(points)
        if self.kind == "hard":
            return shares
        if self.kind == "soft":
            return torch.cat([shares, points], -1)
        return torch.cat([shares, (shares[..., None] * (points[..., None, :] - self.centroids)).flatten(-2)], -1)

    def evaluate(self, points: Tensor, coefficients: Tensor) -> Tensor:
        """`design(points) @ coefficients` (..., n), for any `coefficients` (U, n)."""
        if self.kind == "hard":
            return coefficients[self.labels(points)]
        with full_precision(points):
            return self.design(points) @ coefficients

    def forward(self, features: Tensor) -> tuple[Tensor, Tensor]:
        """`features` (B, T, D) to means (B, T, dims) and precisions (B, T). Missing frames have precision 0."""
        if torch.compiler.is_compiling():
            gaussians = self._gaussians(features)
        else:
            frames = features.flatten(0, 1)[None]
            gaussians = in_pieces(self._gaussians, frames, FRAMES_AT_ONCE)[0].unflatten(0, features.shape[:2])
        return gaussians[..., :-1], gaussians[..., -1]

    def _gaussians(self, features: Tensor) -> Tensor:
        points, seen = self.standardize(features)
        variances = nn.functional.pad(self.variances, (0, self.slopes.shape[0] * self.slopes.shape[1]))
        mixed = self.evaluate(points, torch.cat([self.coefficients, variances[:, None]], 1))
        # Few frames were fitted far from the centre, so out there context is trusted more.
        extra_variance = (points.norm(dim=-1, keepdim=True) / self.reach - TRUSTED_REACH).relu().square()
        return torch.cat([mixed[..., :-1], seen[..., None] / (mixed[..., -1:] + extra_variance)], -1)

    def _closeness(self, points: Tensor) -> Tensor:
        """Minus the squared distance to each centroid over the width, up to a term that all share."""
        centroids = widened(self.centroids)
        scaled = centroids / self.width
        return nn.functional.linear(points, 2 * scaled, -(scaled * centroids).sum(1))


def _take_saved_kind(codebook: Codebook, state: dict[str, Tensor], prefix: str, *_: Any) -> None:
    """A hook that makes the centroids a buffer if the saved cells are hard, which have no slopes."""
    learned = len(state.get(f"{prefix}slopes", codebook.slopes)) > 0
    if learned != isinstance(codebook.centroids, nn.Parameter):
        codebook.set_centroids(codebook.centroids.detach(), learned)


def take_saved_shapes(module: nn.Module, state: dict[str, Tensor], prefix: str, *_: Any) -> None:
    """A hook that lets a module load a state whose shapes came from other data, as when it is not yet fitted."""
    for name, tensor in (*module.named_parameters(recurse=False), *module.named_buffers(recurse=False)):
        saved = state.get(prefix + name, tensor)
        if name == "means" and saved.numel() and saved.shape[1] != module.dims:
            raise InputError(f"the saved map has {saved.shape[1]} dimensions, not {module.dims}")
        if saved.shape == tensor.shape:
            continue
        blank = torch.empty_like(saved, device=tensor.device)
        if isinstance(tensor, nn.Parameter):
            tensor.data = blank  # an optimizer may hold it already
        else:
            setattr(module, name, blank)


def _bulk(values: Tensor) -> Tensor:
    """The value that the share `BULK` of `values` (N, ...) do not exceed."""
    return values.kthvalue(math.ceil(BULK * len(values)), 0).values


def _positive(values: Tensor, fallback: Tensor | float) -> Tensor:
    return torch.where(values > 0, values, fallback).clamp(min=torch.finfo(values.dtype).tiny)
