"""How well a vowel classifier carries over to a speaker that it never saw."""

from collections.abc import Callable
from typing import Any

import pandas as pd
import torch
from torch import Tensor

from artnorm_torch.data.corpus import Corpus
from artnorm_torch.features.takes import read_take
from artnorm_torch.functional.metrics import spread
from artnorm_torch.normalization.frames import Frames
from artnorm_torch.normalization.space import fit_speaker_space


def vowel_accuracy(corpus: Corpus, tag: str = "vowel", **options: Any) -> pd.DataFrame:
    """Accuracy of logistic regression on each token's middle frame, a row for each speaker and each of two folds.

    The classifier learns from the other speakers' training groups, in raw millimetres, z-scores or the common space,
    and is scored on this speaker's other groups. "own speaker" learns from this speaker instead. Only the classifier
    sees the `tag`. All speakers must have the same markers; `options` are those of `fit_speaker_space`.
    """
    classes = sorted({(entry.tags or {})[tag] for entry in corpus.entries})
    rows = []
    for fold, (train, test) in enumerate(corpus.folds(2)):
        space = fit_speaker_space(train, **options)
        tokens: dict[str, dict[str, list[tuple[Tensor, Tensor]]]] = {}
        for speaker in corpus.speakers:
            fitted = Frames.read(train, speaker)
            parts = [_middles(part.select(speaker=speaker), fitted, tag, classes) for part in (train, test)]
            mean = fitted.positions.nanmean(0)
            deviation = spread(fitted.positions)
            tokens[speaker] = {
                "raw": parts,
                "z-scores": [((x - mean) / deviation, y) for x, y in parts],
                "common space": [(space[speaker](x).detach(), y) for x, y in parts],
            }
        for speaker, own in tokens.items():
            scores = {"own speaker": _accuracy([own["raw"][0]], own["raw"][1], len(classes))}
            for name, (_, unseen) in own.items():
                others = [other[name][0] for other in tokens.values() if other is not own]
                scores[name] = _accuracy(others, unseen, len(classes))
            rows.append({"speaker": speaker, "fold": fold} | scores)
    return pd.DataFrame(rows)


def _middles(corpus: Corpus, fitted: Frames, tag: str, classes: list[str]) -> tuple[Tensor, Tensor]:
    """Middle frames (N, P, 2) without gaps or mistracks, and their classes (N,)."""
    frames = Frames.join(fitted.speaker, map(read_take, corpus), training=fitted)
    middles = frames.positions[[(span.start + span.stop) // 2 for span in frames.spans]]
    labels = torch.tensor([classes.index((entry.tags or {})[tag]) for entry in corpus.entries])
    whole = middles.isfinite().flatten(1).all(1)
    return middles[whole], labels[whole]


def _accuracy(training: list[tuple[Tensor, Tensor]], test: tuple[Tensor, Tensor], classes: int) -> float:
    positions, labels = (torch.cat(column) for column in zip(*training, strict=True))
    classifier = _logistic_regression(positions, labels, classes)
    return float((classifier(test[0]).argmax(1) == test[1]).float().mean())


def _logistic_regression(positions: Tensor, labels: Tensor, classes: int) -> Callable[[Tensor], Tensor]:
    """On z-scored coordinates, with a unit Gaussian prior on the weights."""
    mean = positions.mean(0)
    deviation = spread(positions)
    weights = torch.zeros(mean.numel(), classes, requires_grad=True)
    bias = torch.zeros(classes, requires_grad=True)
    optimizer = torch.optim.LBFGS([weights, bias], max_iter=200, history_size=20, line_search_fn="strong_wolfe")

    def logits(points: Tensor) -> Tensor:
        return ((points - mean) / deviation).flatten(1) @ weights + bias

    def evaluate() -> Tensor:
        optimizer.zero_grad()
        loss = torch.nn.functional.cross_entropy(logits(positions), labels) + weights.square().sum() / (2 * len(labels))
        loss.backward()
        return loss.detach()

    optimizer.step(evaluate)
    return logits
