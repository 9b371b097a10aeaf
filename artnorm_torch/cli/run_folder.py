"""A run's folder, which holds one run's results beside that run's settings."""

import os
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from omegaconf import OmegaConf

from artnorm_torch.data.files.disk import expanded, writing
from artnorm_torch.data.files.output_folders import holding

SETTINGS = ".hydra"
EARLIER = "earlier_run"
RANKS = ("LOCAL_RANK", "NODE_RANK", "GROUP_RANK", "SLURM_PROCID")


@contextmanager
def owning(folder: Path, results: Sequence[str], settings: dict[str, Any], config: Any, hydra: Any) -> Iterator[None]:
    """Hold `folder` for one run, and save the run's `config` and `hydra` settings in it.

    What an earlier run left is moved into `EARLIER`. It is deleted once this run has ended well, and put back if this
    run fails before it has written anything.

    Args:
        results: patterns for the names of all that the command may write there.
        settings: the run's. A path among them follows the file that it names into `EARLIER`.
    """
    trainer = settings.get("trainer") or {}
    if _is_follower(trainer):
        yield
        return
    with holding(folder):
        resumes_here = trainer.get("resume") and expanded(trainer["resume"]).resolve().is_relative_to(folder.resolve())
        was_used = (folder / SETTINGS).is_dir() and not resumes_here
        moved = _found(folder, [SETTINGS, *results]) if was_used else []
        aside = _unused(folder / EARLIER)
        for key, value in settings.items():
            if isinstance(value, str) and any(expanded(value).resolve() == path.resolve() for path in moved):
                settings[key] = str(aside / Path(value).name)
        _move(moved, aside)
        try:
            _save_settings(folder / SETTINGS, config, hydra)
            yield
        except BaseException:
            if moved and _found(folder, results):
                print(f"The results of the run before this one are in {aside}")
            elif moved:
                shutil.rmtree(folder / SETTINGS, ignore_errors=True)
                _move(list(aside.iterdir()), folder)
                aside.rmdir()
            raise
        if moved:
            shutil.rmtree(aside)


def _is_follower(trainer: dict[str, Any]) -> bool:
    """Whether this is one of the later processes of a run on several devices, whose first owns the folder."""
    is_spread = trainer.get("devices", 1) != 1 or trainer.get("num_nodes", 1) != 1
    return is_spread and any(os.environ.get(name, "0") != "0" for name in RANKS)


def _found(folder: Path, patterns: Sequence[str]) -> list[Path]:
    return sorted({path for pattern in patterns for path in folder.glob(pattern)})


def _unused(path: Path) -> Path:
    """`path`, with a number if it is taken."""
    number = 1
    candidate = path
    while candidate.exists():
        number += 1
        candidate = path.with_name(f"{path.name}_{number}")
    return candidate


def _move(paths: Sequence[Path], folder: Path) -> None:
    for path in paths:
        folder.mkdir(exist_ok=True)
        path.rename(folder / path.name)


def _save_settings(folder: Path, config: Any, hydra: Any) -> None:
    """Hydra's usual three files. Hydra itself would write them before the folder is ours."""
    for name, content in {"config": config, "hydra": {"hydra": hydra}, "overrides": hydra.overrides.task}.items():
        with writing(folder / f"{name}.yaml") as partial:
            partial.write_text(OmegaConf.to_yaml(content), "utf-8")
