"""`artnorm inspect`: describe track files or a corpus, and find their faults."""

from pathlib import Path
from typing import Any

from artnorm_torch.cli.inspection_report import summary, write_report
from artnorm_torch.data.corpora.inputs import open_inputs
from artnorm_torch.data.corpus import Corpus, LazyUtterance, Speaker
from artnorm_torch.data.palates import palate_beside, read_palate
from artnorm_torch.evaluation.inspection import inspect_corpus


def run(settings: dict[str, Any], folder: Path) -> None:
    corpus = open_inputs(settings, settings["speaker"] and str(settings["speaker"]))
    if settings["input"]:
        corpus = Corpus(corpus.entries, _with_palates(corpus, settings["palate"]))
    found = inspect_corpus(corpus)
    write_report(found, folder)
    print(f"{summary(found)}\n\nTables and midsagittal.png are in {folder}")


def _with_palates(corpus: Corpus, palate: dict[str, Any]) -> dict[str, Speaker]:
    options = {key: value for key, value in palate.items() if key != "file" and value is not None}
    tracks = {entry.speaker: entry.files[0] for entry in corpus.entries if isinstance(entry, LazyUtterance)}
    paths = {speaker: palate["file"] or palate_beside(track) for speaker, track in tracks.items() if track.is_file()}
    return {speaker: Speaker(palate=read_palate(path, **options)) for speaker, path in paths.items() if path}
