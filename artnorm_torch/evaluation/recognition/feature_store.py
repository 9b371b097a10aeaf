"""Features of many waveforms, computed once and kept on disk."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import accumulate
from pathlib import Path

import torch
from torch import Tensor, nn

from artnorm_torch.functional.metrics import spread
from artnorm_torch.functional.padding import batches
from artnorm_torch.functional.progress import progress
from artnorm_torch.inversion.frame_file import FrameFile

BATCH_SAMPLES = 500_000
Features = Callable[[Tensor, Tensor], tuple[Tensor, Tensor]]


class FeatureStore:
    """The `features` (T, dims) of each of the `waveforms`, each channel with zero mean and unit variance."""

    @torch.no_grad()
    def __init__(
        self, path: Path, features: Features, dims: int, waveforms: Iterable[Tensor], device: torch.device
    ) -> None:
        self.file = FrameFile(path, dims)
        self.counts: list[int] = []
        waveforms = progress(waveforms, desc="Features", unit=" utterances")
        self.file.write(self._computed(features, waveforms, device))
        self.starts = [0, *accumulate(self.counts)]

    def readers(self, channels: slice) -> Iterator[Callable[[], Tensor]]:
        """For each waveform in turn, a call that reads those `channels` of its features."""
        return (partial(self._read, index, channels) for index in range(len(self.counts)))

    def _read(self, index: int, channels: slice) -> Tensor:
        return self.file.read(self.starts[index], self.counts[index])[:, channels]

    def _computed(self, features: Features, waveforms: Iterable[Tensor], device: torch.device) -> Iterator[Tensor]:
        for batch in batches(waveforms, len, BATCH_SAMPLES):
            lengths = torch.tensor([len(waveform) for waveform in batch])
            rows, counts = features(nn.utils.rnn.pad_sequence(batch, batch_first=True).to(device), lengths)
            for row, count in zip(rows, counts.tolist(), strict=True):
                self.counts.append(count)
                yield (row[:count] - row[:count].mean(0)) / spread(row[:count])
