"""Whisper's encoder, run on the true length of the audio instead of 30 s."""

from typing import Any, ClassVar

import torch
import torchaudio
from torch import Tensor, nn

from artnorm_torch.features import hub
from artnorm_torch.features.packing import Packing, attend, packed_states
from artnorm_torch.features.spectra import LEAST_POWER, power_spectra
from artnorm_torch.functional.devices import full_precision, widened
from artnorm_torch.functional.padding import inside

WINDOW = 400  # samples at 16 kHz
HOP = 160
USUAL_POWER = 3.0  # of a frame of speech as it is usually recorded, summed over Whisper's mel bands
DECADES = 8  # of power, that Whisper keeps below the strongest band


class WhisperEncoder:
    """Runs the first `depth` layers of Whisper's encoder. Its attributes are those of `Wav2Vec2Encoder`."""

    stride = 2 * HOP
    span = WINDOW
    level = None  # each piece's spectra are brought to one level instead
    unused: tuple[str, ...] = ()
    piece_frames = 375
    margin_frames = 25
    # Chosen on validation sentences; see docs/inversion-results.md.
    fit_defaults: ClassVar[dict[str, Any]] = {
        "kind": "linear",
        "cells": 1,
        "ridge": 0.03,
        "invariance": {"context": 12.0, "direction": 1.0},
    }

    @staticmethod
    def default_layers(config: Any) -> list[int]:
        return [config.encoder_layers // 2]

    def __init__(self, name: str, revision: str | None, config: Any, depth: int) -> None:
        config.encoder_layers = depth
        config.decoder_layers = 0
        self.model = hub.load_model(name, revision, config).encoder
        self.model.layer_norm = nn.Identity()  # it belongs after the whole model's last layer
        filters = torchaudio.functional.melscale_fbanks(
            WINDOW // 2 + 1, 0, 8000, config.num_mel_bins, 16000, norm="slaney", mel_scale="slaney"
        )
        self.model.register_buffer("filters", filters, persistent=False)

    def states(self, pieces: list[Tensor], layers: list[int]) -> list[Tensor]:
        """For each of `pieces` (samples,), the outputs of `layers`, side by side (T, D)."""
        # A CPU is spared the padding, and a GPU the many small calls.
        batches = [[piece] for piece in pieces] if pieces[0].is_cpu else [pieces]
        embedded = [frames for batch in batches for frames in self._embed(batch)]
        return packed_states(embedded, self.model.layers, self._block, layers)

    def log_mels(self, pieces: Tensor, lengths: Tensor) -> tuple[Tensor, Tensor]:
        """Whisper's input for padded `pieces` (B, samples), as if each had been recorded at the usual level.

        Returns the input (B, T, mels), and which of its frames (B, T, 1) are not padding.
        """
        with full_precision(pieces):
            window = torch.hann_window(WINDOW, device=pieces.device)
            power = power_spectra(pieces, window, HOP) @ widened(self.model.filters)
        is_real = inside(power, (lengths - WINDOW) // HOP + 1)[..., None]
        power = power * is_real
        # Each frame's amplitude is weighted by itself, so that pauses hardly count.
        amplitudes = power.sum(2, keepdim=True).clamp(min=LEAST_POWER).sqrt() * is_real
        level = (amplitudes.square().sum(1, keepdim=True) / amplitudes.sum(1, keepdim=True)).square()
        decades = (power * (USUAL_POWER / level)).clamp(min=1e-10).log10()
        return torch.maximum(decades, decades.amax((1, 2), keepdim=True) - DECADES) / 4 + 1, is_real

    def _embed(self, pieces: list[Tensor]) -> list[Tensor]:
        """Each waveform (samples,) to the first layer's input (T, D)."""
        lengths = torch.tensor([len(piece) for piece in pieces])
        frames, is_real = self.log_mels(nn.utils.rnn.pad_sequence(pieces, batch_first=True), lengths)
        frames = frames.to(self.model.filters.dtype)
        for convolution in (self.model.conv1, self.model.conv2):
            frames = nn.functional.gelu(_convolved(convolution, frames * is_real))
        frames = frames + self.model.embed_positions.weight[: frames.shape[1]]
        return [row[: (len(piece) - WINDOW) // self.stride + 1] for row, piece in zip(frames, pieces, strict=True)]

    @staticmethod
    def _block(block: Any, frames: Tensor, packing: Packing) -> Tensor:
        frames = frames + attend(block.self_attn, block.self_attn_layer_norm(frames), packing)
        return frames + block.fc2(block.activation_fn(block.fc1(block.final_layer_norm(frames))))


def _convolved(convolution: Any, frames: Tensor) -> Tensor:
    """`convolution` of `frames` (B, T, C), as a matrix product: cuDNN would make a plan for each new length."""
    (size,), (stride,), (padding,) = convolution.kernel_size, convolution.stride, convolution.padding
    taps = nn.functional.pad(frames, (0, 0, padding, padding)).unfold(1, size, stride)
    return nn.functional.linear(taps.flatten(2), convolution.weight.flatten(1), convolution.bias)
