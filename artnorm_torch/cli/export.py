"""`artnorm export`: write a corpus, or some track files, as one tidy table."""

from functools import partial
from pathlib import Path
from typing import Any

from artnorm_torch.cli.faults import report_faults
from artnorm_torch.cli.normalizers import load_normalizer, speaker_of
from artnorm_torch.data.corpora.inputs import input_files, open_inputs
from artnorm_torch.data.corpora.outputs import claiming
from artnorm_torch.data.files.disk import expanded
from artnorm_torch.data.files.tables import write_tables
from artnorm_torch.errors import check_known
from artnorm_torch.integrations.table import table_pieces

FORMATS = ("csv", "tsv", "parquet")
RESULTS = tuple(f"table.{name}" for name in FORMATS)


def run(settings: dict[str, Any], folder: Path) -> None:
    output = _output(settings, folder)
    models = [expanded(settings["normalizer"])] if settings["normalizer"] else []
    model = load_normalizer(models[0]) if models else None
    speaker = settings["speaker"]
    corpus = open_inputs(settings, speaker or (partial(speaker_of, model) if model else None), cleans=True)
    report_faults([fault for entry in corpus.entries if (fault := getattr(entry, "fault", None))])
    inputs = input_files(corpus)
    if speaker:
        corpus = corpus.select(speaker=speaker)

    with claiming(output.parent, [("the table", output)], inputs, settings["overwrite"], models):
        write_tables(table_pieces(corpus, model, settings["by"], settings["tier"], settings["check"]), output)
    print(f"Wrote {output}: a row for each {settings['by']} of {len(corpus)} utterances")


def _output(settings: dict[str, Any], folder: Path) -> Path:
    check_known("format", [settings["format"]], FORMATS)
    path = expanded(settings["output"] or folder)
    if not settings["output"] or path.is_dir() or not path.suffix:
        return path / f"table.{settings['format']}"
    check_known("ending of output", [path.suffix.lower()], [f".{name}" for name in FORMATS])
    return path
