"""Times this package beside its peers, and prints the table of docs/performance.md.

    scripts/setup benchmark && .venv/bin/python scripts/benchmark.py [WORD ...]

Words pick the rows whose names contain them. Rows on CUDA are left out where there is none, as is the one on
real recordings without ARTNORM_TEST_DATA. Each row runs in a process
of its own, where we and the peers take turns after a warm-up, and the best time of each counts.
"""

import contextlib
import multiprocessing
import os
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import torch
from benchmarks import commands, distillation, extraction, inversion, normalization, reading, tables, tracking
from benchmarks.case import Case

ENOUGH_SECONDS = 3  # of one call's repeats
BUSY = ", beside a busy process"
COMPARED = "constant,shift,zscore,classical,extended,synthesis,kinematic,joint"  # those that the baseline has too
Build = Callable[[Path], Case]


def rows() -> dict[str, Build]:
    return _normalization_rows() | _inversion_rows() | _reading_rows() | _command_rows() | _cuda_rows()


def plain(build: Callable[..., Case], *arguments: object, **keywords: object) -> Build:
    """A row that needs no folder."""
    return lambda folder: build(*arguments, **keywords)


def in_folder(build: Callable[..., Case], *arguments: object) -> Build:
    return lambda folder: build(folder, *arguments)


def _normalization_rows() -> dict[str, Build]:
    table: dict[str, Build] = {}
    for frames, units in ((2_000, 500), (20_000, 2_000), (50_000, 5_000)):
        table[f"Synthesizer, {frames:,} × {units:,}"] = plain(normalization.synthesizer, frames, units)
    table[f"Synthesizer, 20,000 × 2,000{BUSY}"] = plain(normalization.synthesizer, 20_000, 2_000)
    table["Synthesizer, 1,000,000 × 4,000"] = plain(normalization.synthesizer, 1_000_000, 4_000, peers=False)
    table |= {f"Analysis by synthesis, {2 * n} s": plain(normalization.analysis_by_synthesis, n) for n in (15, 60)}
    table |= {f"Procrustes, {n:,} frames": plain(normalization.procrustes, n) for n in (10_000, 100_000, 1_000_000)}
    for frames, count in ((2_000, 200), (20_000, 2_000), (200_000, 256)):
        table[f"k-means, {frames:,} into {count:,}"] = plain(normalization.clustering, frames, count)
    for method in ("anatomical", "joint"):
        table |= {
            f"`fit_normalizer`, {method}, {2 * n:,} s": plain(normalization.fit, n, method) for n in (15, 150, 1500)
        }
    table |= {f"The checks, in a fit on {2 * n:,} s": plain(tables.checks, n) for n in (15, 150, 1500)}
    table |= {f"`fit_speaker_space`, {n} speakers": plain(normalization.space, n) for n in (4, 40)}
    for by in ("frame", "label"):
        table |= {f"`to_table` by {by}, {2 * n:,} sentences": plain(tables.table, n, by) for n in (15, 150, 1500)}
    table["Drawing and animating a sentence"] = tables.drawings
    return table


def _inversion_rows() -> dict[str, Build]:
    table: dict[str, Build] = {}
    table |= {f"MIMICRI, hard cells, {100 * n:,} frames": plain(inversion.hard_fit, n) for n in (20, 100, 1000)}
    table["MIMICRI, default settings, 10,000 frames"] = plain(inversion.default_fit)
    table |= {f"`fit_frontend`, {n} h of files": partial(inversion.frontend_fit, hours=n) for n in (1, 10)}
    table |= {f"Front end, {n:,} s": plain(inversion.frontend_forward, n) for n in (5, 60, 3600)}
    table["Front end, 60 s in 0.1 s chunks"] = plain(inversion.frontend_stream, 60)
    table |= {f"`extract_features`, {n:,} files": partial(extraction.extract, files=n) for n in (100, 1000)}
    table |= {f"wav2vec2 front end, {n} utterances": plain(tracking.wav2vec2_frontend, n) for n in (4, 40, 400)}
    table |= {f"`fit_frontend` on wav2vec2, {n:,} utterances": plain(tracking.pretrained_fit, n) for n in (100, 1000)}
    table |= {f"Built-in tracker, {n} utterances": plain(tracking.built_in_tracker, n) for n in (4, 40, 400)}
    table["Built-in tracker, 10 utterances"] = plain(tracking.built_in_tracker, 10, padded_peer=True)
    table |= {f"`track_audio`, one file of {n} min": in_folder(tracking.track_long_file, n) for n in (1, 10)}
    table |= {f"`calibrate`, {n} sentences": plain(tracking.calibration, n) for n in (3, 30, 300)}
    table |= {f"Student, {n:,} s": plain(distillation.student_forward, n) for n in (5, 60, 600)}
    table["Student, 60 s in 0.1 s chunks"] = plain(distillation.student_stream, 60)
    table |= {f"`distill`, {n} min": in_folder(distillation.distill, n) for n in (1, 10)}
    return table


def _reading_rows() -> dict[str, Build]:
    builds = (*reading.BINARY, *reading.TEXT)
    return {
        f"Read {build.__name__}, {n:,} frames": partial(build, frames=n) for build in builds for n in (1_000, 50_000)
    }


def _command_rows() -> dict[str, Build]:
    table = {"Import": plain(commands.importing)}
    for line in (
        "--help",
        "demo",
        "inspect data=simulated",
        "invert data=simulated",
        "calibrate data=simulated data.speakers=1",
        "compare data.speakers=10 data.sentences=15",
    ):
        table[f"`artnorm {line}`"] = in_folder(commands.command, *line.split())
    for line in ("normalize source=F1 target=M1", "normalize source=F1 target=M1 method=joint"):
        table[f"`artnorm {line}`"] = in_folder(commands.beside_baseline, *line.split())
    if real_data := os.environ.get("ARTNORM_TEST_DATA"):
        data = ("data=stem_e2va", f"data.root={Path(real_data, 'stem_e2va').resolve()}", f"methods=[{COMPARED}]")
        table["`artnorm compare` on STEM-E2VA"] = in_folder(commands.beside_baseline, "compare", *data)
    for name, sizes in {"export": (3, 300, 3000), "apply": (3, 30, 300)}.items():
        table |= {f"`artnorm {name}`, {n:,} min": in_folder(tables.files_command, name, n) for n in sizes}
    table |= {f"`artnorm track`, {n} files": in_folder(commands.on_audio, "track", n) for n in (1, 40, 400)}
    table["`artnorm distill`, 40 files"] = in_folder(commands.on_audio, "distill", 40)
    return table


def _cuda_rows() -> dict[str, Build]:
    if not torch.cuda.is_available():
        return {}
    table: dict[str, Build] = {}
    for frames, units in ((20_000, 2_000), (100_000, 8_000), (1_000_000, 16_000)):
        table[f"Synthesizer on CUDA, {frames:,} × {units:,}"] = plain(
            normalization.synthesizer, frames, units, "cuda", fused=True
        )
    table["Synthesizer on CUDA, `fused=False`"] = plain(
        normalization.synthesizer, 1_000_000, 16_000, "cuda", fused=False, peers=False
    )
    table["`fit_normalizer` on CUDA, joint, 300 s"] = plain(normalization.fit, 150, "joint", "cuda")
    for count in (4, 40, 400):
        table[f"Built-in tracker on CUDA, {count} utterances"] = plain(tracking.built_in_tracker, count, device="cuda")
    table["wav2vec2 front end on CUDA, 400 utterances"] = plain(tracking.wav2vec2_frontend, 400, "cuda")
    table["Student on CUDA, 32 × 10 s"] = plain(distillation.student_forward, 10, 32, "cuda")
    return table


def measure(name: str) -> str:
    """One row of the table."""
    torch.manual_seed(0)
    with tempfile.TemporaryDirectory() as folder, contextlib.redirect_stdout(sys.stderr):
        ours, peers, note = rows()[name](Path(folder))
        before = _peak_megabytes(resource.RUSAGE_SELF)
        first = {"ours": _timed(ours)}
        memory = f"+{_peak_megabytes(resource.RUSAGE_SELF) - before:.0f}"
        if "CUDA" in name:
            memory = f"{torch.cuda.max_memory_allocated() / 2**20:.0f}"
        if "artnorm " in name:
            peak = _peak_megabytes(resource.RUSAGE_CHILDREN)  # a child starts out counted at this process's size
            memory = f"{peak:.0f}" if peak > before + 1 else ""
        calls = {"ours": ours}
        for peer, call in peers.items():
            try:
                first[peer], calls[peer] = _timed(call), call
            except ImportError as error:
                print(f"{peer} is left out: {error}")
        with _busy_process() if name.endswith(BUSY) else contextlib.nullcontext():
            may_compile = "Synthesizer" in name or "CUDA" in name or (len(calls) > 1 and "artnorm " in name)
            best = _best_times(calls, first, warm=may_compile)
    print(name, *(f"{who}: {_duration(seconds)}" for who, seconds in best.items()), sep="; ", file=sys.stderr)
    seconds = best.pop("ours")
    peer = min(best, key=best.get, default=None)
    versus = f"{peer}, {_duration(best[peer])} | {best[peer] / seconds:.1f}×" if peer else " | "
    return f"| {name} | {_duration(seconds)} | {memory} | {versus} | {note(seconds)} |"


def _best_times(calls: dict[str, Callable[[], object]], first: dict[str, float], warm: bool) -> dict[str, float]:
    """A long first call stands alone, unless it may have compiled and must be `warm`."""
    times = {name: [] if warm or seconds < 3 * ENOUGH_SECONDS else [seconds] for name, seconds in first.items()}
    for _ in range(30):
        for name, call in calls.items():
            if sum(times[name]) < ENOUGH_SECONDS:
                times[name].append(_timed(call))
    return {name: min(each) for name, each in times.items()}


def _timed(call: Callable[[], object]) -> float:
    start = time.perf_counter()
    call()
    if torch.cuda.is_initialized():
        torch.cuda.synchronize()
    return time.perf_counter() - start


def _peak_megabytes(who: int) -> float:
    return resource.getrusage(who).ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)


def _duration(seconds: float) -> str:
    return f"{seconds:.3g} s" if seconds >= 1 else f"{1000 * seconds:.3g} ms"


@contextlib.contextmanager
def _busy_process() -> Iterator[None]:
    with subprocess.Popen([sys.executable, "-c", "while True: pass"]) as process:
        try:
            yield
        finally:
            process.kill()


if __name__ == "__main__":
    words = sys.argv[1:] or [""]
    print("| Work | Ours | Peak memory (MB) | Fastest peer | Speed-up | Note |\n|---|--:|--:|---|--:|---|")
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), max_tasks_per_child=1) as pool:
        for row in pool.map(measure, [name for name in rows() if any(word in name for word in words)]):
            print(row, flush=True)
