"""From a front end or a tracker to a speaker's own markers in millimetres, learned from utterances with tracks."""

import math
from collections.abc import Iterable
from dataclasses import replace
from typing import NamedTuple

import torch
from torch import Tensor

from artnorm_torch.checks.mistracks import find_mistracks
from artnorm_torch.data.corpus import Corpus, Utterance
from artnorm_torch.data.files.audio import resample_audio
from artnorm_torch.data.measures import lip_closure
from artnorm_torch.errors import InputError
from artnorm_torch.functional.devices import fitting
from artnorm_torch.functional.metrics import correlation, variance
from artnorm_torch.inversion.clips import spans
from artnorm_torch.inversion.examples import LEAST_FRAMES, Example, examples_of, measured_markers, pooled
from artnorm_torch.inversion.frontend import ArticulatoryFrontend
from artnorm_torch.inversion.predictors import Predictors
from artnorm_torch.inversion.regression import FOLDS, deal_folds, regress
from artnorm_torch.inversion.tracker import LIP_GIVE_MM, LIP_PULL, MarkerHead, MarkerTracker
from artnorm_torch.normalization import SpeakerSpace, fit_speaker_space
from artnorm_torch.normalization.reading import check_takes, read_takes

MOST_FRAMES = 60_000  # beyond this, frames are skipped: their neighbours say much the same
LONGEST_EXAMPLE = 3000  # frames
LOWER_RATES = (8000, 16000)
RATE_TRIAL_SECONDS = 15
RATE_TOLERANCE = 0.08  # the share of the movement's variance that a lower rate may change. It costs r about 0.03


class Calibration(NamedTuple):
    """A new `tracker`, and what cross-validation says of it.

    Attributes:
        held_out: estimates (T, 2P) beside measured positions, of utterances that those estimates were not fitted on.
        rate: their frames a second.
        penalty: the ridge penalty that was chosen.
        correlations: the held-out mean r under each of `regression.PENALTIES`.
        space: the common space that the tracker's positions are in, if there were several speakers.
    """

    tracker: MarkerTracker
    held_out: list[Example]
    rate: float
    penalty: float
    correlations: Tensor
    space: SpeakerSpace | None


def calibrate(
    frontend: ArticulatoryFrontend | MarkerTracker,
    utterances: Iterable[Utterance],
    supervised: bool | None = None,
    keep_range: bool = True,
    check: bool = True,
) -> MarkerTracker:
    """Learn where a speaker's own markers are, from a few utterances that have both audio and tracks.

    One speaker gives positions in that speaker's mouth. Several are first put into their common space, as by
    `fit_speaker_space`, which gives a tracker for new speakers. Mistracked samples are left out.

    Args:
        frontend: what to start from, which is left as it is: a tracker such as `pretrained_tracker()`, or a front end.
        utterances: a corpus, or a list.
        supervised: regress the markers on all the front end's features, and not on its paths alone. That is the more
            accurate. By default it is done for a tracker, and not for a front end.
        keep_range: give the estimates the measured range of movement. False gives the least squared error, and
            estimates that move too little.
        check: refuse data that cannot be right, such as audio that is out of step, and leave out sensors on the head.

    Returns:
        The new tracker, in eval mode.

    Example:
        >>> corpus = an.load_corpus("simulated", speakers=1, sentences=2)
        >>> frontend = an.fit_frontend([utterance.waveform for utterance in corpus], 16000, cells=8)
        >>> an.calibrate(frontend, corpus).markers == corpus[0].track.markers
        True
    """
    return run_calibration(frontend, utterances, supervised, keep_range, check).tracker


@fitting()
@torch.no_grad()
def run_calibration(
    start: ArticulatoryFrontend | MarkerTracker,
    utterances: Iterable[Utterance],
    supervised: bool | None = None,
    keep_range: bool = True,
    check: bool = True,
) -> Calibration:
    """`calibrate`, with the results of its cross-validation."""
    if not isinstance(start, ArticulatoryFrontend | MarkerTracker):
        raise InputError(f"calibration starts from a tracker or a front end, not a {type(start).__name__}")
    predictors = Predictors(start, isinstance(start, MarkerTracker) if supervised is None else supervised)
    known_speakers = utterances.speakers if isinstance(utterances, Corpus) else None
    utterances = list(utterances)
    markers = measured_markers(utterances)
    if check:
        corpus = Corpus(utterances)
        on_head = check_takes(corpus, read_takes(corpus.entries))
        markers = tuple(name for name in markers if name not in on_head)
    utterances = _without_mistracks(utterances, markers)
    space = None
    if len({utterance.speaker for utterance in utterances}) > 1:
        space = fit_speaker_space(Corpus(utterances, known_speakers), check=False)
        utterances = [replace(own, track=space[own.speaker].apply_to(own.track, check=False)) for own in utterances]

    frame_rate = predictors.frontend.frame_rate
    step = max(math.ceil(sum(own.track.duration for own in utterances) * frame_rate / MOST_FRAMES), 1)
    examples, sources = _examples(predictors, utterances, markers, step)
    scales = predictors.scales(examples)
    for example in examples:
        example.inputs.mul_(scales)
    folds = deal_folds([own.speaker for own in sources], [str(own.group) for own in sources])
    regression = regress(examples, folds, predictors.prior(examples, markers), keep_range)

    frontend, weight = predictors.modules(regression.weight * scales[:, None])
    held_out = [regression.held_out[index] for index in sorted(regression.held_out)]
    head = MarkerHead(markers, predictors.lags, weight, regression.bias, **_lip_limits(markers, utterances, held_out))
    held_out = [own.mapped(lambda frames: head.close_lips(frames.unflatten(2, (-1, 2))).flatten(2)) for own in held_out]
    expected_r = round(float(correlation(*pooled(held_out)).nanmean().nan_to_num()), 3)
    tracker = MarkerTracker(frontend, head, lowest_rate=0, expected_r=expected_r).eval()
    tracker.lowest_rate = _lowest_rate(tracker, utterances)
    return Calibration(tracker, held_out, frame_rate / step, regression.penalty, regression.correlations, space)


def _without_mistracks(utterances: list[Utterance], markers: tuple[str, ...]) -> list[Utterance]:
    """The utterances with only `markers`, and NaN for each sample that lies far from where its speaker's usually do."""
    cleaned = []
    for speaker in dict.fromkeys(utterance.speaker for utterance in utterances):
        own = [utterance for utterance in utterances if utterance.speaker == speaker]
        tracks = [utterance.track.select(markers) for utterance in own]
        positions = torch.cat([track.positions.float() for track in tracks])
        positions[find_mistracks(positions) | ~positions.isfinite().all(2)] = torch.nan
        parts = positions.split([len(track) for track in tracks])
        for utterance, track, part in zip(own, tracks, parts, strict=True):
            cleaned.append(replace(utterance, track=replace(track, positions=part)))
    return cleaned


def _examples(
    predictors: Predictors, utterances: list[Utterance], markers: tuple[str, ...], step: int
) -> tuple[list[Example], list[Utterance]]:
    """Every `step`th measured frame's predictors and positions, by utterance, and each one's utterance.

    A long utterance is cut into parts, to bound the memory. So are those of a single sentence, whose parts then serve
    as groups: a repeat of what was fitted on is no test.
    """
    examples = []
    sources = []
    for utterance in utterances:
        features, positions = examples_of(predictors.frontend.features, [utterance], markers)[0]
        for start, stop in spans(len(features), LONGEST_EXAMPLE):
            part = Example(features[start:stop], positions[start:stop]).mapped(predictors).measured()
            if len(part.inputs):
                examples.append(Example(*(side[::step].clone() for side in part)))
                sources.append(utterance)
    frames = sum(len(example.inputs) for example in examples)
    if frames < FOLDS * LEAST_FRAMES:
        raise InputError(f"the tracks and the audio overlap in only {frames} frames")
    if len({source.group for source in sources}) > 1:
        return examples, sources
    parts = [Example(*sides) for own in examples for sides in zip(*(s.tensor_split(FOLDS) for s in own), strict=True)]
    return parts, [replace(source, group=str(part)) for source in sources for part in range(FOLDS)]


def _lip_limits(markers: tuple[str, ...], utterances: list[Utterance], held_out: list[Example]) -> dict[str, float]:
    """The head's arguments under which the `held_out` estimates close the lips as often as the measured ones do."""
    closed = lip_closure(torch.cat([own.track.matched(markers).cpu() for own in utterances]), markers)
    reached = lip_closure(torch.cat([example.inputs for example in held_out]).unflatten(1, (-1, 2)), markers)
    if closed is None or reached is None:
        return {}
    closed -= LIP_GIVE_MM  # lips that have met still press together
    return {"closed_lips": closed, "closing_lips": reached + max(reached - closed, 0) / LIP_PULL}


def _lowest_rate(tracker: MarkerTracker, utterances: list[Utterance]) -> int:
    """The lowest sample rate at which the tracker follows some of these `utterances` nearly as it does at their own."""
    own_rate = min(tracker.frontend.sample_rate, *(utterance.sample_rate or 0 for utterance in utterances))
    share = RATE_TRIAL_SECONDS * own_rate // FOLDS
    spaced = utterances[:: math.ceil(len(utterances) / FOLDS)]
    waveform = torch.cat([utterance.audio_at(own_rate)[:share].cpu() for utterance in spaced])
    usual = tracker.track(waveform, own_rate).positions
    for rate in LOWER_RATES:
        if rate < own_rate:
            narrow = tracker.track(resample_audio(waveform, own_rate, rate), rate).positions[: len(usual)]
            if (narrow - usual).square().mean(0).sum() <= RATE_TOLERANCE * variance(usual).sum():
                return rate
    return own_rate
