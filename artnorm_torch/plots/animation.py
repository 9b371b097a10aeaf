"""The mouth in motion, seen from the side, as a GIF."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import cycle
from pathlib import Path
from typing import Any

import numpy as np
import torch
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from PIL import Image
from torch import Tensor

from artnorm_torch.checks.mistracks import without_mistracks
from artnorm_torch.data.corpus import Utterance
from artnorm_torch.data.files.disk import writing
from artnorm_torch.data.markers import common_name, tongue_markers
from artnorm_torch.data.track import Track
from artnorm_torch.errors import InputError
from artnorm_torch.plots.figures import as_written
from artnorm_torch.plots.midsagittal import curve_through
from artnorm_torch.plots.scene import COLORS, Scene
from artnorm_torch.plots.utterance import draw_labels, draw_spectrogram

FRAMES_A_SECOND = 25
MOST_FRAMES = 3000
MARGIN_MM = 9.0
FLESH = "#d9667a"
LIP_MM = 9.0  # how thick a lip is drawn


def animate_mouth(
    utterance: Utterance | Track,
    path: str | Path,
    overlays: Mapping[str, Track] | None = None,
    name: str = "measured",
    start: float | None = None,
    end: float | None = None,
    palate: Tensor | None = None,
    speed: float = 0.5,
) -> None:
    """Write a GIF of the lips, the jaw and a curve through the tongue's markers, over the spectrogram and labels.

    Markers whose names do not say what they are, such as ch3, are dots.

    Args:
        utterance: this, `overlays`, `name`, `start` and `end` are as for `plot_utterance`.
        path: the file.
        palate: its outline (N, 2), in the frame of the utterance's track.
        speed: 1 is real time.

    Returns:
        Nothing.

    Example:
        >>> corpus = an.load_corpus("simulated", speakers=1, sentences=1)
        >>> animate_mouth(corpus[0], "mouth.gif", palate=corpus.speakers["F1"].palate, end=0.3)
    """
    scene = Scene.of(utterance, overlays, name, start, end)
    if not 0 < (scene.end - scene.start) * FRAMES_A_SECOND <= MOST_FRAMES * speed:
        raise InputError(f"speed must be above 0, and a GIF may last {MOST_FRAMES // FRAMES_A_SECOND} s at most")
    times = torch.arange(scene.start, scene.end, speed / FRAMES_A_SECOND, dtype=torch.float64)
    figure = Figure((5.6, 4.6), dpi=90)
    canvas = FigureCanvasAgg(figure)
    axes = figure.add_axes((0.11, 0.33, 0.86, 0.6))
    frames = {
        legend: replace(track, positions=without_mistracks(track.positions)).at(times)  # or the mouth would be a speck
        for legend, track in scene.tracks.items()
    }
    _draw_stage(axes, scene, list(frames.values()), palate)
    mouths = [
        Mouth(axes, track.markers, frames[legend], legend, color)
        for (legend, track), color in zip(scene.tracks.items(), cycle([FLESH, *COLORS[2:]]))
    ]
    axes.legend(loc="lower left", frameon=False, fontsize=8)
    cursors = [strip.axvline(scene.start, color="tab:red", animated=True) for strip in _draw_strips(figure, scene)]

    canvas.draw()
    still = canvas.copy_from_bbox(figure.bbox)

    def draw(number: int) -> Image.Image:
        canvas.restore_region(still)
        for cursor in cursors:
            cursor.set_xdata([float(times[number])] * 2)
        for artist in [*cursors, *(part for mouth in mouths for part in mouth.at(number))]:
            figure.draw_artist(artist)
        return Image.fromarray(np.asarray(canvas.buffer_rgba())).convert("RGB")

    # One palette, of a frame with no gap, serves them all. So nothing flickers, and only what moves is stored.
    fullest = int(torch.cat(list(frames.values()), 1).isfinite().sum((1, 2)).argmax())
    palette = draw(fullest).quantize(128, Image.Quantize.FASTOCTREE)
    images = [draw(number).quantize(palette=palette, dither=Image.Dither.NONE) for number in range(len(times))]
    with writing(path) as partial:
        images[0].save(
            partial, "gif", save_all=True, append_images=images[1:], duration=1000 // FRAMES_A_SECOND, loop=0
        )


class Mouth:
    """The moving parts of one track, whose `positions` (T, P, 2) are those of the GIF's frames."""

    def __init__(self, axes: Axes, markers: Sequence[str], positions: Tensor, legend: str, color: str) -> None:
        self.positions = positions
        forward = positions[..., 0].nanmedian(0).values
        self.tongue = sorted(tongue_markers(markers), key=lambda index: float(forward[index].nan_to_num()))
        kinds = [common_name(name) for name in markers]
        self.lips = [index for index, kind in enumerate(kinds) if kind in ("UL", "LL")]
        self.jaw = [index for index, kind in enumerate(kinds) if kind == "JAW"]

        points_a_mm = axes.get_position().width * axes.figure.bbox.width / axes.figure.dpi * 72 / axes.viewLim.width
        style: dict[str, Any] = {"color": color, "alpha": 0.6, "animated": True, "markeredgewidth": 0}
        (self.curve,) = axes.plot([], [], linewidth=1.5 * points_a_mm, solid_capstyle="round", **style)
        (self.body,) = axes.fill([0], [0], color=color, alpha=0.18, linewidth=0, animated=True)
        (self.lip_marks,) = axes.plot([], [], "o", markersize=LIP_MM * points_a_mm, **style)
        (self.jaw_mark,) = axes.plot([], [], "^", markersize=0.7 * LIP_MM * points_a_mm, **style)
        (self.dots,) = axes.plot([], [], ".", color=color, markeredgecolor="0.2", markersize=7, animated=True)
        axes.plot([], [], color=color, linewidth=4, label=as_written(legend))
        text: dict[str, Any] = {
            "textcoords": "offset points",
            "xytext": (0, -11),
            "ha": "center",
            "fontsize": 7,
            "parse_math": False,
        }
        is_first = color == FLESH
        self.names = [axes.annotate(name, (0, 0), animated=True, **text) for name in markers if is_first]

    def at(self, number: int) -> list[Artist]:
        """Its parts, moved to that frame."""
        curve = curve_through(self.positions[number, self.tongue])
        places = self.positions[number].numpy()
        self.curve.set_data(*curve.T)
        self.body.set_xy(np.concatenate([curve, _underside(curve)]))
        self.lip_marks.set_data(*places[self.lips].T)
        self.jaw_mark.set_data(*places[self.jaw].T)
        self.dots.set_data(*places.T)
        for name, place in zip(self.names, places.tolist(), strict=False):
            name.xy = tuple(place)
        return [self.body, self.curve, self.lip_marks, self.jaw_mark, self.dots, *self.names]


def _underside(curve: np.ndarray) -> np.ndarray:
    """An outline (N, 2) that closes the tongue's `curve` from below. It only shows where the tongue is."""
    if len(curve) < 2:
        return np.zeros((1, 2))
    back, front = torch.from_numpy(curve[[0, -1]]).float()
    under = (back + front) / 2 + torch.tensor([0, -17])
    return curve_through(
        torch.stack([front, front + torch.tensor([-4, -7]), under, back + torch.tensor([-2, -9]), back])
    )


def _draw_stage(axes: Axes, scene: Scene, frames: Sequence[Tensor], palate: Tensor | None) -> None:
    """The palate, and limits that hold all the movement at one scale both ways."""
    points = [each.reshape(-1, 2) for each in frames]
    if palate is not None:
        points.append(palate.detach().cpu().float())
        axes.plot(*points[-1].T, color="0.25", linewidth=2.5, solid_capstyle="round", label="palate")
    finite = torch.cat(points)
    finite = finite[finite.isfinite().all(1)]
    low, high = finite.aminmax(dim=0) if len(finite) else torch.zeros(2, 2)
    box = torch.tensor(axes.bbox.size, dtype=torch.float32)
    half = box * ((high - low + 2 * MARGIN_MM) / box).max() / 2
    xlim, ylim = torch.stack([(low + high) / 2 - half, (low + high) / 2 + half], 1).tolist()
    axes.set(xlim=xlim, ylim=ylim, xlabel="forward (mm)", ylabel="up (mm)")
    axes.set_title(scene.title, fontsize=10, parse_math=False)
    axes.tick_params(labelsize=8)
    axes.spines[["top", "right"]].set_visible(False)


def _draw_strips(figure: Figure, scene: Scene) -> list[Axes]:
    """The spectrogram, and the tier with the longest labels under it."""
    sound = figure.add_axes((0.11, 0.11, 0.86, 0.11), xticks=[])
    labels = figure.add_axes((0.11, 0.06, 0.86, 0.05))
    if scene.utterance.waveform is not None:
        draw_spectrogram(sound, scene)
    if scene.tiers:
        draw_labels(labels, min(scene.tiers.values(), key=len), scene)
    for strip in (sound, labels):
        strip.set(xlim=(scene.start, scene.end), yticks=[])
    labels.xaxis.set_major_formatter("{x:g} s")
    labels.tick_params(labelsize=8)
    return [sound, labels]
