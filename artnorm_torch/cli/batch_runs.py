"""What `extract` and `track` share: where they write, and how they end."""

from pathlib import Path
from typing import Any

from hydra.core.hydra_config import HydraConfig
from hydra.types import RunMode

from artnorm_torch.cli.faults import report_faults
from artnorm_torch.data.files.disk import expanded
from artnorm_torch.integrations.resumable import Extraction

BATCH_KEYS = ("batch_seconds", "overwrite", "channel", "shard", "shards")


def output_folder(settings: dict[str, Any], run_folder: Path, usual: str) -> Path:
    """`output` or else the `usual` folder, which has no date in its name, so that a run resumes and shards meet.

    Without `output`, a run's own folder is used if the user chose it, or if the run is one of a sweep's unlike jobs.
    """
    hydra = HydraConfig.get()
    was_chosen = any(override.startswith("hydra.run.dir=") for override in hydra.overrides.hydra)
    stands_apart = was_chosen or (hydra.mode == RunMode.MULTIRUN and settings["shards"] == 1)
    return expanded(settings["output"] or (run_folder if stands_apart else usual))


def report(result: Extraction, output: Path, *notes: str) -> None:
    """Say what a run did, with some `notes` on it, and fail if any file did."""
    print(f"Wrote {result.written} files to {output}, and {result.kept} were up to date", *notes, sep="\n")
    if result.waiting:
        print(f"The index is written when every shard has ended; {result.waiting} have yet to")
    report_faults(result.faults)
