"""Whisper's encoder, run on the true length of the audio instead of 30 s."""

from typing import Any, ClassVar

import torch
import torchaudio
from torch import Tensor, nn

from artnorm_torch.features import hub
from artnorm_torch.features.packing import attend, packed_states
from artnorm_torch.features.spectra import LEAST_POWER, power_spectra
from artnorm_torch.functional.devices import full_precision, widened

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
        return packed_states([self._embed(piece) for piece in pieces], self.model.layers, self._block, layers)

    def log_mels(self, piece: Tensor) -> Tensor:
        """Whisper's input (frames, mels) for a `piece` (samples,), as if that had been recorded at the usual level."""
        with full_precision(piece):
            window = torch.hann_window(WINDOW, device=piece.device)
            power = power_spectra(piece[None], window, HOP)[0] @ widened(self.model.filters)
        # Each frame's amplitude is weighted by itself, so that pauses hardly count.
        amplitudes = power.sum(1).clamp(min=LEAST_POWER).sqrt()
        level = (amplitudes.square().sum() / amplitudes.sum()).square()
        decades = (power * (USUAL_POWER / level)).clamp(min=1e-10).log10()
        return torch.maximum(decades, decades.max() - DECADES) / 4 + 1

    def _embed(self, piece: Tensor) -> Tensor:
        """A waveform (samples,) to the first layer's input (T, D)."""
        frames = self.log_mels(piece).T[None].to(self.model.filters.dtype)
        for convolution in (self.model.conv1, self.model.conv2):
            frames = nn.functional.gelu(convolution(frames))
        return self.model.embed_positions.weight[: frames.shape[2]] + frames[0].T

    @staticmethod
    def _block(block: Any, frames: Tensor, counts: list[int]) -> Tensor:
        frames = frames + attend(block.self_attn, block.self_attn_layer_norm(frames), counts)
        return frames + block.fc2(block.activation_fn(block.fc1(block.final_layer_norm(frames))))
