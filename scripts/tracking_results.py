"""Prints the tables of docs/tracking.md.

python scripts/tracking_results.py built_in --root STEM-E2VA [--validation]
python scripts/tracking_results.py english --root FOLDER  # it holds xrmb/, mocha/ and hprc/, each with audio
"""

import argparse
import random
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import pandas as pd
import torch
from torch import Tensor

import artnorm_torch as an
from artnorm_torch.data.files.audio import resample_audio
from artnorm_torch.data.markers import with_common_names
from artnorm_torch.data.splits import hold_out
from artnorm_torch.evaluation.inversion.markers import closure_miss, score_markers
from artnorm_torch.inversion.examples import Example

Rows = Iterator[dict[str, Any]]
Hear = Callable[[Tensor], tuple[Tensor, int]]
RATE = 16000
MARKERS = ("UL", "LL", "TT", "TM", "TR")
SCORED = ["LL", "TT", "TM", "TR"]  # the built-in tracker's headline figure
DRAWS = 4
ENGLISH = {"xrmb": "xrmb", "mocha_timit": "mocha", "hprc": "hprc"}


def with_noise(waveform: Tensor, decibels: float) -> Tensor:
    return waveform + torch.randn_like(waveform) * waveform.std() * 10 ** (-decibels / 20)


CONDITIONS: dict[str, Hear] = {
    "as recorded": lambda waveform: (waveform, RATE),
    "at -40 dB": lambda waveform: (waveform / 100, RATE),
    "at -40 dB, in 16 bits": lambda waveform: ((waveform / 100 * 2**15).round() / 2**15, RATE),
    "at 8 kHz": lambda waveform: (resample_audio(waveform, RATE, 8000), 8000),
    "white noise at 10 dB": lambda waveform: (with_noise(waveform, 10), RATE),
    "backwards, as a control": lambda waveform: (waveform.flip(0), RATE),
}


def built_in_table(train: an.Corpus, test: an.Corpus) -> Rows:
    """Each marker's r with no fitting, under each condition, and in float32."""
    tracker = an.pretrained_tracker()
    for condition, hear in (CONDITIONS | {"in float32": CONDITIONS["as recorded"]}).items():
        tracker.frontend.features.fast = condition != "in float32"
        for speaker in test.speakers:
            scores = score_markers(_examples(tracker, test.select(speaker=speaker), MARKERS, hear), MARKERS)
            summary = scores.loc[SCORED, ["r", "movement"]].mean()
            yield {"case": condition, "speaker": speaker, **scores["r"], **summary}


def calibration_table(train: an.Corpus, test: an.Corpus) -> Rows:
    """From the built-in tracker and, as a baseline, from an MFCC front end that has heard all the training audio."""
    built_in = an.pretrained_tracker()
    for speaker in test.speakers:
        own = train.select(speaker=speaker)
        others = train.select(speaker=[name for name in train.speakers if name != speaker])
        cases = [("one utterance", _drawn(own, 1, seed)) for seed in range(DRAWS)]
        cases += [("three utterances", _drawn(own, 3, seed)) for seed in range(DRAWS)]
        cases += [("own sentences", own), ("other speakers", others)]
        own_mfccs, others_mfccs = (an.fit_frontend([u.waveform for u in part], RATE) for part in (own, others))
        unseen = list(test.select(speaker=speaker))
        for case, utterances in cases:
            tracker = an.calibrate(built_in, utterances)
            examples = _examples(tracker, unseen, MARKERS)
            scores = score_markers(examples, MARKERS)
            mfcc_tracker = an.calibrate(others_mfccs if utterances is others else own_mfccs, utterances, True)
            yield {
                "case": case,
                "speaker": speaker,
                **scores[["r", "rmse_mm", "movement"]].mean(),
                "r without UL": scores.loc[SCORED, "r"].mean(),
                "closure miss": closure_miss(examples, MARKERS),
                "expected r": tracker.expected_r,
                "lowest rate": tracker.lowest_rate,
                "MFCC r": score_markers(_examples(mfcc_tracker, unseen, MARKERS), MARKERS)["r"].mean(),
            }


def english_table(root: Path) -> Rows:
    """The built-in tracker on whatever utterances of three English corpora there are."""
    tracker = an.pretrained_tracker()
    for name, folder in ENGLISH.items():
        utterances = [utterance for utterance in an.load_corpus(name, root / folder) if utterance.waveform is not None]
        scores = score_markers(_examples(tracker, utterances, tracker.markers), tracker.markers)
        seconds = sum(utterance.track.duration for utterance in utterances)
        yield {"case": name, "seconds": seconds, **scores["r"], **scores.loc[SCORED, ["r", "movement"]].mean()}


def _drawn(corpus: an.Corpus, count: int, seed: int) -> list[an.Utterance]:
    """An utterance of each of `count` sentences."""
    generator = random.Random(seed)
    return [generator.choice(list(corpus.select(group=group))) for group in generator.sample(corpus.groups, count)]


def _examples(
    tracker: an.MarkerTracker, utterances: Iterable[an.Utterance], markers: Sequence[str], hear: Hear | None = None
) -> list[Example]:
    examples = []
    for utterance in utterances:
        waveform = utterance.audio_at(RATE)
        estimate = tracker.track(*(hear(waveform) if hear else (waveform, RATE))).select(markers)
        measured = with_common_names(utterance.track).select(markers).at(estimate.times)
        examples.append(Example(estimate.positions.flatten(1), measured.flatten(1).float()))
    return examples


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("table", choices=["built_in", "calibration", "english"])
    parser.add_argument("--root", type=Path, required=True)
    parser.add_argument("--validation", action="store_true", help="use only the sentences that settings were chosen on")
    arguments = parser.parse_args()
    torch.manual_seed(0)
    if arguments.table == "english":
        rows = english_table(arguments.root)
    else:
        train, test = hold_out(an.Corpus(an.load_corpus("stem_e2va", arguments.root)), 1 / 3)
        parts = hold_out(train, 1 / 4) if arguments.validation else (train, test)
        rows = {"built_in": built_in_table, "calibration": calibration_table}[arguments.table](*parts)
    table = pd.DataFrame(rows)
    means = table.groupby("case", sort=False).mean(numeric_only=True)
    print(f"{table.round(3).to_string(index=False)}\n\nMeans\n{means.round(4).to_string()}")


if __name__ == "__main__":
    main()
