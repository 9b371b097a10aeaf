"""Figures of normalizers."""

from collections.abc import Mapping, Sequence

import torch
from matplotlib.figure import Figure

from artnorm_torch.data.corpus import Speaker
from artnorm_torch.functional.devices import device_of
from artnorm_torch.normalization.fitting import Fit
from artnorm_torch.normalization.normalizer import Normalizer
from artnorm_torch.normalization.pairing import SpeakerPair
from artnorm_torch.plots.midsagittal import draw_mouth


@torch.no_grad()
def plot_normalizer(
    normalizer: Normalizer, pair: SpeakerPair, speakers: Mapping[str, Speaker], stacked: bool = False
) -> Figure:
    """The source, the target, and the output over the target, at one scale: side by side, or `stacked`."""
    figure = Figure((4.6, 9) if stacked else (12, 3.4), layout="constrained")
    first, second, third = figure.subplots(*((3, 1) if stacked else (1, 3)))
    palates = {name: speaker.palate for name, speaker in speakers.items()}
    source = pair.source
    target = pair.target
    output = normalizer(source.positions.to(device_of(normalizer)))
    draw_mouth(first, source.positions, source.markers, palates.get(source.speaker), "C0")
    draw_mouth(second, target.positions, target.markers, palates.get(target.speaker), "C1")
    draw_mouth(third, target.positions, [""] * len(target.markers), palates.get(target.speaker), "C1", "target")
    draw_mouth(third, output, source.markers, color="C0", label="output")
    third.legend(loc="lower left")
    titles = f"source: {source.speaker}", f"target: {target.speaker}", f"output of {normalizer.method}"
    width, height = (max(getattr(axes.viewLim, side) for axes in figure.axes) for side in ("width", "height"))
    for axes, title in zip(figure.axes, titles, strict=True):
        x, y = (second if axes is third else axes).viewLim.get_points().mean(0)
        axes.set(xlim=(x - width / 2, x + width / 2), ylim=(y - height / 2, y + height / 2))
        axes.set_title(title, parse_math=False)
    return figure


@torch.no_grad()
def plot_space(fits: Sequence[Fit]) -> Figure:
    """Every speaker as recorded, and in the common space."""
    figure = Figure((12, 4.5), layout="constrained")
    before, after = figure.subplots(1, 2)
    for number, fit in enumerate(fits):
        frames = fit.pair.source
        color = f"C{number}"
        names = [""] * len(frames.markers) if number else frames.markers
        output = fit.normalizer(frames.positions.to(device_of(fit)))
        draw_mouth(before, frames.positions, names, color=color, label=frames.speaker)
        draw_mouth(after, output, names, color=color)
    before.set_title("as recorded")
    after.set_title(f"common space, by {fits[0].normalizer.method}")
    figure.legend(loc="outside right center", ncols=1 + len(fits) // 16)
    return figure
