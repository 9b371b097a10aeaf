"""What a calibration regresses the markers on, and how the weights that it finds become a tracker."""

import copy

import torch
from torch import Tensor, nn

from artnorm_torch.data.markers import find_marker
from artnorm_torch.functional.devices import device_of
from artnorm_torch.functional.metrics import spread, variance
from artnorm_torch.functional.smoothing import smooth_path
from artnorm_torch.inversion.examples import Example, pooled
from artnorm_torch.inversion.frontend import ArticulatoryFrontend
from artnorm_torch.inversion.mimicri import Mimicri
from artnorm_torch.inversion.readout import Readout
from artnorm_torch.inversion.tracker import MarkerTracker, taps

TAP_SECONDS = (-0.12, -0.06, 0.0, 0.06, 0.12)
# Each kind of predictor gets this much variance in all, so the penalty holds back those with little the most.
# These were chosen on validation sentences; see docs/tracking.md.
SHARES = {"paths": 0.05, "changes": 0.05, "markers": 0.45, "terms": 0.45}
TRUST = 0.6  # a marker is first taken to follow its namesake in the starting tracker this closely


class Predictors:
    """The predictors of a frame, which are all linear in the codebook's terms, in this order:

    - the front end's paths;
    - their changes over a few lags;
    - the markers of the tracker that it starts from, if any;
    - if `supervised`, each of the codebook's terms, smoothed as the paths are. A student's terms are its features.
    """

    def __init__(self, start: ArticulatoryFrontend | MarkerTracker, supervised: bool) -> None:
        self.frontend = start.frontend if isinstance(start, MarkerTracker) else start
        self.head = start.head if isinstance(start, MarkerTracker) else None
        self.supervised = supervised
        self.model = copy.deepcopy(self.frontend.mimicri).float()
        self.is_student = isinstance(self.model, Readout)
        old_lags = self.head.lags if self.head else ()
        self.lags = sorted({*old_lags, *(round(seconds * self.frontend.frame_rate) for seconds in TAP_SECONDS)})

        # All but the terms are the paths at those lags, times a matrix.
        dims = self.model.dims
        picks = torch.eye(len(self.lags) * dims, device=device_of(self.model)).split(dims, 1)
        at = dict(zip(self.lags, picks, strict=True))
        blocks = {"paths": at[0], "changes": torch.cat([at[lag] - at[0] for lag in self.lags if lag], 1)}
        if self.head:
            blocks["markers"] = torch.cat([at[lag] for lag in old_lags], 1) @ self.head.weight.float()
        self.mixing = torch.cat(list(blocks.values()), 1)
        self.widths = {name: block.shape[1] for name, block in blocks.items()}
        if supervised:
            self.widths["terms"] = self.model.in_features if self.is_student else len(self.model.codebook.coefficients)

    def __call__(self, features: Tensor) -> Tensor:
        """The predictors (1, T, D) of one utterance's `features` (1, T, F)."""
        mixed = taps(self.model(features)[0], self.lags) @ self.mixing
        if not self.supervised:
            return mixed
        if self.is_student:
            return torch.cat([mixed, features], 2)
        codebook = self.model.codebook
        terms = codebook.design(codebook.standardize(features)[0])
        terms[..., : codebook.cells] = self._balanced(terms[..., : codebook.cells])
        return torch.cat([mixed, smooth_path(terms, codebook(features)[1], self.model.band)], 2)

    def scales(self, examples: list[Example]) -> Tensor:
        """The factors (D,) that give each kind of predictor in `examples` its share of the variance."""
        variances = variance(pooled(examples).inputs).split(list(self.widths.values()))
        scales = []
        for name, own in zip(self.widths, variances, strict=True):
            each = own if name == "markers" else own.mean().expand_as(own)  # markers differ in range, not in worth
            scales.append((SHARES[name] / len(own) / each.clamp(min=1e-6)).sqrt())
        return torch.cat(scales)

    def prior(self, examples: list[Example], markers: tuple[str, ...]) -> Tensor:
        """The weights (D, 2P) under which each of `markers` follows its namesake in the starting tracker, if any."""
        inputs, positions = pooled(examples)
        weights = inputs.new_zeros(inputs.shape[1], positions.shape[1])
        first = self.widths["paths"] + self.widths["changes"]
        for old, name in enumerate(self.head.markers if self.head else ()):
            new = markers.index(name) if name in markers else find_marker(markers, name)
            if new is not None:
                weights[first + 2 * old, 2 * new] = weights[first + 2 * old + 1, 2 * new + 1] = TRUST
        return weights * spread(positions) / spread(inputs)[:, None]

    def modules(self, weight: Tensor) -> tuple[ArticulatoryFrontend, Tensor]:
        """A front end, and its head's weight (lags·dims, 2P), that together give `predictors @ weight`."""
        on_paths, on_terms = weight.tensor_split([self.mixing.shape[1]])
        on_taps = self.mixing @ on_paths
        if not self.supervised:
            return self.frontend, on_taps

        # What the terms add to each coordinate becomes a further dimension of the path, which the head passes on.
        model = self.model.extended(on_terms) if self.is_student else self._extended(on_terms)
        added = weight.shape[1]
        on_taps = nn.functional.pad(on_taps.unflatten(0, (len(self.lags), -1)), (0, 0, 0, added))
        on_taps[self.lags.index(0), -added:] = torch.eye(added, device=weight.device)
        return ArticulatoryFrontend(self.frontend.features, model.to(weight.device)), on_taps.flatten(0, 1)

    def _extended(self, on_terms: Tensor) -> Mimicri:
        """A copy of the model with further dimensions, which are its terms times `on_terms` (U, N)."""
        old = self.model.codebook
        means, slopes = on_terms.tensor_split([old.cells])
        coefficients = torch.cat([old.coefficients, torch.cat([self._balanced(means.T).T, slopes])], 1)
        model = Mimicri(**self.model.arguments() | {"dims": coefficients.shape[1]})
        model.codebook = old.with_dims(model.dims, 1.0)
        model.codebook.set_coefficients(coefficients)
        model.codebook.log_variances.copy_(old.log_variances)
        return model

    @staticmethod
    def _balanced(shares: Tensor) -> Tensor:
        """The cells' `shares` (..., K), centred and on the scale of standardized features. The map is symmetric."""
        return (shares - shares.mean(-1, keepdim=True)) * shares.shape[-1] ** 0.5
