"""Audio to the positions of named markers: a front end, and a head that names its dimensions."""

from collections.abc import Callable, Sequence
from itertools import count
from typing import Any

import torch
from torch import Tensor, nn

from artnorm_torch.data.files.audio import as_floats, resample_audio
from artnorm_torch.data.markers import find_marker
from artnorm_torch.data.track import Track
from artnorm_torch.errors import InputError
from artnorm_torch.functional.devices import full_precision, widened
from artnorm_torch.functional.padding import checked_lengths, frames_at, inside
from artnorm_torch.inversion.frontend import ArticulatoryFrontend

WIDE_BAND_RATE = 16000
LIP_PULL = 1.0  # closing lips move by this share more
LIP_GIVE_MM = 0.4  # lips are soft, so they stop over about this distance
# A long recording is tracked in sections, since its features would fill the memory. Both are whole numbers of a
# pretrained model's pieces and of the smoother's windows, so that the cuts leave no trace.
SECTION_FRAMES = 9000
MARGIN_FRAMES = 750


class MarkerHead(nn.Module):
    """Turns paths into markers: an affine map of the path at a few moments, after which the lips cannot overlap.

    Args:
        markers: the names of the P markers.
        lags: the moments, in frames from the present one.
        weight: (lags·dims, 2P).
        bias: (2P,), in millimetres.
        closed_lips: the distance in millimetres between the two lip markers when the lips meet. None sets no limit.
        closing_lips: lips that come nearer than this are drawn together, since a closure is too brief for the path.
    """

    def __init__(
        self,
        markers: Sequence[str],
        lags: Sequence[int],
        weight: Tensor,
        bias: Tensor,
        closed_lips: float | None = None,
        closing_lips: float = 0.0,
    ) -> None:
        super().__init__()
        self.markers = tuple(markers)
        self.lags = tuple(lags)
        self.weight = nn.Parameter(weight)
        self.bias = nn.Parameter(bias)
        self.closed_lips = closed_lips
        self.closing_lips = closing_lips
        self.lips = [index for name in ("UL", "LL") if (index := find_marker(markers, name)) is not None]
        if closed_lips is not None and len(self.lips) < 2:
            raise InputError(f"closed_lips needs an upper and a lower lip among the markers {', '.join(markers)}")

    def arguments(self) -> dict[str, Any]:
        names = ("markers", "lags", "weight", "bias", "closed_lips", "closing_lips")
        return {name: getattr(self, name) for name in names}

    def forward(self, paths: Tensor, lengths: Tensor | None = None) -> Tensor:
        """`paths` (B, T, dims) to positions (B, T, P, 2) in millimetres, NaN in the padding."""
        lengths = checked_lengths(paths, lengths)
        with full_precision(paths):
            weight = widened(self.weight)
            positions = (taps(paths.to(weight.dtype), self.lags, lengths) @ weight + self.bias).unflatten(-1, (-1, 2))
        positions = torch.where(inside(paths, lengths)[..., None, None], self.close_lips(positions), torch.nan)
        return positions.to(self.weight.dtype)

    def close_lips(self, positions: Tensor) -> Tensor:
        """`positions` (..., P, 2), with the lower lip moved so that the lips meet, and never overlap."""
        if self.closed_lips is None:
            return positions
        upper, lower = self.lips
        gap = positions[..., lower, :] - positions[..., upper, :]
        distance = gap.norm(dim=-1, keepdim=True)
        drawn = distance - LIP_PULL * (self.closing_lips - distance).relu()
        stopped = self.closed_lips + nn.functional.softplus(drawn - self.closed_lips, beta=1 / LIP_GIVE_MM)
        is_lower = torch.arange(len(self.markers), device=positions.device)[:, None] == lower
        return positions + is_lower * ((stopped - distance) * gap / distance.clamp(min=1e-6))[..., None, :]


class MarkerTracker(nn.Module):
    """Estimates where named markers were from audio alone. `pretrained_tracker` and `calibrate` make one.

    Args:
        frontend: turns audio into paths.
        head: turns those into markers.
        lowest_rate: the lowest sample rate, in Hz, that it is known to follow well. `track` refuses any lower. None
            stands for 16,000 Hz, or the front end's rate if that is less.
        expected_r: its mean correlation with measured movement on speech that it was not fitted on, if that is known.

    Example:
        >>> corpus = an.load_corpus("simulated", speakers=1, sentences=2)
        >>> tracker = an.calibrate(an.fit_frontend([u.waveform for u in corpus], 16000, cells=8), corpus)
        >>> tracker.track(torch.randn(16000), 16000).positions.shape
        torch.Size([101, 7, 2])
    """

    def __init__(
        self,
        frontend: ArticulatoryFrontend,
        head: MarkerHead,
        lowest_rate: int | None = None,
        expected_r: float | None = None,
    ) -> None:
        super().__init__()
        self.frontend = frontend
        self.head = head
        self.lowest_rate = min(frontend.sample_rate, WIDE_BAND_RATE) if lowest_rate is None else lowest_rate
        self.expected_r = expected_r

    def arguments(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in ("frontend", "head", "lowest_rate", "expected_r")}

    @property
    def markers(self) -> tuple[str, ...]:
        """Their names."""
        return self.head.markers

    def forward(self, waveforms: Tensor, lengths: Tensor | None = None) -> tuple[Tensor, Tensor]:
        """Track a padded batch.

        Args:
            waveforms: (B, samples) at the front end's `sample_rate`.
            lengths: (B,) in samples, if they are padded.

        Returns:
            Positions (B, T, P, 2) in millimetres, NaN in the padding, and their lengths (B,).
        """
        paths, lengths = self.frontend(waveforms, lengths)
        return self.head(paths, lengths), lengths

    @torch.no_grad()
    def track(self, waveform: Tensor, sample_rate: int) -> Track:
        """Track one recording, of any length.

        Args:
            waveform: mono audio (samples,).
            sample_rate: of the audio, in Hz.

        Returns:
            The estimated track, at the front end's `frame_rate`.
        """
        waveform = as_floats(torch.as_tensor(waveform))
        if waveform.ndim != 1:
            raise InputError(f"the waveform must be mono, of shape (samples,), not {tuple(waveform.shape)}")
        self.check_rate(sample_rate)

        def read(start: float, end: float) -> Tensor:
            section = waveform[round(start * sample_rate) : round(end * sample_rate)]
            return resample_audio(section, sample_rate, self.frontend.sample_rate) if len(section) else section

        return self.track_sections(read, len(waveform) / sample_rate)

    @torch.no_grad()
    def track_sections(self, read: Callable[[float, float], Tensor], seconds: float) -> Track:
        """Track a recording that is too long to hold in memory.

        Args:
            read: gives its audio (samples,) between two times in seconds, at the front end's `sample_rate`.
            seconds: its duration.

        Returns:
            The estimated track, at the front end's `frame_rate`.
        """
        rate = self.frontend.frame_rate
        sections = []
        for start in count(0, SECTION_FRAMES):
            first = max(start - MARGIN_FRAMES, 0)
            end = min((start + SECTION_FRAMES + MARGIN_FRAMES) / rate, seconds)
            positions = self(read(first / rate, end)[None].to(self.head.bias.device))[0][0, start - first :]
            sections.append(positions if end == seconds else positions[:SECTION_FRAMES])
            if end == seconds:
                break
        return Track(widened(torch.cat(sections)), self.markers, rate)

    def check_rate(self, sample_rate: int) -> None:
        """Refuse audio that lacks frequencies on which the tracker depends.

        Args:
            sample_rate: of the audio, in Hz.

        Returns:
            Nothing.
        """
        if sample_rate < self.lowest_rate:
            raise InputError(
                f"this tracker needs audio at {self.lowest_rate} Hz or more, not {sample_rate}. Use the built-in "
                f"tracker, or calibrate one on audio at {sample_rate} Hz"
            )


def taps(paths: Tensor, lags: Sequence[int], lengths: Tensor | None = None) -> Tensor:
    """`paths` (B, T, d) at each lag, side by side (B, T, lags·d). Each is held at its ends."""
    steps = torch.arange(paths.shape[1], device=paths.device)
    lengths = checked_lengths(paths, lengths)
    return torch.cat([frames_at(paths, lengths, steps + lag) for lag in lags], -1)
