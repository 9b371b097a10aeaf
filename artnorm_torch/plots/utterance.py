"""One utterance on a time axis: its spectrogram, its labels and its trajectories."""

from collections.abc import Mapping, Sequence
from itertools import cycle
from typing import Any

import torch
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from torch import Tensor

from artnorm_torch.checks.mistracks import without_mistracks
from artnorm_torch.data.corpus import Label, Utterance
from artnorm_torch.data.files.audio import as_floats, resample_audio
from artnorm_torch.data.track import Track
from artnorm_torch.features.spectra import power_spectra
from artnorm_torch.plots.figures import as_written
from artnorm_torch.plots.scene import COLORS, Scene

SPECTROGRAM_RATE = 12_000  # so it reaches 6 kHz
WINDOW_SAMPLES = 72  # 6 ms, which shows formants and not harmonics
SPECTROGRAM_COLUMNS = 1200
RANGE_DB = 55
LEAST_RANGE_MM = 6.0  # of a row, so that a sensor's noise does not look like movement
DIRECTIONS = ("forward", "up")
# Each row's name, and for each legend the times (T,) and values (T,) of a line.
Rows = Mapping[str, Mapping[str, tuple[Tensor, Tensor]]]


def plot_utterance(
    utterance: Utterance | Track,
    overlays: Mapping[str, Track] | None = None,
    name: str = "measured",
    start: float | None = None,
    end: float | None = None,
) -> Figure:
    """Draw an utterance's spectrogram, labels and trajectories on one time axis.

    Args:
        utterance: or a bare track.
        overlays: other tracks of it, by legend, such as {"normalized": track}. Markers are matched by their usual
            names. A track that lies in another mouth is shifted onto the utterance's own, and the legend says so.
        name: the legend of the utterance's own track.
        start: in seconds. By default, where the track begins.
        end: by default, 10 seconds later.

    Returns:
        A Matplotlib figure, which `savefig` writes to a file.

    Example:
        >>> corpus = an.load_corpus("simulated", speakers=2, sentences=1)
        >>> normalized = an.fit_normalizer(corpus, "F1", "M1").apply_to(corpus[0].track)
        >>> plot_utterance(corpus[0], {"normalized": normalized}).savefig("utterance.png")
    """
    scene = Scene.of(utterance, overlays, name, start, end)
    title = scene.title if overlays else ", ".join(filter(None, [scene.title, name]))
    return plot_rows(scene, marker_rows(scene), width=10, title=title)


def marker_rows(scene: Scene, most: int | None = None) -> Rows:
    """A row for each coordinate of each marker, in millimetres, or for the `most` of them that move most."""
    rows: dict[str, dict[str, tuple[Tensor, Tensor]]] = {}
    for legend, track in scene.tracks.items():
        shown = (track.times >= scene.start) & (track.times <= scene.end)
        positions = without_mistracks(track.positions)[shown]
        for index, marker in enumerate(track.markers):
            for axis, direction in enumerate(DIRECTIONS):
                rows.setdefault(f"{marker} {direction}", {})[legend] = (track.times[shown], positions[:, index, axis])

    def movement(name: str) -> float:
        values = next(iter(rows[name].values()))[1]
        return float((values - values.nanmean()).abs().nanmean().nan_to_num())

    kept = sorted(rows, key=movement, reverse=True)[:most]
    return {name: lines for name, lines in rows.items() if name in kept}


def plot_rows(scene: Scene, rows: Rows, width: float, unit: str = "mm", title: str | None = None) -> Figure:
    """Some `rows` of lines under the scene's spectrogram and labels. `width` is in inches."""
    has_audio = scene.utterance.waveform is not None
    tiers = scene.tiers
    heights = [width / 7] * has_audio + [0.25] * len(tiers) + [0.6] * len(rows)
    legends = list(dict.fromkeys(legend for lines in rows.values() for legend in lines))
    top = 0.6 if len(legends) > 1 else 0.35
    height = sum(heights) + top + 0.5
    figure = Figure((width, height))
    # The margins are fixed, in inches, since a layout engine would take longer than all the drawing.
    margins = {"left": 1.35 / width, "right": 1 - 0.15 / width, "top": 1 - top / height, "bottom": 0.5 / height}
    grid = figure.subplots(len(heights), squeeze=False, height_ratios=heights, gridspec_kw=margins | {"hspace": 0.12})
    panels = iter(grid[:, 0])
    if has_audio:
        draw_spectrogram(axes := next(panels), scene)
        _name_row(axes, "kHz")
    for tier, labels in tiers.items():
        draw_labels(axes := next(panels), labels, scene)
        _name_row(axes, tier)
    colors = dict(zip(legends, cycle(COLORS)))
    handles = {}
    for (name, lines), axes in zip(rows.items(), panels, strict=True):
        for legend, (times, values) in lines.items():
            (handles[as_written(legend)],) = axes.plot(times, values, color=colors[legend], linewidth=1.2)
        _set_scale(axes, LEAST_RANGE_MM if unit == "mm" else 0)
        _name_row(axes, f"{name}\n({unit})")

    for axes in grid[:, 0]:
        axes.set_xlim(scene.start, scene.end)
        axes.tick_params(labelsize=8)
    for axes in grid[:-1, 0]:
        axes.set_xticks([])
    grid[-1, 0].set_xlabel("time (s)")
    figure.suptitle(scene.title if title is None else title, y=1 - 0.08 / height, parse_math=False)
    if len(legends) > 1:
        place: dict[str, Any] = {"loc": "lower center", "bbox_to_anchor": (0.5, margins["top"]), "borderaxespad": 0}
        figure.legend(list(handles.values()), list(handles), ncols=len(legends), frameon=False, **place)
    return figure


def draw_spectrogram(axes: Axes, scene: Scene) -> None:
    """A wide-band spectrogram of the scene's audio, in kHz."""
    utterance = scene.utterance
    assert utterance.waveform is not None and utterance.sample_rate
    start = max(0.0, scene.start)
    samples = utterance.waveform[
        round(start * utterance.sample_rate) : round(max(0, scene.end) * utterance.sample_rate)
    ]
    if len(samples) < utterance.sample_rate / 100:
        return
    waveform = resample_audio(as_floats(samples).detach().cpu(), utterance.sample_rate, SPECTROGRAM_RATE)
    margin = 92  # zeros around the window, for a smooth image
    window = torch.nn.functional.pad(torch.hann_window(WINDOW_SAMPLES), (margin, margin))
    emphasized = torch.nn.functional.pad(waveform.diff().nan_to_num(), (len(window) // 2,) * 2)
    power = power_spectra(emphasized[None], window, max(1, len(waveform) // SPECTROGRAM_COLUMNS))[0]
    levels = 10 * (power.T + 1e-20).log10()
    extent = (start, start + len(waveform) / SPECTROGRAM_RATE, 0, SPECTROGRAM_RATE / 2000)
    top = float(levels.max()) - 5
    axes.imshow(levels, "Greys", aspect="auto", origin="lower", extent=extent, vmin=top - RANGE_DB, vmax=top)
    axes.set_yticks([1, 3, 5])


def draw_labels(axes: Axes, labels: Sequence[Label], scene: Scene) -> None:
    """Boundaries, and each label's text where there is room for it."""
    inches_a_second = axes.get_position().width * axes.figure.bbox.width / axes.figure.dpi / (scene.end - scene.start)
    axes.vlines([time for label in labels for time in label[:2]], 0, 1, color="0.6", linewidth=0.6)
    for start, end, text in labels:
        start = max(start, scene.start)
        end = min(end, scene.end)
        size = min(9, 100 * (end - start) * inches_a_second / max(1, len(text)))
        if size >= 4.5:
            axes.text((start + end) / 2, 0.45, text, ha="center", va="center", fontsize=size, parse_math=False)
    axes.set(ylim=(0, 1), yticks=[])


def _set_scale(axes: Axes, least_range: float) -> None:
    """Two round ticks, well inside the row, so that they never meet those of the next."""
    low, high = axes.get_ylim()
    middle = (low + high) / 2
    span = max(high - low, least_range)
    digits = 0 if span > 4 else 1
    axes.set_yticks([round(middle - 0.28 * span, digits) + 0.0, round(middle + 0.28 * span, digits) + 0.0])
    axes.set_ylim(middle - span / 2, middle + span / 2)


def _name_row(axes: Axes, name: str) -> None:
    inches = axes.get_position().width * axes.figure.bbox.width / axes.figure.dpi
    axes.set_ylabel(name, rotation=0, ha="right", va="center", fontsize=9, parse_math=False)
    axes.yaxis.set_label_coords(-0.42 / inches, 0.5)
