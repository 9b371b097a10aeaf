"""Normalizer fits as a logged, resumable Lightning run."""

import hashlib
from collections import defaultdict
from dataclasses import asdict
from statistics import fmean
from typing import Any

import lightning
import torch
from torch import Tensor, nn

from artnorm_torch.data.corpus import Corpus
from artnorm_torch.errors import InputError
from artnorm_torch.functional.metrics import movement
from artnorm_torch.normalization.fitting import Fit
from artnorm_torch.normalization.objectives import AcousticObjective, ArticulatoryObjective
from artnorm_torch.normalization.transforms import AffineTransform, Transform
from artnorm_torch.plots.normalization import plot_normalizer
from artnorm_torch.training.board import log_settings, log_speech
from artnorm_torch.training.trainer import Training


class Monitor(nn.Module):
    """Both of the paper's losses, whichever a fit minimizes, with the movement and the parameters."""

    def __init__(self, fit: Fit) -> None:
        super().__init__()
        self.markers = fit.normalizer.markers
        self.articulatory = ArticulatoryObjective(fit.pair, fit.options)
        self.acoustic = AcousticObjective(fit.pair, fit.options) if fit.pair.target.audible.any() else None

    @torch.no_grad()
    def losses(self, transform: Transform) -> dict[str, Tensor]:
        return {
            "articulatory_mm": self.articulatory(transform),
            **({"acoustic_mfcc_distance": self.acoustic(transform)} if self.acoustic else {}),
            "movement_ratio": movement(transform(self.articulatory.source), self.articulatory.target),
        }

    @torch.no_grad()
    def transform_parameters(self, transform: Transform) -> dict[str, Tensor]:
        if isinstance(transform, AffineTransform):
            gains = torch.linalg.svdvals(transform.matrix)
            values = {"largest_gain": gains[0], "smallest_gain": gains[-1]}
        else:
            values = {"angle_degrees": transform.angle.rad2deg(), "scale": transform.scale}
        shifts = (transform(self.articulatory.source) - self.articulatory.source).mean(0)
        for marker, (forward, up) in zip(self.markers, shifts, strict=True):
            values |= {f"{marker}_forward_mm": forward, f"{marker}_up_mm": up}
        return values


class NormalizerRun(lightning.LightningModule):
    """Steps one fit, or the fits of a speaker space side by side, until all are done."""

    def __init__(self, fits: list[Fit], corpus: Corpus) -> None:
        super().__init__()
        self.automatic_optimization = False
        self.fits, self.corpus = fits, corpus
        self.monitors = {fit: Monitor(fit) for fit in fits if fit.pair.found}
        self.parts = nn.ModuleList([*fits, *self.monitors.values()])
        self.settings = {
            "method": fits[0].normalizer.method,
            "source": ", ".join(fit.normalizer.source for fit in fits),
            "target": fits[0].normalizer.target,
            **asdict(fits[0].options),
        }
        # More steps may be asked of a resumed run; nothing else may change.
        digest = hashlib.sha256(repr(self.settings | {"steps": None}).encode())
        for frames in (side for fit in fits for side in (fit.pair.source, fit.pair.target)):
            digest.update(frames.positions.nan_to_num().numpy().tobytes())
        self.fingerprint = digest.hexdigest()

    @property
    def steps(self) -> int:
        return max(int(fit.steps) for fit in self.fits)

    @property
    def done(self) -> bool:
        return all(fit.done for fit in self.fits)

    def configure_optimizers(self) -> None:
        """Each fit has its own."""

    def training_step(self, _: int) -> None:
        for fit in self.fits:
            if not fit.done:
                fit.step()
        counter: Any = self.optimizers()
        counter.step()  # Lightning's stand-in optimizer counts the step, for the checkpoints
        self.log_dict(self._record(), prog_bar=True, logger=False)
        self.trainer.should_stop = self.done

    def on_train_start(self) -> None:
        log_settings(self._writer, self.settings)
        names = {name for fit in self.fits for name in (fit.normalizer.source, fit.normalizer.target)}
        for speaker in names & self.corpus.speakers.keys():
            first = self.corpus.select(speaker=speaker)[0]
            if first.waveform is not None:
                log_speech(self._writer, first)
        self._record()
        self._draw()

    def on_train_end(self) -> None:
        self._draw()

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        checkpoint["fingerprint"] = self.fingerprint
        checkpoint["fit_optimizers"] = [fit.optimizer and fit.optimizer.state_dict() for fit in self.fits]

    def on_load_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        if checkpoint.get("fingerprint") != self.fingerprint:
            raise InputError("cannot resume: the checkpoint is of other data, speakers or settings")
        for fit, state in zip(self.fits, checkpoint["fit_optimizers"], strict=True):
            if fit.optimizer:
                fit.optimizer.load_state_dict(state)

    def _record(self) -> dict[str, float]:
        """Log each fit's parameters, and the losses averaged over the fits, which are returned."""
        values = defaultdict(list)
        for fit, monitor in self.monitors.items():
            for name, value in monitor.losses(fit.normalizer.transform).items():
                values[name].append(float(value))
            for name, value in monitor.transform_parameters(fit.normalizer.transform).items():
                self._writer.add_scalar(f"parameters_{fit.normalizer.source}/{name}", value, self.steps)
        losses = {name: fmean(each) for name, each in values.items()}
        for name, mean in losses.items():
            self._writer.add_scalar(f"loss/{name}", mean, self.steps)
        return losses

    def _draw(self) -> None:
        for fit in self.fits:
            figure = plot_normalizer(fit.normalizer, fit.pair, self.corpus.speakers, stacked=True)
            self._writer.add_figure(f"midsagittal/{fit.normalizer.source}", figure, self.steps, close=False)

    @property
    def _writer(self) -> Any:
        logger: Any = self.logger
        return logger.experiment


def train_normalizers(fits: list[Fit], corpus: Corpus, training: Training) -> bool:
    """Do what each `fit.run()` does, under Lightning, and say whether all finished."""
    if training.trainer.num_devices * training.trainer.num_nodes > 1:
        raise InputError(
            "a normalizer's steps use all its frames at once, so it trains on one device: trainer.devices=1"
        )
    training.run(run := NormalizerRun(fits, corpus), range(fits[0].options.steps))
    return run.done
