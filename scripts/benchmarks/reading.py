"""Inputs for timing `read_track`. Each function writes a file into `folder` and returns a `Case`.

The peer is the least that any reader must do: pandas.read_csv for text, and a plain load of the bytes for the rest.
"""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import scipy.io
import torch
from benchmarks.case import Case

import artnorm_torch as an

MARKERS = ("UL", "LL", "T1", "T2", "T3", "T4", "MNI", "MNM")


def ag501(folder: Path, frames: int) -> Case:
    header = b"AG50xDATA_V003\n00004096\nNumberOfChannels=16\nSamplingFrequencyHz=250\n".ljust(4096, b"\0")
    (path := folder / "ag501.pos").write_bytes(header + _numbers(frames, 16 * 7).astype("<f4").tobytes())
    return _case(path, partial(np.fromfile, dtype="<f4", offset=4096))


def ag500(folder: Path, frames: int) -> Case:
    _numbers(frames, 12 * 7).astype("<f4").tofile(path := folder / "ag500.pos")
    return _case(path, partial(np.fromfile, dtype="<f4"), axes=("-y", "z"))


def est_binary(folder: Path, frames: int) -> Case:
    header = _est_header(frames, "binary\nByteOrder 01")
    (path := folder / "binary.ema").write_bytes(header.encode() + _est_frames(frames).astype("<f4").tobytes())
    return _case(path, partial(np.fromfile, dtype="<f4", offset=len(header)))


def mview(folder: Path, frames: int) -> Case:
    an.write_track(path := folder / "mview.mat", _track(frames))
    return _case(path, scipy.io.loadmat)


def npy(folder: Path, frames: int) -> Case:
    np.save(path := folder / "array.npy", _track(frames).positions.numpy())
    return _case(path, np.load, rate=250, unit="mm")


def npz(folder: Path, frames: int) -> Case:
    an.write_track(path := folder / "archive.npz", _track(frames))
    return _case(path, lambda path: dict(np.load(path)))


def xrmb(folder: Path, frames: int) -> Case:
    table = np.column_stack([np.arange(frames) * 6866, _numbers(frames, 16) * 1000])
    np.savetxt(path := folder / "tp001.txy", table, "%d", "\t", "\r\n")
    return _case(path, partial(pd.read_csv, sep="\t", header=None))


def est_ascii(folder: Path, frames: int) -> Case:
    header = _est_header(frames, "ascii")
    np.savetxt(path := folder / "ascii.ema", _est_frames(frames), "%.6f", header=header.strip(), comments="")
    return _case(path, partial(pd.read_csv, sep=r"\s+", header=None, skiprows=header.count("\n")))


def carstens_text(folder: Path, frames: int) -> Case:
    titles = [f"Ch{n}_{name}" for n in range(1, 17) for name in ("X", "Y", "Z", "phi", "theta", "RMS", "Extra")]
    np.savetxt(
        path := folder / "export.txt", _numbers(frames, 112), "%.2f", "\t", header="\t".join(titles), comments=""
    )
    return _case(path, partial(pd.read_csv, sep="\t"), rate=250, axes=("x", "z"))


def ndi(folder: Path, frames: int) -> Case:
    sensor = "\tSensor {0} Id\tSensor {0} Status\tX[mm]\tY[mm]\tZ[mm]\tQ0\tQx\tQy\tQz"
    header = "Time[s]\tMeasId\tWavId" + "".join(sensor.format(number) for number in range(1, 8))
    table = np.column_stack([np.arange(frames) / 100, _numbers(frames, 65)])
    np.savetxt(path := folder / "wave_BPC.tsv", table, "%.6f", "\t", header=header, comments="")
    return _case(path, partial(pd.read_csv, sep="\t"))


def csv(folder: Path, frames: int) -> Case:
    an.write_track(path := folder / "table.csv", _track(frames))
    return _case(path, pd.read_csv)


def long_csv(folder: Path, frames: int) -> Case:
    table = pd.DataFrame(_numbers(8 * frames, 2).round(3), columns=["x_mm", "y_mm"])
    table = table.assign(time=np.arange(frames).repeat(8) / 250, sensor=np.tile(MARKERS, frames))
    table.to_csv(path := folder / "long.csv", index=False)
    return _case(path, pd.read_csv)


def stacked_csv(folder: Path, frames: int) -> Case:
    """A corpus of utterances of 500 frames, all of which are read."""
    trial, frame = divmod(np.arange(frames), 500)
    table = pd.DataFrame(
        {"speaker": "A", "item": trial, "time_s": frame / 250, "phone": np.where(frame % 50, "a", "b")}
    )
    table[[f"{name}_{axis}_mm" for name in MARKERS for axis in "xy"]] = _numbers(frames, 16).astype(np.float32)
    table.to_csv(path := folder / "stacked.csv", index=False)
    _, peers, note = _case(path, pd.read_csv)
    return Case(lambda: list(an.load_corpus("table", path)), peers, note)


BINARY = (ag501, ag500, est_binary, mview, npy, npz)
TEXT = (xrmb, est_ascii, carstens_text, ndi, csv, long_csv, stacked_csv)


def _case(path: Path, peer: Callable[[Path], Any], **options: Any) -> Case:
    name = getattr(peer, "func", peer).__name__.replace("<lambda>", "load")
    megabytes = path.stat().st_size / 1e6
    ours = partial(an.read_track, path, **options)
    return Case(ours, {name: partial(peer, path)}, lambda seconds: f"{megabytes / seconds:,.0f} MB/s")


def _numbers(frames: int, columns: int) -> np.ndarray:
    return np.random.default_rng(0).normal(0, 20, (frames, columns))


def _track(frames: int) -> Any:
    return an.Track(torch.from_numpy(_numbers(frames, 16)).float().view(frames, 8, 2), MARKERS, 250)


def _est_frames(frames: int) -> np.ndarray:
    return np.column_stack([np.arange(frames) / 500, np.ones(frames), _numbers(frames, 18)])


def _est_header(frames: int, data_type: str) -> str:
    titles = [f"{name}_{axis}" for name in ("ui", "li", "ul", "ll", "tt", "tb", "td", "v", "bn") for axis in "xy"]
    channels = "".join(f"Channel_{index} {title}\n" for index, title in enumerate(titles))
    return f"EST_File Track\nDataType {data_type}\nNumFrames {frames}\nNumChannels 18\n{channels}EST_Header_End\n"
