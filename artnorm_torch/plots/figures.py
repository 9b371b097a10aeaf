"""Figures on disk and in TensorBoard."""

import textwrap
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from PIL import Image

from artnorm_torch.data.files.disk import writing

DOTS_AN_INCH = 110
CARD_INCHES = (6.4, 3.7)  # of a figure that fills one of TensorBoard's small cards, and can be read there
CARD_COLUMNS = 64  # of text
RESULT = "0_result"  # TensorBoard sorts its cards by name, so those under this one come first


def save_figure(figure: Figure, path: Path | None, writer: Any = None, card: str = "", step: int = 0) -> None:
    """Write `figure` as a PNG, whole or not at all.

    Args:
        path: None writes no file.
        writer: TensorBoard's, if the figure is also to be among the run's first cards, under the name `card`.
        step: of the training, for a card that is drawn more than once.
    """
    figure.set_dpi(DOTS_AN_INCH)
    canvas = FigureCanvasAgg(figure)
    canvas.draw()
    pixels = np.asarray(canvas.buffer_rgba())[..., :3]
    if path is not None:
        with writing(path) as partial:
            Image.fromarray(pixels).save(partial, "png")
    if writer is not None:
        writer.add_image(f"{RESULT}/{card}", pixels, step, dataformats="HWC")
        writer.flush()


def plot_text(text: str) -> Figure:
    """A figure of some lines, for TensorBoard's first page, which shows no text."""
    lines = [part for line in text.splitlines() for part in textwrap.wrap(line, CARD_COLUMNS, subsequent_indent="    ")]
    figure = Figure((0.3 + 0.076 * max(map(len, lines)), 0.3 + 0.16 * len(lines)))
    figure.text(0.02, 0.5, "\n".join(lines), family="monospace", fontsize=9, va="center", parse_math=False)
    return figure


def as_written(text: str) -> str:
    """A user's `text` for a legend, in which Matplotlib would take dollars for maths and hide a leading underscore."""
    return ("\N{ZERO WIDTH SPACE}" if text.startswith("_") else "") + text.replace("$", r"\$")
