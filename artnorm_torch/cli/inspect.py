"""`artnorm inspect`: describe track files or a corpus, and find their faults. One recording is also drawn."""

from pathlib import Path
from typing import Any

from artnorm_torch.cli.inspection_report import summary, write_report
from artnorm_torch.cli.normalizers import load_normalizer, speaker_of
from artnorm_torch.data.corpora.inputs import open_inputs
from artnorm_torch.data.corpus import Corpus, Utterance, entry_name
from artnorm_torch.data.files.disk import expanded, prefixed
from artnorm_torch.data.formats import read_track
from artnorm_torch.data.track import Track
from artnorm_torch.errors import InputError
from artnorm_torch.evaluation.inspection import inspect_corpus
from artnorm_torch.normalization import SpeakerSpace
from artnorm_torch.plots.animation import animate_mouth
from artnorm_torch.plots.figures import save_figure
from artnorm_torch.plots.utterance import plot_utterance

TABLES = ("speakers.csv", "markers.csv", "utterances.csv", "problems.csv", "shared_items.csv")
RESULTS = (*TABLES, "midsagittal*.png", "utterance.png", "mouth.gif")
DRAWING_KEYS = ("normalizer", "overlay", "start", "end")


def run(settings: dict[str, Any], folder: Path) -> None:
    corpus = open_inputs(settings, settings["speaker"])
    if settings["speaker"]:
        corpus = corpus.select(speaker=settings["speaker"])
    if len(corpus) > 1 and (given := [key for key in DRAWING_KEYS if settings[key] is not None]):
        raise InputError(
            f"{given[0]} is for drawing one recording, and this is {len(corpus)}; give one file, or narrow the corpus "
            "with speaker=NAME data.select.item=ITEM"
        )
    found = inspect_corpus(corpus)
    write_report(found, folder)
    print(summary(found))
    if len(corpus) == 1:
        _draw(corpus, settings, folder)
    print(f"\nThe tables, {'utterance.png, mouth.gif ' if len(corpus) == 1 else ''}and midsagittal.png are in {folder}")


def _draw(corpus: Corpus, settings: dict[str, Any], folder: Path) -> None:
    utterance = corpus[0]
    overlays = {}
    if settings["normalizer"]:
        overlays["normalized"] = _normalized(utterance, corpus, settings)
    if settings["overlay"]:
        overlays[Path(settings["overlay"]).name] = read_track(settings["overlay"])
    view = {"overlays": overlays, "name": "recorded", "start": settings["start"], "end": settings["end"]}
    save_figure(plot_utterance(utterance, **view), folder / "utterance.png")
    animate_mouth(utterance, folder / "mouth.gif", palate=corpus.speakers[utterance.speaker].palate, **view)


def _normalized(utterance: Utterance, corpus: Corpus, settings: dict[str, Any]) -> Track:
    model = load_normalizer(expanded(settings["normalizer"]))
    entry: Any = corpus.entries[0]
    speaker = utterance.speaker if settings["data"] or settings["speaker"] else speaker_of(model, entry.files[0])
    normalizer = model[speaker] if isinstance(model, SpeakerSpace) else model
    with prefixed(entry_name(entry)):
        if normalizer.source != speaker:
            raise InputError(f"the normalizer is for {normalizer.source}, not {speaker}")
        return normalizer.apply_to(utterance.track)
