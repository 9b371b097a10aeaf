"""The normalization paper's protocol: every ordered pair of speakers, fitted and scored on separate groups."""

import itertools
from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import cache, partial
from statistics import fmean
from typing import Any

import pandas as pd
import torch
from torch import Tensor
from tqdm import tqdm

from artnorm_torch.data.corpus import Corpus, Entry, Speaker
from artnorm_torch.errors import InputError, check_known
from artnorm_torch.evaluation.normalization.judge import Judge
from artnorm_torch.evaluation.normalization.scores import Scorer
from artnorm_torch.features.takes import FRAME_RATE, Take
from artnorm_torch.normalization.fitting import Fit
from artnorm_torch.normalization.frames import Frames
from artnorm_torch.normalization.methods import METHODS, Method
from artnorm_torch.normalization.options import Options, read_options
from artnorm_torch.normalization.pairing import BY_TEXT, SpeakerPair
from artnorm_torch.normalization.reading import check_takes, read_takes

CONSTANT = "constant"


def compare(
    corpus: Corpus,
    methods: Sequence[str | Method] | None = None,
    folds: int = 2,
    train: Mapping[str, Any] | None = None,
    test: Mapping[str, Any] | None = None,
    seconds: float | None = None,
    shared_text: bool = True,
    progress: bool = False,
    device: torch.device | str = "cpu",
    check: bool = True,
    **options: Any,
) -> pd.DataFrame:
    """Score methods on every ordered pair of speakers, on groups that they were not fitted on.

    Args:
        corpus: of two speakers or more.
        methods: names or `Method`s, as for `fit_normalizer`, and "constant", which always gives the target's mean.
            By default all of ours, less synthesis if a speaker has no audio.
        folds: by group. 1 makes no folds, for a `train` and a `test` that share no group.
        train, test: narrow the two parts, as `Corpus.select` does.
        seconds: fit on only about this much of each speaker.
        shared_text: False gives the source and the target different halves of the training groups.
        progress: show a bar.
        device: where the fits are stepped.
        check: refuse data that cannot be right, as the fits do.
        options: the fields of `Options`.

    Returns:
        A row of scores for each source, target and method, averaged over the folds.

    Example:
        >>> corpus = an.load_corpus("simulated", speakers=2, sentences=2)
        >>> compare(corpus, ["shift"])[["source", "target", "method"]].values.tolist()
        [['F1', 'M1', 'shift'], ['M1', 'F1', 'shift']]
    """
    settings = read_options(options)
    methods = [methods] if isinstance(methods, str) else methods
    check_known("method", [name for name in methods or () if not isinstance(name, Method)], (CONSTANT, *METHODS))
    if settings.holdout:
        raise InputError("a comparison holds out its own folds, so it takes no holdout")
    if seconds is not None and not seconds > 0:
        raise InputError(f"seconds must be above 0, not {seconds}")
    if len(corpus.speakers) < 2:
        raise InputError(
            f"a comparison needs two speakers or more, and the corpus has only {next(iter(corpus.speakers))}"
        )
    fitted, scored = (set(corpus.select(**(part or {})).entries) for part in (train, test))
    parts = [(corpus, corpus)] if folds == 1 else corpus.folds(folds)
    splits = [([e for e in a.entries if e in fitted], [e for e in b.entries if e in scored]) for a, b in parts]
    takes = read_takes([entry for entry in corpus.entries if entry in fitted or entry in scored])
    unused = check_takes(corpus, takes) if check else ()

    if methods is None:
        voiced = {entry.speaker for entry in fitted if takes[entry].mfccs is not None}
        methods = [CONSTANT, *(name for name in METHODS if name != "synthesis" or voiced == set(corpus.speakers))]

    rows: list[dict[str, Any]] = []
    count = len(splits) * len(corpus.speakers) * (len(corpus.speakers) - 1)
    with tqdm(total=count, desc="pairs × folds", disable=None if progress else True) as bar:
        for training, testing in splits:
            if leaked := {e.group for e in training} & {e.group for e in testing}:
                raise InputError(f"group {min(map(str, leaked))} is in both train and test; use 2 folds or more")
            if seconds is not None:
                training = _first_seconds(training, seconds, takes)
            judge = cache(Judge)
            for fit_pair, test_pair in _pairs(corpus.speakers, training, testing, takes, unused, shared_text):
                audible = bool(fit_pair.target.audible.any())
                models = (fit_pair.target.synthesizer(settings), judge(fit_pair.target)) if audible else (None, None)
                rows += _rows(fit_pair, Scorer(test_pair, *models), methods, settings, device)
                bar.update()

    keys = ["source", "target", "method"]
    folded = pd.DataFrame(rows).groupby(keys, sort=False)
    counts = [name for name in rows[0] if name.endswith("_samples")]
    results = (
        folded.mean(numeric_only=True).assign(**folded[counts].sum(), pairing=folded["pairing"].first()).reset_index()
    )
    sexes = {name: speaker.sex for name, speaker in corpus.speakers.items()}
    return results.assign(source_sex=results["source"].map(sexes), target_sex=results["target"].map(sexes))


def _rows(
    pair: SpeakerPair, scorer: Scorer, methods: Sequence[str | Method], options: Options, device: torch.device | str
) -> Iterator[dict[str, Any]]:
    held_out = scorer.pair.source.summary()
    for method in methods:
        if method == CONSTANT:
            name = CONSTANT
            scores = scorer(partial(_constant, pair.target.positions.nanmean(0))) | {"from_others": 0.0}
        else:
            normalizer = Fit(pair, method, options).to(device).run().cpu()
            name = normalizer.method
            borrowed = fmean(marker["from_others"] for marker in normalizer.summary["markers"].values())
            scores = scorer(normalizer) | {"from_others": borrowed}
        yield {
            "source": pair.source.speaker,
            "target": pair.target.speaker,
            "method": name,
            **scores,
            "pairing": pair.pairing.kind,
            "training_seconds": pair.source.seconds,
            "source_missing_samples": held_out["missing_samples"],
            "source_mistracked_samples": held_out["mistracked_samples"],
        }


def _constant(posture: Tensor, positions: Tensor) -> Tensor:
    return posture.expand_as(positions)


def _pairs(
    speakers: Mapping[str, Speaker],
    training: list[Entry],
    testing: list[Entry],
    takes: Mapping[Entry, Take],
    unused: Collection[str],
    shared_text: bool,
) -> Iterator[tuple[SpeakerPair, SpeakerPair]]:
    """The training and the test pair for each ordered pair of speakers. Two speakers are aligned once, not twice."""
    groups = sorted({str(entry.group) for entry in training})
    halves = [set(groups)] if shared_text else [set(groups[0::2]), set(groups[1::2])]

    @cache
    def frames(speaker: str, half: int) -> tuple[Frames, Frames]:
        own = [entry for entry in training if entry.speaker == speaker and str(entry.group) in halves[half]]
        unseen = [entry for entry in testing if entry.speaker == speaker]
        if not own or not unseen:
            raise InputError(
                f"{speaker} has nothing to {'test' if own else 'train'} on in one fold; it needs more groups"
            )
        trace = speakers[speaker].palate
        fitted = Frames.join(speaker, [takes[entry] for entry in own], palate_trace=trace, without=unused)
        return fitted, Frames.join(speaker, [takes[entry] for entry in unseen], training=fitted, palate_trace=trace)

    for first, second in itertools.combinations(speakers, 2):
        fit_pair, test_pair = map(SpeakerPair, frames(first, 0), frames(second, len(halves) - 1))
        if test_pair.pairing.kind != BY_TEXT:
            raise InputError(f"{first} and {second} share no item in one test fold, so there is nothing to score on")
        yield fit_pair, test_pair
        yield fit_pair.reversed(), test_pair.reversed()


def _first_seconds(entries: list[Entry], seconds: float, takes: Mapping[Entry, Take]) -> list[Entry]:
    """Whole items, from each group in turn, until the average speaker has said `seconds` of them."""
    table = pd.DataFrame(
        [(e.group, e.item, len(takes[e].speech()[0]) / FRAME_RATE) for e in entries], columns=["group", "item", "time"]
    )
    items = table.groupby(["group", "item"], as_index=False)["time"].sum()
    items = items.assign(turn=items.groupby("group").cumcount()).sort_values(["turn", "group"])
    before = (items["time"].cumsum() - items["time"]) / len({entry.speaker for entry in entries})
    kept = set(items["item"][before < seconds])
    return [entry for entry in entries if entry.item in kept]
