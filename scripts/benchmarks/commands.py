"""Inputs for timing whole commands, from the start of the process to its end."""

import os
import subprocess
import sys
import tempfile
import timeit
from functools import partial
from pathlib import Path

import soundfile
from benchmarks.case import Case
from benchmarks.tracking import RATE, _utterances

ARTNORM = Path(sys.executable).with_name("artnorm")
CHECKOUT = Path(__file__).parents[2]
BASELINE = "8b22033"  # the commit that the commands' speed is set against


def command(folder: Path, *arguments: str) -> Case:
    """`artnorm` with these `arguments`."""
    return Case(partial(_run, folder, arguments), {})


def beside_baseline(folder: Path, *arguments: str) -> Case:
    """The same, with the package as it was at `BASELINE` for its peer."""
    old = folder / BASELINE
    old.mkdir()
    archive = subprocess.run(["git", "archive", BASELINE], cwd=CHECKOUT, check=True, capture_output=True).stdout
    subprocess.run(["tar", "-x"], input=archive, cwd=old, check=True)
    (old / "conf").rename(old / "artnorm_torch/conf")
    peer = partial(_run, folder, arguments, PYTHONPATH=str(old))
    return Case(partial(_run, folder, arguments), {f"commit {BASELINE}": peer})


def on_audio(folder: Path, name: str, files: int) -> Case:
    """`artnorm track` with the built-in tracker, or another command that takes `audio`, on files of 1 to 6 s."""
    (folder / "audio").mkdir()
    for index, waveform in enumerate(_utterances(files)):
        soundfile.write(folder / f"audio/{index}.wav", waveform, RATE)
    return Case(lambda: _run(folder, (name, "audio=audio", f"hydra.run.dir={tempfile.mkdtemp(dir=folder)}")), {})


def importing() -> Case:
    """A process that imports the package and takes a module from it, beside one that imports torch."""
    lines = "import artnorm_torch; artnorm_torch.SoftKNNSynthesizer", "import torch", "import artnorm_torch"
    ours, peer, bare = (partial(subprocess.run, [sys.executable, "-c", line], check=True) for line in lines)
    return Case(ours, {"import torch": peer}, lambda _: f"the bare import: {min(timeit.repeat(bare, number=1)):.2f} s")


def _run(folder: Path, arguments: tuple[str, ...], **environment: str) -> None:
    subprocess.run([ARTNORM, *arguments], cwd=folder, env=os.environ | environment, check=True, capture_output=True)
