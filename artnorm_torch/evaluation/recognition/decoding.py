"""From a CTC recognizer's scores to phones and words, and how many of those are wrong."""

import math
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import torchaudio
from torch import Tensor

BLANK = 0


def error_rate(heard: Iterable[Sequence[Any]], said: Sequence[Sequence[Any]]) -> float:
    """The substitutions, insertions and deletions of some utterances, as a percentage of what was `said`.

    >>> error_rate(["cat", "do"], ["cot", "dog"])
    33.333333333333336
    """
    errors = sum(torchaudio.functional.edit_distance(*pair) for pair in zip(heard, said, strict=True))
    return 100 * errors / sum(map(len, said))


def best_phones(scores: Tensor) -> list[int]:
    """Each frame's best class in `scores` (T, classes), without repeats and blanks."""
    best = scores.argmax(-1).unique_consecutive()
    return best[best != BLANK].tolist()


class WordDecoder:
    """Finds the words whose phones best fit a recognizer's scores, by Viterbi search.

    Any word may follow any other, and needs no blank before it.

    Args:
        lexicon: each word's pronunciations, as class numbers.
        text: words that were said. The commoner a word is there, the likelier it is taken to be.
    """

    def __init__(self, lexicon: Mapping[str, Sequence[Sequence[int]]], text: Iterable[str]) -> None:
        counts = Counter(text)
        total = counts.total() + len(lexicon)
        self.words = [word for word in lexicon for _ in lexicon[word]]
        self.priors = np.array([math.log((counts[word] + 1) / total) for word in self.words])
        # A state for each phone of each pronunciation, and after each one for the blanks that may follow it.
        spellings = [phones for word in lexicon for phones in lexicon[word]]
        self.classes = np.array([state for phones in spellings for phone in phones for state in (phone, BLANK)])
        sizes = np.array([2 * len(phones) for phones in spellings])
        self.firsts = sizes.cumsum() - sizes
        self.ends = np.concatenate([sizes.cumsum() - 2, sizes.cumsum() - 1])  # a last phone, or the blank after it
        states = np.arange(len(self.classes))
        may_advance = ~np.isin(states, self.firsts)
        may_skip = may_advance & (self.classes != np.roll(self.classes, 2))
        self.sources = np.stack([states, states - may_advance, states - 2 * may_skip])  # of each state, a frame before

    def __call__(self, scores: Tensor) -> list[str]:
        """The best words for log probabilities `scores` (T, classes)."""
        states = np.arange(len(self.classes))
        totals = np.full(len(states), -np.inf)
        entered = np.zeros(len(states), int)  # the frame at which each state's word began
        sentences: list[list[str]] = [[]]  # the best whole words before each frame
        best = 0.0  # the total of the last of those
        silence = 0.0  # the total of nothing but blanks
        for time, frame in enumerate(scores.numpy()):
            sources = self.sources[totals[self.sources].argmax(0), states]
            totals = totals[sources]
            entered = entered[sources]
            starts = best + self.priors > totals[self.firsts]
            totals[self.firsts[starts]] = best + self.priors[starts]
            entered[self.firsts[starts]] = time
            totals += frame[self.classes]
            silence += frame[BLANK]

            end = self.ends[totals[self.ends].argmax()]
            word = self.words[self.firsts.searchsorted(end, "right") - 1]
            sentences.append([*sentences[entered[end]], word] if totals[end] > silence else [])
            best = max(totals[end], silence)
        return sentences[-1]
