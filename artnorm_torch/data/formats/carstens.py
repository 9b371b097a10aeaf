"""Carstens AG500 and AG501 position files (.pos). Their text export is an ordinary table."""

import re
from pathlib import Path

import numpy as np

from artnorm_torch.data.formats.raw import RawTrack, evenly_spaced
from artnorm_torch.errors import InputError

MAGIC = b"AG50xDATA_V"
WIDTH = 7  # x, y, z, phi, theta, rms, extra
MOST_CHANNELS = 256
AG500_CHANNELS = 12
AG500_RATE = 200.0
CHANNEL_COUNTS = (8, 12, 16, 24)  # of the machines that are sold


def read_ag501(path: Path) -> RawTrack:
    """A text header that gives its own length, the channels and the rate; then little-endian float32 frames."""
    data = path.read_bytes()
    opening = re.match(MAGIC + rb"00[23]\s+(\d{1,12})\s", data)
    if not opening:
        raise InputError("its header is cut short, or of a version other than AG50xDATA_V002 and _V003")
    length = int(opening[1])
    if length > len(data):
        raise InputError(f"it is cut short: the header claims {length} bytes, but the file has {len(data)}")
    channels = re.search(rb"NumberOfChannels=(\d+)\s", data[:length])
    rate = re.search(rb"SamplingFrequencyHz=(\d+\.?\d*)\s", data[:length])
    if not (channels and rate and 0 < int(channels[1]) <= MOST_CHANNELS):
        raise InputError(f"its header must give SamplingFrequencyHz, and NumberOfChannels from 1 to {MOST_CHANNELS}")
    values = _frames(data, length, int(channels[1]))
    return RawTrack(values, evenly_spaced(int(channels[1]), WIDTH), rate=float(rate[1]), unit="mm", axes=("x", "z"))


def read_ag500(path: Path) -> RawTrack:
    """Frames with no header, so only their size and plausible numbers tell the format."""
    values = _frames(path.read_bytes(), 0, AG500_CHANNELS)
    with np.errstate(invalid="ignore"):
        sizes = np.abs(values[:100])
        if ((sizes > 1e5) | ((sizes > 0) & (sizes < 1e-5))).mean() > 0.1:
            raise InputError("not a Carstens file: it has no AG501 header, and its numbers are not AG500 positions")
    return RawTrack(values, evenly_spaced(AG500_CHANNELS, WIDTH), rate=AG500_RATE, unit="mm")


def is_text_export(values: np.ndarray) -> bool:
    """Whether a matrix without a header has Carstens' layout: zeros in each channel's last column, or unused ones."""
    if values.shape[1] / WIDTH not in CHANNEL_COUNTS:
        return False
    is_zero = ~values[:64].any(0).reshape(-1, WIDTH)
    return bool(is_zero[:, -1].all() or is_zero.all(1).any())


def _frames(data: bytes, offset: int, channels: int) -> np.ndarray:
    size = len(data) - offset
    if size % (4 * WIDTH * channels):
        raise InputError(
            f"it is cut short, or not a Carstens file: {size} bytes are not whole {channels}-channel frames"
        )
    return np.frombuffer(data, "<f4", size // 4, offset).reshape(-1, WIDTH * channels)
