"""How often the checks find a fault that is planted in one speaker, and how often they cry wolf. See docs/checks.md.

Usage: python scripts/check_rates.py FOLDER, which holds stem_e2va and xrmb_vowels.
"""

import sys
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import combinations
from pathlib import Path

import pandas as pd
import torch

import artnorm_torch as an
from artnorm_torch.checks.rules import find_problems
from artnorm_torch.checks.speech import Speech
from artnorm_torch.data.markers import tongue_markers
from artnorm_torch.features.takes import Take, read_take

Change = Callable[[Sequence[Take]], list[Take]]


def with_tracks(change: Callable[[an.Track], an.Track]) -> Change:
    return lambda takes: [take._replace(track=change(take.track)) for take in takes]


def scaled(factor: float) -> Change:
    return with_tracks(lambda track: replace(track, positions=track.positions * factor))


def swapped(first: int, second: int) -> Change:
    def swap(track: an.Track) -> an.Track:
        order = torch.arange(len(track.markers))
        order[[first, second]] = order[[second, first]]
        return replace(track, positions=track.positions[:, order])

    return with_tracks(swap)


def delayed(seconds: float) -> Change:
    return with_tracks(lambda track: replace(track, start=track.start + seconds))


def off_by_one(takes: Sequence[Take]) -> list[Take]:
    """Each take under the name of the next."""
    following = [*takes[1:], takes[0]]
    return [take._replace(item=other.item, group=other.group) for take, other in zip(takes, following, strict=True)]


def faults(take: Take) -> Iterator[tuple[str, str, Change]]:
    """Each fault's name, the kinds of problem that count as finding it, and how to plant it."""
    for factor in (0.001, 0.1, 10, 100, 1000):
        yield "wrong unit", "wrong unit", scaled(factor)
    tongue = tongue_markers(take.track.markers)
    for pair in combinations(range(len(take.track.markers)), 2):
        name = "tongue channels swapped" if set(pair) <= set(tongue) else "other channels swapped"
        yield name, "swapped channels, wrong axes", swapped(*pair)
    if take.mfccs is not None:
        for seconds in (0.1, 0.2, 0.3, 0.5, 1.0):
            yield "audio out of step", "audio out of step", delayed(seconds)
            yield "audio out of step", "audio out of step", delayed(-seconds)
    yield "prompts off by one", "items do not match", off_by_one


def nameless(take: Take) -> Take:
    names = tuple(f"ch{number}" for number in range(1, len(take.track.markers) + 1))
    return take._replace(track=replace(take.track, markers=names))


def trials(corpus: an.Corpus) -> Iterator[tuple[str, bool]]:
    """Each fault in each speaker, with and without the markers' names, and whether that speaker is named for it."""
    takes = {name: [read_take(each) for each in corpus.select(speaker=name)] for name in corpus.speakers}
    for rename in (lambda take: take, nameless):
        speakers = {name: Speech(name, [rename(take) for take in own]) for name, own in takes.items()}
        yield "false alarms", bool(find_problems(list(speakers.values())))
        for name, speech in speakers.items():
            for fault, kinds, plant in faults(takes[name][0]):
                problems = find_problems(list((speakers | {name: Speech(name, plant(speech.takes))}).values()))
                yield fault, any(each.kind in kinds and name in each.speaker + each.detail for each in problems)


def main(folder: Path) -> None:
    stem = an.load_corpus("stem_e2va", folder / "stem_e2va")
    xrmb = an.load_corpus("xrmb_vowels", folder / "xrmb_vowels")
    few = stem.select(item=["NE01", "NE02", "NE03", "NE04"])
    names = list(xrmb.speakers)
    corpora = {
        "STEM-E2VA": [stem],
        "its pairs, four sentences": [few.select(speaker=pair) for pair in combinations(stem.speakers, 2)],
        "XRMB vowels": [xrmb],
        "its pairs": [xrmb.select(speaker=pair) for pair in zip(names[::2], names[1::2], strict=True)],
        "simulated": [an.load_corpus("simulated", speakers=3, sentences=6, seed=seed) for seed in range(100, 105)],
    }
    rates = {}
    for title, group in corpora.items():
        found = defaultdict(list)
        for fault, is_found in (trial for corpus in group for trial in trials(corpus)):
            found[fault].append(is_found)
        rates[title] = {fault: f"{sum(each)} of {len(each)}" for fault, each in found.items()}
    print(pd.DataFrame(rates).fillna("-").to_string())


if __name__ == "__main__":
    main(Path(sys.argv[1]))
