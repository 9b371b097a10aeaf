"""A small CTC phone recognizer, and its training, which goes on until it stops improving."""

import random
from collections.abc import Callable, Iterator, Sequence
from copy import deepcopy
from typing import NamedTuple

import torch
from torch import Tensor, nn

from artnorm_torch.evaluation.recognition.decoding import BLANK, best_phones, error_rate
from artnorm_torch.features.encoder import normalized
from artnorm_torch.functional.devices import device_of
from artnorm_torch.functional.padding import inside
from artnorm_torch.inversion.distillation import multiplying_in, training_dtype
from artnorm_torch.inversion.muon import Muon

FRAME_RATE = 25  # of the scores
KERNEL = 5
BATCH = 16
POOL = 8  # so many batches are cut at once from utterances sorted by length, so that little is padding
ROUND_FRAMES = 16  # a batch is padded to a multiple, since each new shape costs a convolution time
LEARNING_RATE = 4e-3
WARM_UP_STEPS = 200
WEIGHT_DECAY = 0.1
DROPOUT = 0.15
AVERAGED_STEPS = 200  # the weights that are scored are a running mean over about so many steps
MASKED_CHANNELS = 0.15  # the largest share that each of SpecAugment's two masks hides
MASKED_SECONDS = 0.1  # the most that it hides of each second
GAIN = 0.02  # a smaller share off the best error is no improvement


class Example(NamedTuple):
    """One utterance: calls that each read the features (T, D) of one of its `copies`, and its `phones`."""

    copies: Sequence[Callable[[], Tensor]]
    phones: Sequence[int]


class Recognizer(nn.Module):
    """Residual convolutions from `inputs` features at `frame_rate`, to scores of `classes` 25 times a second."""

    def __init__(self, inputs: int, frame_rate: float, classes: int, width: int, blocks: int) -> None:
        super().__init__()
        self.frame_rate = frame_rate
        self.stride = max(round(frame_rate / FRAME_RATE), 1)
        # Each layer takes the frames as an image one pixel high, since a CPU is quickest on that.
        self.subsample = nn.Conv2d(inputs, width, (1, 2 * self.stride + 1), (1, self.stride), (0, self.stride))
        self.blocks = nn.ModuleList(nn.Conv2d(width, width, (1, KERNEL), 1, (0, KERNEL // 2)) for _ in range(blocks))
        self.output = nn.Linear(width, classes)

    def forward(self, features: Tensor, lengths: Tensor) -> tuple[Tensor, Tensor]:
        """`features` (B, T, inputs), 0 in the padding, to log probabilities (B, T', classes) and their lengths."""
        frames = _convolve(self.subsample, features)
        lengths = (lengths - 1) // self.stride + 1
        within = inside(frames, lengths)[..., None]
        for block in self.blocks:
            # The utterances share a dropout mask: to draw one for each would take a fifth of the time.
            kept = nn.functional.dropout(torch.ones_like(frames[:1]), DROPOUT, self.training)
            frames = frames + kept * nn.functional.gelu(_convolve(block, normalized(frames) * within))
        return self.output(normalized(frames)).float().log_softmax(-1), lengths

    @torch.no_grad()
    def scores(self, utterances: Sequence[Callable[[], Tensor]]) -> Iterator[Tensor]:
        """The log probabilities (T', classes) of each of the `utterances`, which are calls that read features."""
        for start in range(0, len(utterances), BATCH):
            scores, lengths = self(*_padded([read() for read in utterances[start : start + BATCH]], device_of(self)))
            yield from (row[:length] for row, length in zip(scores.cpu(), lengths.tolist(), strict=True))


def train_recognizer(
    model: Recognizer, training: Sequence[Example], validation: Sequence[Example], every: int, patience: int
) -> tuple[Recognizer, list[float]]:
    """Train until `patience` validations in a row, one `every` so many steps, have brought no gain.

    Returns the best recognizer, and the percentage of phone errors at each validation.
    """
    dtype = training_dtype(device_of(model))
    optimizer = Muon(model.parameters(), WEIGHT_DECAY, dtype)
    average = deepcopy(model).eval()
    copies = [copy for example in validation for copy in example.copies]
    said = [example.phones for example in validation for _ in example.copies]
    curve: list[float] = []
    best = average
    for step, batch in enumerate(_batches(training, model.frame_rate), 1):
        optimizer.param_groups[0]["lr"] = LEARNING_RATE * min(step / WARM_UP_STEPS, 1)
        _loss(model, batch, dtype).backward()
        optimizer.step()
        optimizer.zero_grad()
        for mean, weight in zip(average.parameters(), model.parameters(), strict=True):
            mean.detach().lerp_(weight.detach(), max(1 / AVERAGED_STEPS, 5 / (step + 4)))
        if step % every:
            continue
        curve.append(error_rate(map(best_phones, average.scores(copies)), said))
        if curve[-1] == min(curve):
            best = deepcopy(average)
        if len(curve) > patience and min(curve[-patience:]) >= (1 - GAIN) * min(curve[:-patience]):
            break
    return best, curve


def _loss(model: Recognizer, batch: list[tuple[Tensor, Sequence[int]]], dtype: torch.dtype) -> Tensor:
    device = device_of(model)
    features, said = zip(*batch, strict=True)
    with multiplying_in(dtype, device):
        scores, lengths = model(*_padded(features, device))
    phones = torch.tensor([phone for row in said for phone in row], device=device)
    counts = torch.tensor([len(row) for row in said])
    return nn.functional.ctc_loss(scores.transpose(0, 1), phones, lengths, counts, BLANK, zero_infinity=True)


def _batches(examples: Sequence[Example], frame_rate: float) -> Iterator[list[tuple[Tensor, Sequence[int]]]]:
    """Masked features and their phones, at random and without end. They follow from torch's seed."""
    chance = random.Random(int(torch.randint(2**31, ())))
    while True:
        drawn = chance.choices(examples, k=POOL * BATCH)
        pool = [(_masked(chance.choice(copies)(), frame_rate, chance), phones) for copies, phones in drawn]
        pool.sort(key=lambda pair: len(pair[0]))
        for start in chance.sample(range(0, len(pool), BATCH), POOL):
            yield pool[start : start + BATCH]


def _masked(features: Tensor, frame_rate: float, chance: random.Random) -> Tensor:
    """SpecAugment: `features` (T, D) with some channels and some moments set to 0."""
    features = features.clone()
    frames, channels = features.shape
    for _ in range(2):
        width = chance.randint(0, round(MASKED_CHANNELS * channels))
        start = chance.randint(0, channels - width)
        features[:, start : start + width] = 0
    for _ in range(int(frames / frame_rate)):
        start = chance.randrange(frames)
        features[start : start + chance.randint(0, round(MASKED_SECONDS * frame_rate))] = 0
    return features


def _padded(utterances: Sequence[Tensor], device: torch.device) -> tuple[Tensor, Tensor]:
    batch = nn.utils.rnn.pad_sequence(list(utterances), batch_first=True)
    batch = nn.functional.pad(batch, (0, 0, 0, -batch.shape[1] % ROUND_FRAMES))
    return batch.to(device), torch.tensor([len(row) for row in utterances])


def _convolve(layer: nn.Module, frames: Tensor) -> Tensor:
    return layer(frames[:, None].movedim(3, 1)).movedim(1, 3).squeeze(1)
