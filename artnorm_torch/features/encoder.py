"""The small convolutional encoder that `distill` trains.

Each stage turns N frames into N − `context`, and pads nothing. Silence is put around a recording once, before the first
stage. So a frame depends only on the audio near it, and is the same alone, in a batch and in a stream.
"""

import math
from typing import Any

import torch
import torchaudio
from torch import Tensor, nn

from artnorm_torch.errors import InputError
from artnorm_torch.features.spectra import WINDOW_SECONDS, power_spectra
from artnorm_torch.functional.devices import full_precision, widened
from artnorm_torch.functional.padding import in_pieces, inside

MELS = 64
TOP_HZ = 8000
SPECTRA_A_SECOND = 100
LEVEL_SECONDS = 1.0
FLOOR = 1e-4  # of a band's power, over the level
SILENCE = 1e-30
DILATIONS = (1, 2, 3, 1, 2, 4, 12, 1)  # of the blocks, in fiftieths of a second
FRAMES_AT_ONCE = 1000
MANY_NUMBERS = 20_000  # with more, a CPU convolves faster than it multiplies matrices


class MelPowers(nn.Module):
    """Frames of mel powers, one every `hop` samples. A frame holds several spectra if the hop is long.

    Attributes:
        before, after: how many samples a frame needs on each side of its centre.
        centres: of the bands (mels,), in Hz.
    """

    window: Tensor
    filters: Tensor

    def __init__(self, sample_rate: int, hop: int) -> None:
        super().__init__()
        self.hop = hop
        divisors = [count for count in range(1, hop + 1) if hop % count == 0]
        self.spectra = min(divisors, key=lambda count: abs(math.log(count * sample_rate / hop / SPECTRA_A_SECOND)))
        self.spectrum_rate = self.spectra * sample_rate / hop
        length = round(WINDOW_SECONDS * sample_rate)
        span = 2 ** (length - 1).bit_length()
        self.before = span // 2
        self.after = span // 2 + hop - hop // self.spectra
        window = nn.functional.pad(torch.hann_window(length), ((span - length) // 2, (span - length + 1) // 2))
        top = min(TOP_HZ, sample_rate / 2)
        filters = torchaudio.functional.melscale_fbanks(span // 2 + 1, 0, top, MELS, sample_rate)
        self.centres = torch.linspace(0, sample_rate / 2, len(filters)) @ filters / filters.sum(0)
        self.register_buffer("window", window, persistent=False)
        self.register_buffer("filters", filters, persistent=False)

    def forward(self, waveforms: Tensor, lengths: Tensor) -> tuple[Tensor, Tensor]:
        """`waveforms` (B, samples) to powers (B, T, spectra·mels), which are 0 in the padding, and their lengths."""
        waveforms = torch.where(inside(waveforms, lengths), waveforms, 0).to(widened(self.filters).dtype)
        waveforms = nn.functional.pad(waveforms, (self.before, self.after))
        with full_precision(waveforms):
            powers = in_pieces(self.frames, waveforms, FRAMES_AT_ONCE * self.hop, self.before + self.after - 1)
        lengths = lengths // self.hop + 1
        return powers * inside(powers, lengths)[..., None], lengths

    def frames(self, waveforms: Tensor) -> Tensor:
        """The frames (B, T, spectra·mels) that lie wholly within `waveforms` (B, samples)."""
        stretches = waveforms.unfold(1, self.before + self.after, self.hop)
        spectra = power_spectra(stretches.flatten(0, 1), self.window, self.hop // self.spectra)
        return (spectra @ widened(self.filters)).view(*stretches.shape[:2], self.spectra * MELS)


class Levelling(nn.Module):
    """Takes the logarithm of each power over the level of the last `frames` frames, so that no gain can matter."""

    weights: Tensor

    def __init__(self, frames: int) -> None:
        super().__init__()
        self.context = frames - 1
        weights = torch.arange(1.0, frames + 1).square()
        self.register_buffer("weights", weights / weights.sum(), persistent=False)

    def forward(self, powers: Tensor) -> Tensor:
        levels = (powers.mean(2).unfold(1, self.context + 1, 1) * self.weights).sum(2, keepdim=True)
        is_silent = levels < SILENCE  # digital silence gets a flat spectrum, as faint noise has
        shares = (powers[:, self.context :] + is_silent) / (levels + is_silent)
        return ((shares + FLOOR).log() / 4 + 1).to(self.weights.dtype)


class Convolution(nn.Linear):
    """Weighs three frames that are `dilation` apart."""

    def __init__(self, inputs: int, outputs: int, dilation: int) -> None:
        super().__init__(3 * inputs, outputs)
        self.dilation = dilation
        self.context = 2 * dilation

    def forward(self, frames: Tensor) -> Tensor:
        step = self.dilation
        if not torch.compiler.is_compiling() and frames.is_cpu and frames.numel() > MANY_NUMBERS:
            kernel = self.weight.view(self.out_features, 1, 3, -1).movedim(3, 1)
            image = nn.functional.conv2d(frames[:, None].movedim(3, 1), kernel, self.bias, dilation=(1, step))
            return image.movedim(1, 3).squeeze(1)
        taps = torch.cat([frames[:, : -2 * step], frames[:, step:-step], frames[:, 2 * step :]], 2)
        return nn.functional.linear(taps, self.weight, self.bias)


class Block(Convolution):
    """A residual block, whose convolution is `centred` on the present frame, or else ends on it."""

    def __init__(self, width: int, dilation: int, centred: bool) -> None:
        super().__init__(width, width, dilation)
        self.mixing = nn.Parameter(torch.zeros(width, width))
        self.present = slice(dilation, -dilation) if centred else slice(self.context, None)

    def forward(self, frames: Tensor) -> Tensor:
        hidden = nn.functional.silu(super().forward(normalized(frames)))
        return frames[:, self.present] + hidden @ self.mixing


class DistilledEncoder(nn.Module):
    """The features of a student: a few residual convolutions on log-mels. `distill` makes and trains one.

    Args:
        sample_rate: of the waveforms, in Hz.
        hop: samples from one frame to the next.
        look_ahead: the most audio after a frame's centre that the frame may depend on, in seconds.
        width: how many features a frame has.

    Attributes:
        look_ahead: what it does depend on, in seconds.

    Example:
        >>> encoder = DistilledEncoder(16000, hop=320, look_ahead=0.25, width=8)
        >>> encoder(torch.randn(1, 16000), torch.tensor([16000]))[0].shape, encoder.look_ahead
        (torch.Size([1, 51, 8]), 0.246)
    """

    def __init__(self, sample_rate: int, hop: int, look_ahead: float, width: int) -> None:
        super().__init__()
        self.sample_rate = sample_rate
        self.hop = hop
        self.width = width
        self.frame_rate = sample_rate / hop
        self.powers = MelPowers(sample_rate, hop)
        allowed = (round(look_ahead * sample_rate) - self.powers.after) // hop
        if allowed < 0:
            least = math.ceil(1000 * self.powers.after / sample_rate) / 1000
            raise InputError(f"look_ahead must be at least {least} s, which a frame's spectra need, not {look_ahead}")

        self.frames_ahead = min(allowed, 1)  # the first convolution's
        blocks = []
        for fiftieths in DILATIONS:
            dilation = max(round(fiftieths * self.frame_rate / 50), 1)
            centred = self.frames_ahead + dilation <= allowed
            self.frames_ahead += dilation * centred
            blocks.append(Block(width, dilation, centred))
        self.levelling = Levelling(round(LEVEL_SECONDS * self.frame_rate))
        self.layers: Any = nn.Sequential(Convolution(self.powers.spectra * MELS, width, 1), *blocks)
        self.context = sum(stage.context for stage in self.stages)
        self.look_ahead = (self.frames_ahead * hop + self.powers.after) / sample_rate

    def arguments(self) -> dict[str, Any]:
        """What a saved file needs to build this module again."""
        return {name: getattr(self, name) for name in ("sample_rate", "hop", "look_ahead", "width")}

    @property
    def stages(self) -> list[Any]:
        """What mel powers go through."""
        return [self.levelling, *self.layers]

    def forward(self, waveforms: Tensor, lengths: Tensor) -> tuple[Tensor, Tensor]:
        """Encode a padded batch.

        Args:
            waveforms: (B, samples) at `sample_rate`.
            lengths: (B,) in samples.

        Returns:
            Features (B, T, width), and their lengths (B,).
        """
        powers, lengths = self.powers(waveforms, lengths)
        with full_precision(powers):
            return self.encode(powers), lengths

    def encode(self, powers: Tensor) -> Tensor:
        """Mel powers (B, T, spectra·mels) to features (B, T, width). Unlike `forward`, this follows autocast."""
        powers = nn.functional.pad(powers, (0, 0, self.context - self.frames_ahead, self.frames_ahead))
        return in_pieces(self._through_stages, powers, FRAMES_AT_ONCE, self.context)

    def stream(self) -> "EncoderStream":
        """The state in which to encode one recording, chunk by chunk."""
        return EncoderStream(self)

    def _through_stages(self, powers: Tensor) -> Tensor:
        return normalized(self.layers(self.levelling(powers)))


class EncoderStream:
    """Encodes one recording as it arrives. Each stage keeps its last inputs, so no frame is computed twice."""

    def __init__(self, encoder: DistilledEncoder) -> None:
        self.encoder = encoder
        self.powers = encoder.powers
        self.stages = encoder.stages
        self.audio = widened(self.powers.filters).new_zeros(1, self.powers.before)
        self.too_early = encoder.frames_ahead  # the first frames to come out lie before the recording's start
        self.kept = []
        frames = self._silence(encoder.context + 1)
        with full_precision(frames):
            for stage in self.stages:
                self.kept.append(frames[:, -stage.context :])
                frames = stage(frames)

    def push(self, chunk: Tensor) -> Tensor:
        """Take the next samples (samples,), and return the features (N, width) that they complete."""
        with full_precision(self.audio):
            return self._encode(self._next_powers(chunk))

    def finish(self) -> Tensor:
        """Return the remaining features (N, width)."""
        with full_precision(self.audio):
            last = self._next_powers(self.audio.new_zeros(self.powers.after))
            return self._encode(torch.cat([last, self._silence(self.encoder.frames_ahead)], 1))

    def _silence(self, frames: int) -> Tensor:
        return self.audio.new_zeros(1, frames, self.powers.spectra * MELS)

    def _next_powers(self, chunk: Tensor) -> Tensor:
        self.audio = torch.cat([self.audio, chunk[None].to(self.audio.dtype)], 1)
        if self.audio.shape[1] < self.powers.before + self.powers.after:
            return self._silence(0)
        powers = self.powers.frames(self.audio)
        self.audio = self.audio[:, powers.shape[1] * self.powers.hop :]
        return powers

    def _encode(self, frames: Tensor) -> Tensor:
        if not frames.shape[1]:
            return self.kept[-1][0, :0]
        for index, stage in enumerate(self.stages):
            frames = torch.cat([self.kept[index], frames], 1)
            self.kept[index] = frames[:, -stage.context :]
            frames = stage.forward(frames)  # a module's call costs as much as a few frames do
        due = frames[0, self.too_early :]
        self.too_early = max(self.too_early - frames.shape[1], 0)
        return normalized(due)


def normalized(frames: Tensor) -> Tensor:
    """Each of the `frames` (..., width) with zero mean and unit variance."""
    return torch.layer_norm(frames, frames.shape[-1:])
