"""What a normalization shows in TensorBoard."""

from collections import defaultdict
from statistics import fmean
from typing import Any

import lightning
import torch
from torch import Tensor, nn

from artnorm_torch.functional.metrics import movement
from artnorm_torch.normalization.fitting import Fit
from artnorm_torch.normalization.objectives import AcousticObjective, ArticulatoryObjective
from artnorm_torch.training.board import log_settings, log_speech
from artnorm_torch.training.trainer import board_writer


class Scores(nn.Module):
    """Both of the paper's losses and the movement, on a fit's training frames, whatever it minimizes."""

    def __init__(self, fit: Fit) -> None:
        super().__init__()
        self.articulatory = ArticulatoryObjective(fit.pair, fit.options)
        self.acoustic = AcousticObjective(fit.pair, fit.options) if fit.pair.target.audible.any() else None

    @torch.no_grad()
    def forward(self, transform: nn.Module) -> dict[str, Tensor]:
        output = transform(self.articulatory.source)
        scores = {
            "loss/articulatory_mm": self.articulatory.score(output, None),
            "loss/movement_ratio": movement(output, self.articulatory.target),
        }
        if self.acoustic:
            scores["loss/acoustic_mfcc_distance"] = self.acoustic(transform)
        return scores


class NormalizationBoard(lightning.Callback):
    """Logs the scores at each step, and the settings and speech of the run."""

    def on_train_start(self, trainer: Any, run: Any) -> None:
        self.scores = {fit: Scores(fit).to(run.device) for fit in run.fits if fit.objective and trainer.loggers}
        self._log_scores(trainer)

    def on_train_batch_end(self, trainer: Any, *_: Any) -> None:
        self._log_scores(trainer)

    def on_train_end(self, trainer: Any, run: Any) -> None:
        writer = board_writer(trainer)
        if writer is None:
            return
        corpus = trainer.datamodule.corpus
        log_settings(writer, run.settings)
        names = {name for fit in run.fits for name in (fit.normalizer.source, fit.normalizer.target)}
        for speaker in sorted(names & corpus.speakers.keys()):
            log_speech(writer, corpus.select(speaker=speaker)[0])

    def _log_scores(self, trainer: Any) -> None:
        """Each score's mean over the fits."""
        values = defaultdict(list)
        for fit, scores in self.scores.items():
            for name, value in scores(fit.normalizer.transform).items():
                values[name].append(float(value))
        for logger in trainer.loggers if values else ():
            logger.log_metrics({name: fmean(each) for name, each in values.items()}, trainer.global_step)
