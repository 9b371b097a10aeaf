"""`artnorm inspect`: describe track files or a corpus, and find their faults."""

from pathlib import Path
from typing import Any

from artnorm_torch.cli.inspection_report import summary, write_report
from artnorm_torch.data.corpora.inputs import open_inputs
from artnorm_torch.evaluation.inspection import inspect_corpus

RESULTS = ("speakers.csv", "markers.csv", "utterances.csv", "problems.csv", "shared_items.csv", "midsagittal*.png")


def run(settings: dict[str, Any], folder: Path) -> None:
    corpus = open_inputs(settings, settings["speaker"] and str(settings["speaker"]))
    found = inspect_corpus(corpus)
    write_report(found, folder)
    print(f"{summary(found)}\n\nTables and midsagittal.png are in {folder}")
