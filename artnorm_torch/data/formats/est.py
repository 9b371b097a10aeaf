"""Edinburgh Speech Tools tracks (.ema), binary and ASCII, as in MOCHA-TIMIT and mngu0."""

import re
from pathlib import Path

import numpy as np

from artnorm_torch.data.files.delimited import find_sheet
from artnorm_torch.data.files.disk import writing
from artnorm_torch.data.files.text import decode
from artnorm_torch.data.formats.columns import column_titles, named_sensors
from artnorm_torch.data.formats.raw import RawTrack
from artnorm_torch.data.markers import usual_spelling
from artnorm_torch.data.track import Track
from artnorm_torch.errors import InputError

MAGIC = b"EST_File"
BYTE_ORDERS = {"01": "<f4", "10": ">f4"}
# A corpus is known by its channels' names, which then give the unit and the axes.
CORPORA = {
    frozenset({"ul_x", "ll_x", "li_x", "tt_x", "tb_x", "td_x"}): ("0.01mm", ("-x", "y")),  # MOCHA-TIMIT
    frozenset({"T1_py", "T1_pz"}): ("cm", ("-y", "z")),  # mngu0
}


def read_est(path: Path) -> RawTrack:
    """A header of `key value` lines; then frames of the time, a flag that is 0 in a break, and the channels."""
    data = path.read_bytes()
    end = re.search(rb"EST_Header_End[ \t\r]*\n", data)
    if not end:
        raise InputError("it is cut short: the header has no EST_Header_End")
    lines = [line.split(maxsplit=1) for line in decode(data[: end.start()]).splitlines()]
    header = {words[0]: words[1].strip() for words in lines if len(words) == 2}
    if header.get("EST_File") != "Track":
        raise InputError(f"it is an EST {header.get('EST_File', 'file')}, not a Track")
    frames = _count(header, "NumFrames")
    channels = _count(header, "NumChannels")
    if header.get("NumAuxChannels", "0") != "0":
        raise InputError("it has auxiliary channels, which are not read")
    if not frames or not channels:
        raise InputError("it has no frames")
    # A header that does not mention breaks may have either layout.
    leading = {"true": [2], "false": [1]}.get(header.get("BreaksPresent", ""), [2, 1])
    numbers = _frames(data, end.end(), header, frames, [count + channels for count in leading])

    times = numbers[:, 0]
    values = numbers[:, -channels:]
    if numbers.shape[1] == channels + 2 and not numbers[:, 1].all():
        values = np.where(numbers[:, 1:2] == 0, np.nan, values)
    titles = [header.get(f"Channel_{index}", "") for index in range(channels)]
    sensors, unit = named_sensors(titles)
    rate = _number(header, "frame_rate")
    start = _number(header, "start")
    # `write_est` adds these two, as float32 times round the clock. ch_track leaves them stale when it cuts a track.
    if unit and rate > 0 and np.allclose(times[[0, -1]], [start, start + (frames - 1) / rate], rtol=1e-6, atol=1e-6):
        return RawTrack(values, sensors, rate=rate, start=start, unit=unit)
    unit, axes = next((facts for names, facts in CORPORA.items() if names <= set(titles)), (unit, None))
    sensors = {usual_spelling(name): sensor for name, sensor in sensors.items()}
    return RawTrack(values, sensors, is_bare=not sensors, times=times, unit=unit, axes=axes)


def write_est(path: Path, track: Track) -> None:
    """Binary, with channels such as `UL_x_mm`. A frame in which every marker is missing is a break."""
    values = track.positions.flatten(1).numpy()
    titles = column_titles(track.markers)
    header = [
        "EST_File Track",
        "DataType binary",
        "ByteOrder 01",
        f"NumFrames {len(track)}",
        f"NumChannels {len(titles)}",
        "EqualSpace 1",
        "BreaksPresent true",
        *(f"Channel_{index} {title}" for index, title in enumerate(titles)),
        f"frame_rate {float(track.rate)!r}",
        f"start {float(track.start)!r}",
        "EST_Header_End\n",
    ]
    frames = np.column_stack([track.times.numpy(), ~np.isnan(values).all(1), values]).astype("<f4")
    with writing(path) as partial:
        partial.write_bytes("\n".join(header).encode() + frames.tobytes())


def _count(header: dict[str, str], key: str) -> int:
    if not header.get(key, "").isdecimal() or len(header[key]) > 18:
        raise InputError(f"its header must give {key} as a whole number")
    return int(header[key])


def _number(header: dict[str, str], key: str) -> float:
    """NaN if the header has no such number."""
    try:
        return float(header.get(key, "nan"))
    except ValueError:
        return np.nan


def _text_frames(data: bytes, offset: int) -> np.ndarray:
    from artnorm_torch.data.files.cells import read_cells

    if not data[offset:].isascii():
        raise InputError("it is damaged: its frames are not all text")
    sheet = find_sheet(data, lambda _: 0, of_numbers=True, delimiters=[" "], start=offset)
    return read_cells(sheet, range(len(sheet.titles))).numbers if sheet else np.zeros((0, 0))


def _frames(data: bytes, offset: int, header: dict[str, str], frames: int, widths: list[int]) -> np.ndarray:
    """The numbers (frames, width), for whichever of `widths` the file bears out."""
    fault = f"it is cut short or damaged: the header claims {frames} frames of {widths[0]} numbers, but it holds"
    if header.get("DataType") == "ascii":
        numbers = _text_frames(data, offset)
        if len(numbers) != frames or numbers.shape[1] not in widths:
            raise InputError(f"{fault} {len(numbers)} of {numbers.shape[1]}")
        return numbers
    if header.get("DataType") != "binary" or header.get("ByteOrder") not in BYTE_ORDERS:
        raise InputError("its header must give DataType ascii, or DataType binary and ByteOrder 01 or 10")
    count = (len(data) - offset) // 4  # some MOCHA files end in a spare byte
    if count / frames not in widths:
        raise InputError(f"{fault} {count // widths[0]}")
    return np.frombuffer(data, BYTE_ORDERS[header["ByteOrder"]], count, offset).reshape(frames, -1)
