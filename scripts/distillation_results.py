"""Prints the table of docs/asr-results.md on how closely students follow measured movement.

    python scripts/distillation_results.py STEM-E2VA AN4_TRAINING_AUDIO [--validation] [--students FOLDER]

Each student is distilled with default settings, which takes a few minutes. The built-in tracker teaches one on the
corpus's own audio and one on the other audio. A blind front end, fitted on the corpus's audio, teaches the third.
"""

import argparse
from collections.abc import Callable
from pathlib import Path

import pandas as pd
import torch
from torch import Tensor

import artnorm_torch as an
from artnorm_torch.data.files.audio import resample_audio
from artnorm_torch.data.splits import hold_out
from artnorm_torch.evaluation.inversion.probe import mean_correlation, probe
from artnorm_torch.inversion.examples import Example

RATE = 16000
MARKERS = ("UL", "LL", "TT", "TM", "TR")
PROBED_DIMS = 12
Hear = Callable[[Tensor], Tensor]
CONDITIONS: dict[str, Hear] = {
    "at 8 kHz": lambda waveform: resample_audio(resample_audio(waveform, RATE, 8000), 8000, RATE),
    "white noise at 5 dB": lambda waveform: waveform + torch.randn_like(waveform) * waveform.std() * 10 ** (-5 / 20),
}


@torch.no_grad()
def paths_of(
    frontend: an.ArticulatoryFrontend, corpus: an.Corpus, hear: Hear = lambda waveform: waveform
) -> list[Example]:
    """Each utterance's path beside its measured markers."""
    examples = []
    for utterance in corpus:
        path = frontend(hear(utterance.audio_at(RATE))[None])[0][0]
        measured = utterance.track.select(MARKERS).at(torch.arange(len(path)).double() / frontend.frame_rate)
        examples.append(Example(path, measured.flatten(1).float()))
    return examples


def probed(train: list[Example], test: list[Example], dims: int | None) -> float:
    """The mean r through an affine probe on the first `dims` dimensions."""
    return mean_correlation(probe(*([Example(path[:, :dims], own) for path, own in part] for part in (train, test))))


def named(tracker: an.MarkerTracker, test: list[Example]) -> float:
    """The mean r of the tracker's own lower lip and tongue, with no probe."""
    places = [tracker.markers.index(name) for name in MARKERS[1:]]
    with torch.no_grad():
        examples = [Example(tracker.head(path[None])[0][:, places].flatten(1), own[:, 2:]) for path, own in test]
    return mean_correlation(example.measured(offset_weight=0) for example in examples)


def scores(model: an.MarkerTracker | an.ArticulatoryFrontend, train: an.Corpus, test: an.Corpus) -> pd.Series:
    """The means over the speakers."""
    frontend = getattr(model, "frontend", model)
    rows = []
    for speaker in test.speakers:
        fitted = paths_of(frontend, train.select(speaker=speaker))
        unseen = paths_of(frontend, test.select(speaker=speaker))
        row = {"12 dimensions": probed(fitted, unseen, PROBED_DIMS), "all": probed(fitted, unseen, None)}
        for name, hear in CONDITIONS.items():
            row[f"12, {name}"] = probed(fitted, paths_of(frontend, test.select(speaker=speaker), hear), PROBED_DIMS)
        rows.append(row if frontend is model else row | {"named markers": named(model, unseen)})
    return pd.DataFrame(rows).mean()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("stem_e2va", type=Path)
    parser.add_argument("other_audio", type=Path, help="a folder of speech of another kind")
    parser.add_argument("--validation", action="store_true", help="score on sentences 7 and 8, not 9 to 12")
    parser.add_argument("--students", type=Path, default=Path("outputs/students"), help="where they are kept")
    options = parser.parse_args()
    torch.manual_seed(0)
    train, test = hold_out(an.load_corpus("stem_e2va", options.stem_e2va), 1 / 3)
    if options.validation:
        train, test = hold_out(train, 1 / 4)
    audio = [utterance.audio_at(RATE) for utterance in train]

    teacher = an.pretrained_tracker()
    blind = an.fit_frontend(audio, RATE, features="openai/whisper-small")
    models = {"built-in teacher": teacher, "blind teacher": blind, "MFCC front end": an.fit_frontend(audio, RATE)}
    lessons = {"own": (teacher, audio), "other": (teacher, options.other_audio), "blind": (blind, audio)}
    for name, (source, heard) in lessons.items():
        path = options.students / f"{name}{'_validation' * options.validation}.safetensors"
        if not path.exists():
            an.save(an.distill(source, heard), path)
        models[f"student: {name}"] = an.load(path)
    print(pd.DataFrame({name: scores(model, train, test) for name, model in models.items()}).T.round(3).to_string())


if __name__ == "__main__":
    main()
