"""One student's run, from the settings of `artnorm distill` to its saved files."""

import shutil
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch

from artnorm_torch.cli.parts import build_training
from artnorm_torch.functional.metrics import correlation
from artnorm_torch.integrations.resumable import model_digest
from artnorm_torch.inversion import ArticulatoryFrontend, MarkerTracker
from artnorm_torch.inversion.distill_options import DistillOptions
from artnorm_torch.inversion.distillation import Distillation
from artnorm_torch.inversion.student_clips import Batch
from artnorm_torch.inversion.teaching import Sources
from artnorm_torch.storage import fingerprint, save
from artnorm_torch.training.distillation import VALIDATION_BATCHES, train_student

FRONTEND = "frontend.safetensors"
TRACKER = "tracker.safetensors"


def make_student(
    settings: dict[str, Any], audio: Sources, teacher: ArticulatoryFrontend | MarkerTracker, folder: Path
) -> None:
    """Distil `teacher` on `audio`, and save the student in `folder`."""
    options = DistillOptions(**settings["model"], seed=settings["seed"])
    training = build_training(settings, folder)
    distillation = Distillation(teacher, audio, settings["noises"], options, training.device)
    # This reads all the audio, so a bad file is found before the teacher starts.
    lessons = fingerprint(
        [model_digest(distillation.teacher), fingerprint([], distillation.noises)], distillation.audio
    )
    train_student(distillation, lessons, training, settings["holdout"], settings["workers"])
    if not training.trainer.is_global_zero:
        return

    frontend = distillation.frontend()
    if distillation.tracker:
        save(distillation.student(), folder / TRACKER)
        print(f"Saved {folder / TRACKER}: {', '.join(distillation.tracker.markers)}")
    save(frontend, folder / FRONTEND)
    shape = f"{frontend.dims} dimensions at {frontend.frame_rate:g} Hz"
    print(f"Saved {folder / FRONTEND}: {shape}, with a look-ahead of {frontend.look_ahead:g} s")
    if distillation.validation:
        clean = _agreement(distillation, distillation.validation.clean)
        corrupted = _agreement(distillation, distillation.validation.corrupted)
        print(f"On held-out audio it follows the teacher with r = {clean:.2f} clean, and {corrupted:.2f} corrupted")
    shutil.rmtree(distillation.folder)


def _agreement(distillation: Distillation, draw: Callable[[int], Batch]) -> float:
    """The mean correlation of the student's dimensions with the teacher's, over the batches that `draw` gives."""
    batches = [draw(number) for number in range(VALIDATION_BATCHES)]
    student = torch.cat([distillation.paths(batch) for batch in batches])
    teacher = torch.cat([batch.paths for batch in batches])
    return float(correlation(student.flatten(0, 1), teacher.flatten(0, 1)).nanmean())
