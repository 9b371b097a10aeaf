"""The figures of docs/results.md that no single `artnorm compare` gives.

    .venv/bin/python scripts/normalization_results.py DATA

DATA holds the folders stem_e2va and xrmb_vowels.
"""

import math
import random
import sys
from dataclasses import replace
from pathlib import Path

import pandas as pd
import torch

import artnorm_torch as an
from artnorm_torch.evaluation.comparison import compare
from artnorm_torch.evaluation.normalization.emotions import reversed_effects
from artnorm_torch.evaluation.normalization.traits import planted_traits
from artnorm_torch.evaluation.normalization.vowels import vowel_accuracy

SCORES = ["error_mm", "judge", "movement"]


def known_transform(corpus: an.Corpus) -> pd.DataFrame:
    """The paper's first experiment: the worst error in mm, over each speaker's neutral speech and five draws."""
    rows = []
    for speaker, seed in ((speaker, seed) for speaker in corpus.speakers for seed in range(5)):
        own = list(corpus.select(speaker=speaker, emotion="NE"))
        offsets = 10 * torch.randn(len(own[0].track.markers), 2, generator=torch.Generator().manual_seed(seed))
        truth = an.ExtendedProcrustes(len(offsets), math.radians(10), 0.9, offsets).requires_grad_(False)
        twin = [replace(u, speaker="twin", track=replace(u.track, positions=truth(u.track.positions))) for u in own]
        for method in ("classical", "extended", "synthesis"):
            normalizer = an.fit_normalizer(an.Corpus(own[1:] + twin[1:]), speaker, "twin", method)
            error = an.ArticulatoryLoss()(normalizer.apply_to(own[0].track).positions, twin[0].track.positions)
            rows.append({"method": method, "error_mm": float(error)})
    return pd.DataFrame(rows).groupby("method").max()


def other_splits(corpus: an.Corpus) -> pd.DataFrame:
    """Five random two-fold splits of the sentences."""
    tables = {}
    for seed in range(10, 15):
        order = random.Random(seed).sample(corpus.groups, len(corpus.groups))
        shuffled = an.Corpus(replace(u, group=f"{order.index(u.group):03}") for u in corpus)
        tables[seed] = compare(shuffled, ["zscore", "anatomical", "extended", "joint"]).groupby("method")[SCORES].mean()
    return pd.concat(tables).unstack()


def three_sentences(corpus: an.Corpus) -> pd.DataFrame:
    """Fitted on each three sentences in turn, spoken neutrally or in all emotions, and scored on the other nine."""
    rows = []
    for name, narrowing in {"neutral": {"emotion": "NE"}, "all emotions": {}}.items():
        for start in range(0, len(corpus.groups), 3):
            chosen = set(corpus.groups[start : start + 3])
            train, test = ({"group": groups} | narrowing for groups in (chosen, set(corpus.groups) - chosen))
            rows.append(compare(corpus, ["zscore", "anatomical", "joint"], 1, train, test).assign(speech=name))
    return pd.concat(rows).groupby(["speech", "method"])[SCORES].mean()


def traits(corpus: an.Corpus) -> pd.DataFrame:
    """What is left of a trait that is planted in one speaker: the worst of the eight."""
    methods = ("anatomical", "kinematic", "joint")
    return pd.DataFrame({name: planted_traits(corpus, method=name).max(numeric_only=True) for name in methods}).T


def vowels_of_an_unseen_speaker(corpus: an.Corpus) -> pd.DataFrame:
    """The accuracy of a vowel classifier, with the common space by each method."""
    methods = ("anatomical", "joint")
    return pd.DataFrame(
        {name: vowel_accuracy(corpus, method=name).drop(columns=["speaker", "fold"]).mean() for name in methods}
    )


def emotion_effects(corpus: an.Corpus) -> pd.DataFrame:
    """How many effects of an emotion that are significant under kinematic each method reverses."""
    return pd.DataFrame([reversed_effects(corpus, name) for name in ("anatomical", "joint")], ["anatomical", "joint"])


if __name__ == "__main__":
    stem, vowels = (an.load_corpus(name, Path(sys.argv[1]) / name) for name in ("stem_e2va", "xrmb_vowels"))
    stem = an.Corpus(stem, stem.speakers)
    studies = dict.fromkeys((known_transform, other_splits, three_sentences, emotion_effects), stem)
    for study, corpus in (studies | dict.fromkeys((traits, vowels_of_an_unseen_speaker), vowels)).items():
        print(study.__doc__, study(corpus).round(4).to_string(), "", sep="\n", flush=True)
