"""Figures on disk."""

from pathlib import Path

from matplotlib.figure import Figure

from artnorm_torch.data.files.disk import writing


def save_figure(figure: Figure, path: Path) -> None:
    """Write `figure` as a PNG, whole or not at all."""
    with writing(path) as partial:
        figure.savefig(partial, format="png", dpi=110)
