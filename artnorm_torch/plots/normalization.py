"""Figures of what normalizers do."""

from collections import Counter
from collections.abc import Sequence
from itertools import cycle

import numpy as np
import torch
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from torch import Tensor

from artnorm_torch.data.corpus import Utterance
from artnorm_torch.data.labels import SILENCES
from artnorm_torch.data.markers import tongue_markers
from artnorm_torch.functional.devices import device_of
from artnorm_torch.functional.kmeans import kmeans
from artnorm_torch.normalization.fitting import Fit
from artnorm_torch.normalization.frames import Frames
from artnorm_torch.normalization.normalizer import Normalizer
from artnorm_torch.plots.figures import CARD_INCHES, as_written
from artnorm_torch.plots.midsagittal import curve_through
from artnorm_torch.plots.scene import Scene
from artnorm_torch.plots.utterance import marker_rows, plot_rows

LABELS_SHOWN = 3
COMMON_LABELS = 20  # among which the most unlike are chosen
SHAPES = "os^vD<>ph*"
NAMED_SPEAKERS = 10
# A speaker's frames, their positions (N, P, 2) as they are to be drawn, and a label (N,) for each.
Speaker = tuple[Frames, Tensor, np.ndarray]


@torch.no_grad()
def plot_before_and_after(fits: Sequence[Fit]) -> Figure:
    """Each speaker's mean positions in a few unlike sounds, as recorded and normalized. A pair's target is in both."""
    sources, target = _labels(fits)
    before = [(fit.pair.source, fit.pair.source.positions, own) for fit, own in zip(fits, sources, strict=True)]
    after = [
        (frames, fit.normalizer(positions.to(device_of(fit))).cpu(), own)
        for fit, (frames, positions, own) in zip(fits, before, strict=True)
    ]
    if len(fits) == 1:
        reference = (fits[0].pair.target, fits[0].pair.target.positions, target)
        before.append(reference)
        after.append(reference)
    labels = _most_unlike(after)

    figure = Figure((8, 3.6), layout="constrained")
    first, second = figure.subplots(1, 2)
    _draw_means(first, before, labels)
    _draw_means(second, after, labels)
    normalizer = fits[0].normalizer
    if normalizer.palate is not None:
        second.plot(*normalizer.palate.cpu().T, color="0.3", linewidth=2, label="palate")
    first.set_title("as recorded")
    second.set_title(f"normalized by {normalizer.method}", parse_math=False)
    for number, label in enumerate(labels):
        first.plot([], [], color=f"C{number}", linewidth=3, label=as_written(label))
    for (frames, _, _), shape in zip(before if len(before) <= NAMED_SPEAKERS else (), SHAPES, strict=False):
        first.plot([], [], shape, color="0.4", label=as_written(frames.speaker))
    figure.legend(loc="outside lower center", ncols=7, columnspacing=1, frameon=False, fontsize=9)
    return figure


def plot_example(normalizer: Normalizer, utterance: Utterance) -> Figure:
    """The coordinates that move most in one of the source's utterances, raw and normalized."""
    scene = Scene.of(utterance, {"normalized": normalizer.apply_to(utterance.track, check=False)}, "raw", None, None)
    return plot_rows(scene, marker_rows(scene, most=3), CARD_INCHES[0])


def _labels(fits: Sequence[Fit]) -> tuple[list[np.ndarray], np.ndarray]:
    """A label for each frame of each source, and of the target.

    Without labels, the target's frames are sorted into a few postures, which the frames that are paired with them take.
    """
    target = fits[0].pair.target
    sources = [fit.pair.source.labels for fit in fits]
    own = [*sources, target.labels] if len(fits) == 1 else sources
    if set.intersection(*(set(labels) for labels in own)) - set(SILENCES):
        return sources, target.labels
    if not all(fit.method.paired for fit in fits):
        return [np.full(len(labels), "mean") for labels in sources], np.full(len(target.positions), "mean")
    postures = np.char.add("posture ", (kmeans(target.standard_positions, LABELS_SHOWN)[1].numpy() + 1).astype(str))
    sources = [np.full(len(labels), "", postures.dtype) for labels in sources]
    for fit, labels in zip(fits, sources, strict=True):
        labels[fit.pair.pairing.source] = postures[fit.pair.pairing.target]
    return sources, postures


def _most_unlike(speakers: Sequence[Speaker]) -> list[str]:
    """Of the commonest labels that everyone has, those that lie furthest apart in the first speaker."""
    _, positions, own = speakers[0]
    shared = set.intersection(*(set(labels) for _, _, labels in speakers)) - set(SILENCES)
    common = [label for label, _ in Counter(own).most_common() if label in shared][:COMMON_LABELS]
    if len(common) <= LABELS_SHOWN:
        return sorted(common)
    means = torch.stack([positions[own == label].nanmean(0).flatten() for label in common]).nan_to_num()
    distances = torch.cdist(means, means)
    chosen = [int(distances.amax(1).argmax())]
    while len(chosen) < LABELS_SHOWN:
        chosen.append(int(distances[chosen].amin(0).argmax()))
    return sorted(common[index] for index in set(chosen))


def _draw_means(axes: Axes, speakers: Sequence[Speaker], labels: Sequence[str]) -> None:
    for (frames, positions, own), shape in zip(speakers, cycle(SHAPES)):
        tongue = sorted(tongue_markers(frames.markers), key=lambda index: float(positions[:, index, 0].nanmean()))
        for number, label in enumerate(labels):
            means = positions[own == label].nanmean(0)
            axes.plot(*curve_through(means[tongue]).T, color=f"C{number}", linewidth=1, alpha=0.7)
            axes.plot(*means.T, shape, color=f"C{number}", markersize=4.5, markeredgewidth=0, alpha=0.8)
    frames, positions, _ = speakers[0]
    for name, place in zip(frames.markers, positions.nanmean(0).tolist(), strict=True):
        axes.annotate(name, place, (7, -9), textcoords="offset points", fontsize=8, parse_math=False)
    axes.set(xlabel="forward (mm)", ylabel="up (mm)")
    axes.margins(0.1)
    axes.set_aspect("equal", "datalim")
