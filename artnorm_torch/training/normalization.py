"""Normalizer fits as a Lightning run."""

from dataclasses import asdict
from typing import Any

import torch
from torch import Tensor, nn
from torch.utils.data import DataLoader, Dataset

from artnorm_torch.data.corpus import Corpus
from artnorm_torch.errors import InputError
from artnorm_torch.normalization.fitting import Fit, minibatches
from artnorm_torch.normalization.options import Options
from artnorm_torch.storage import describe, fingerprint
from artnorm_torch.training import migrations
from artnorm_torch.training.run import TRAINING_LOSS, VALIDATION_LOSS, Run, StepData
from artnorm_torch.training.trainer import Training


class Minibatches(Dataset[Tensor]):
    """For each step, the numbers that pick its pairs of frames. The frames themselves stay on the device."""

    def __init__(self, options: Options) -> None:
        self.options = options

    def __len__(self) -> int:
        return int(self.options.steps)

    def __getitem__(self, step: int) -> Tensor:
        return minibatches(self.options, step)


class PairData(StepData):
    """The paired frames of some `fits` of `corpus`. A validation batch is one fit's held-out frames, by its index."""

    def __init__(self, fits: list[Fit], corpus: Corpus) -> None:
        super().__init__()
        self.fits = fits
        self.corpus = corpus

    def steps(self) -> Minibatches:
        return Minibatches(self.fits[0].options)

    def val_dataloader(self) -> DataLoader[int]:
        indices: Any = [index for index, fit in enumerate(self.fits) if fit.validation]
        return DataLoader(indices, batch_size=None)


class NormalizerRun(Run):
    """Steps one fit, or the fits of a speaker space side by side, until all are done.

    Args:
        parts: JSON values that describe any parts of the method that its name does not.
    """

    def __init__(self, fits: list[Fit], parts: Any = None) -> None:
        super().__init__()
        self.automatic_optimization = False
        self.fits = fits
        self.modules_of_fits = nn.ModuleList(fits)
        self.validates = any(fit.validation for fit in fits)
        self.settings = {
            "method": fits[0].normalizer.method,
            "source": ", ".join(fit.normalizer.source for fit in fits),
            "target": fits[0].normalizer.target,
            **asdict(fits[0].options),
        }
        self.positions = [side.positions.nan_to_num() for fit in fits for side in (fit.pair.source, fit.pair.target)]
        # More steps may be asked of a resumed run; nothing else may change.
        self.fingerprint = fingerprint([self.settings | {"steps": None}, parts], self.positions)

    @property
    def done(self) -> bool:
        return all(fit.done for fit in self.fits)

    def configure_optimizers(self) -> None:
        """Each fit has its own, which Python and Lightning step alike."""

    def on_train_start(self) -> None:
        for fit in self.fits:
            fit.validate()

    def training_step(self, batches: Tensor) -> None:
        losses = [fit.step(batches) for fit in self.fits if not fit.done]
        self.log(TRAINING_LOSS, torch.stack(losses).mean().float(), prog_bar=True)
        counter: Any = self.optimizers()
        counter.step()  # Lightning's stand-in optimizer counts the step

    def validation_step(self, index: int) -> None:
        self.log(VALIDATION_LOSS, self.fits[index].validate() or 0.0, prog_bar=True, batch_size=1)

    def migrate(self, checkpoint: dict[str, Any]) -> None:
        if migrations.is_of_normalizers(checkpoint, self.settings, self.positions):
            checkpoint["state_dict"] = migrations.normalizer_state(checkpoint, self.state_dict(), len(self.fits))
            checkpoint["fingerprint"] = self.fingerprint


def train_normalizers(fits: list[Fit], corpus: Corpus, training: Training, parts: Any = None) -> None:
    """Do what each `fit.run()` does, under Lightning. `parts` are as for `NormalizerRun`."""
    if training.trainer.num_devices * training.trainer.num_nodes > 1:
        raise InputError("a normalizer is so small that it trains on one device: give trainer.devices=1")
    describe(fits[0].normalizer)  # a transform that cannot be saved is refused before it is trained
    training.run(NormalizerRun(fits, parts), PairData(fits, corpus))
    for fit in fits:
        fit.finish()
