"""Scoring blind inversion against measured movement.

For one speaker, an affine probe from the paths to the markers is fitted on training sentences, with each utterance's
mean removed on both sides. The score is Pearson's r on unseen sentences, averaged over the coordinates.
"""

from collections.abc import Callable, Iterable
from typing import NamedTuple

import torch
from torch import Tensor

from artnorm_torch.data.corpus import Corpus
from artnorm_torch.features.spectra import MFCC
from artnorm_torch.functional.metrics import correlation, covariance, spread
from artnorm_torch.functional.ridge import ridge
from artnorm_torch.functional.smoothing import smooth_path
from artnorm_torch.inversion import ArticulatoryFrontend, Mimicri
from artnorm_torch.inversion.examples import Example, examples_of, joined, measured_markers

BLIND = "MIMICRI"
BASELINE = "smoothed MFCCs"
ABLATION = "smoothed PCA"


class Probed(NamedTuple):
    """Test utterances whose inputs are the probe's predictions of their positions, which are those of `markers`.

    `weight` (D, 2P) is the probe itself.
    """

    examples: list[Example]
    markers: tuple[str, ...]
    weight: Tensor

    @property
    def correlation(self) -> float:
        return mean_correlation(self.examples)


def mean_correlation(examples: Iterable[Example]) -> float:
    """Pearson's r between the inputs and the positions, over all frames, averaged over the coordinates."""
    return float(correlation(*(torch.cat(side) for side in zip(*examples, strict=True))).nanmean())


def probe(train: list[Example], test: list[Example]) -> list[Example]:
    """Fit the probe on `train`, and return `test` with its predictions as inputs. Utterance means are removed."""
    return _predictions(_weight(train), test)


@torch.no_grad()
def probe_frontend(frontend: ArticulatoryFrontend, train: Corpus, test: Corpus) -> dict[str, Probed]:
    """Probe the front end, 13 MFCCs, and as many principal components of its features as it has dimensions.

    All three go through the front end's own smoother, so smoothing earns none of the difference.
    """
    model = frontend.mimicri
    markers = measured_markers(train)
    cepstra = MFCC(frontend.sample_rate, frontend.frame_rate, top_hz=8000).to(model.codebook.centre.device)
    own, plain = ([examples_of(f, part, markers) for part in (train, test)] for f in (frontend.features, cepstra))
    methods = {
        BLIND: (own, lambda features: model(features)[0]),
        BASELINE: (plain, _smoothed_components(plain[0], model, cepstra.coefficients)),
        ABLATION: (own, _smoothed_components(own[0], model, model.dims, model.codebook.scale)),
    }
    probed = {}
    for name, (parts, encode) in methods.items():
        seen, unseen = ([example.mapped(encode) for example in part] for part in parts)
        weight = _weight(seen)
        probed[name] = Probed(_predictions(weight, unseen), markers, weight)
    return probed


def _weight(train: list[Example]) -> Tensor:
    inputs, positions = joined(train, offset_weight=0)
    gram = inputs.T @ inputs
    return ridge(gram, inputs.T @ positions, 1e-8 * gram.diagonal() + 1e-12)


def _predictions(weight: Tensor, test: list[Example]) -> list[Example]:
    return [example.measured(offset_weight=0).mapped(lambda frames: frames @ weight.to(frames)) for example in test]


def _smoothed_components(
    train: list[Example], model: Mimicri, dims: int, scale: Tensor | None = None
) -> Callable[[Tensor], Tensor]:
    """The smoothed leading principal components of the inputs over `scale`, or over their own spread."""
    frames = torch.cat([example.inputs for example in train])
    centre = frames.nanmean(0)
    scale = spread(frames) if scale is None else scale
    axes = torch.linalg.eigh(covariance(frames / scale)).eigenvectors[:, -dims:]

    def encode(features: Tensor) -> Tensor:
        precisions = features.isfinite().all(-1) / model.codebook.variances.median()
        return smooth_path((features - centre) / scale @ axes, precisions, model.band)

    return encode
