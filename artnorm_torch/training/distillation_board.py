"""What a distillation shows in TensorBoard, beside its two curves."""

from dataclasses import asdict
from typing import Any

import lightning

from artnorm_torch.functional.devices import fitting
from artnorm_torch.plots.distillation import plot_example
from artnorm_torch.plots.figures import save_figure
from artnorm_torch.training.board import log_settings
from artnorm_torch.training.trainer import board_writer

EXAMPLES = 5  # in a run


class DistillationBoard(lightning.Callback):
    """Logs the settings and, now and then, one corrupted clip with the teacher's path and the student's."""

    def on_train_batch_end(self, trainer: Any, run: Any, *_: Any) -> None:
        if trainer.global_step % max(run.distillation.steps // EXAMPLES, 100) == 0 and not run.done:
            self._log_example(trainer, run.distillation)

    def on_fit_end(self, trainer: Any, run: Any) -> None:
        writer = board_writer(trainer)
        if writer and (run.done or run.stopped_by_callback):
            log_settings(writer, asdict(run.distillation.options) | {"steps": run.distillation.steps})
            self._log_example(trainer, run.distillation)

    @fitting()
    def _log_example(self, trainer: Any, distillation: Any) -> None:
        writer = board_writer(trainer)
        if writer is None:
            return
        clips = distillation.validation or distillation.training
        batch = clips.corrupted(0)
        liveliest = batch.paths.var(1).sum(1).argmax()
        teacher = batch.paths[liveliest]
        student = distillation.paths(batch)[liveliest]
        spectra = batch.powers[liveliest].view(-1, len(clips.centres))
        title = "A held-out clip" if distillation.validation else "A training clip"
        figure = plot_example(spectra, clips.centres, teacher, student, distillation.model.frame_rate, title)
        save_figure(figure, None, writer, "1_example", trainer.global_step)
