"""From a front end's nameless dimensions to named markers in millimetres, learned from utterances with tracks."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor

from artnorm_torch.data.corpus import Utterance
from artnorm_torch.data.markers import articulators
from artnorm_torch.errors import InputError
from artnorm_torch.functional.devices import device_of
from artnorm_torch.functional.metrics import covariance, spread
from artnorm_torch.functional.ridge import fill_gaps
from artnorm_torch.functional.smoothing import smooth_path
from artnorm_torch.inversion.frontend import ArticulatoryFrontend
from artnorm_torch.inversion.mimicri import Mimicri
from artnorm_torch.inversion.tracker import MarkerHead, MarkerTracker, taps

TAP_SECONDS = (-0.12, -0.06, 0.0, 0.06, 0.12)
PENALTIES = tuple(10 ** (power / 2) for power in range(-8, 5))  # ridge, on inputs of unit mean variance
FOLDS = 4
OFFSET_WEIGHT = 0.3  # of an utterance's mean: sensors shift between utterances, and audio cannot explain that
SUPERVISED_VARIANCE = 0.3
SAME_SPACE_MM = 8.0  # speakers whose markers lie further apart than this, on average, have not been normalized


class Example(NamedTuple):
    """One utterance's frames: some `inputs` (T, D), and the `positions` (T, 2P) measured then, NaN where missing."""

    inputs: Tensor
    positions: Tensor

    def mapped(self, function: Callable[[Tensor], Tensor]) -> "Example":
        """With `function` applied to the inputs, as to a batch of one."""
        return Example(function(self.inputs[None])[0], self.positions)

    def measured(self, offset_weight: float = 1.0) -> "Example":
        """The frames that have both, with the utterance's mean scaled by `offset_weight` on both sides."""
        kept = self.inputs.isfinite().all(1) & self.positions.isfinite().any(1)
        return Example(*(side[kept] - (1 - offset_weight) * side[kept].nanmean(0) for side in self))


@torch.no_grad()
def examples_of(features: Any, utterances: Iterable[Utterance], markers: Sequence[str]) -> list[Example]:
    """Each utterance's `features` (a module such as `MFCC`) beside its `markers`."""
    device, examples = device_of(features), []
    for utterance in utterances:
        waveform = utterance.audio_at(features.sample_rate).to(device)
        frames = features(waveform[None], torch.tensor([len(waveform)]))[0][0]
        positions = utterance.track.select(markers).at(torch.arange(len(frames)).double() / features.frame_rate)
        examples.append(Example(frames, positions.flatten(1).to(frames)))
    return examples


def measured_markers(utterances: Iterable[Utterance]) -> tuple[str, ...]:
    """The articulators that every utterance names and some have measured, in the first one's order."""
    names, measured = [], set()
    for track in (utterance.track for utterance in utterances):
        names.append(track.markers)
        present = track.positions.isfinite().all(2).any(0).tolist()
        measured |= {name for name, there in zip(track.markers, present, strict=True) if there}
    if not names or not (markers := articulators(n for n in names[0] if n in measured.intersection(*names))):
        raise InputError("there are no utterances, or they share no measured marker")
    return markers


def joined(examples: Iterable[Example], offset_weight: float) -> Example:
    """All measured frames in one float64 example, centred. Missing markers take their expected positions."""
    measured = [example.measured(offset_weight) for example in examples]
    inputs, positions = (torch.cat(side).double() for side in zip(*measured, strict=True))
    if len(inputs) < 2 * FOLDS:
        raise InputError(f"the tracks and the audio overlap in only {len(inputs)} frames")
    return Example(inputs - inputs.mean(0), fill_gaps(positions - positions.nanmean(0), covariance(positions)))


@torch.no_grad()
def calibrate(
    frontend: ArticulatoryFrontend, utterances: Iterable[Utterance], supervised: bool = False
) -> MarkerTracker:
    """Learn where the markers are from `utterances` that have audio and tracks. `frontend` is left as it is.

    The positions are in the tracks' space: one speaker's, or a common one if they were normalized into it.

    Args:
        supervised: use the front end's features but not its blind map, and regress the markers on all of them.
            This is the ceiling, and needs more utterances.
    """
    utterances = sorted(utterances, key=lambda utterance: str(utterance.group))  # so that folds part the sentences
    markers = measured_markers(utterances)
    examples = examples_of(frontend.features, utterances, markers)
    _check_one_space(examples, [utterance.speaker for utterance in utterances])
    if supervised:
        frontend = ArticulatoryFrontend(frontend.features, _regressed(frontend.mimicri, examples))
    lags = [round(seconds * frontend.frame_rate) for seconds in TAP_SECONDS]
    examples = [example.mapped(lambda features: taps(frontend.mimicri(features)[0], lags)) for example in examples]
    weight = _regress(examples)
    bias = torch.cat([positions - inputs @ weight for inputs, positions in examples]).nanmean(0)
    return MarkerTracker(frontend, MarkerHead(markers, lags, weight, bias).eval()).eval()


def _regressed(blind: Mimicri, examples: list[Example]) -> Mimicri:
    """`blind`'s cells and smoother, with the standardized markers as its map."""
    positions = torch.cat([example.positions for example in examples])
    model = Mimicri(**blind.arguments() | {"dims": positions.shape[1]})
    model.codebook = codebook = blind.codebook.with_dims(model.dims, SUPERVISED_VARIANCE)
    # The constant terms are shares of one, so they are brought to the scale of the standardized features.
    units = torch.ones_like(codebook.coefficients[:, :1])
    units[: codebook.cells] = codebook.cells**0.5

    def terms(features: Tensor) -> Tensor:
        return codebook.design(codebook.standardize(features)[0])

    mean = torch.stack([terms(example.inputs).sum(0) for example in examples]).sum(0) / len(positions)

    def smoothed(features: Tensor) -> Tensor:
        return smooth_path((terms(features) - mean) * units.T, codebook(features)[1], model.band)

    coefficients = units * _regress([example.mapped(smoothed) for example in examples]) / spread(positions)
    coefficients[: codebook.cells] -= mean @ coefficients
    codebook.set_coefficients(coefficients)
    return model


def _regress(examples: list[Example]) -> Tensor:
    """Ridge weights (D, 2P), with the penalty that best predicts each run of frames from the others."""
    inputs, positions = joined(examples, OFFSET_WEIGHT)
    gram, cross, scale = inputs.T @ inputs, inputs.T @ positions, spread(positions)
    penalties = gram.new_tensor(PENALTIES) * (gram.diagonal().mean() + 1e-12)

    def weights(gram: Tensor, cross: Tensor) -> Tensor:
        values, vectors = torch.linalg.eigh(gram)
        return vectors @ (vectors.T @ cross / (values[:, None] + penalties[:, None, None]))

    errors = sum(
        ((x @ weights(gram - x.T @ x, cross - x.T @ y) - y) / scale).square().sum((1, 2))
        for x, y in zip(inputs.chunk(FOLDS), positions.chunk(FOLDS), strict=True)
    )
    return weights(gram, cross)[torch.as_tensor(errors).argmin()].to(examples[0].inputs)


def _check_one_space(examples: list[Example], speakers: list[str]) -> None:
    centres = {
        name: torch.cat([e.positions for e, own in zip(examples, speakers, strict=True) if own == name]).nanmean(0)
        for name in dict.fromkeys(speakers)
    }
    for name, centre in centres.items():
        if (distance := (centre - centres[speakers[0]]).view(-1, 2).norm(dim=1).nanmean()) > SAME_SPACE_MM:
            raise InputError(
                f"the markers of {speakers[0]} and {name} lie {distance:.0f} mm apart: calibrate on one speaker, "
                "or normalize the tracks into one space first (fit_speaker_space)"
            )
