"""What a MIMICRI run shows in TensorBoard."""

from typing import Any

import lightning
import torch

from artnorm_torch.plots.inversion import plot_eigenvalues
from artnorm_torch.training.board import log_settings
from artnorm_torch.training.trainer import board_writer


class InversionBoard(lightning.Callback):
    """Logs the settings, cell use, the eigenvalues and the projector's view of the cells."""

    @torch.no_grad()
    def on_fit_end(self, trainer: Any, run: Any) -> None:
        writer = board_writer(trainer)
        if writer is None or not run.done:
            return
        step = trainer.global_step
        model = run.model
        codebook = model.codebook
        log_settings(writer, model.arguments())
        points, seen = codebook.standardize(run.fit.frames.to(codebook.centre.device))
        points = points[seen]
        use = torch.bincount(codebook.labels(points), minlength=codebook.cells) / len(points)
        writer.add_histogram("cells/use_over_even_share", codebook.cells * use.cpu(), step)
        if len(model.eigenvalues):
            writer.add_figure("eigenvalues/roughness", plot_eigenvalues(model), step, close=False)
        centres = codebook.evaluate(codebook.centroids, codebook.coefficients)
        labels = [f"cell {cell} ({share:.1%})" for cell, share in enumerate(use.tolist())]
        writer.add_embedding(centres.cpu(), labels, global_step=step, tag="codebook")
        writer.flush()
