"""Models that take waveforms, as wav2vec2, HuBERT, WavLM and data2vec do."""

import math
from typing import Any, ClassVar

import torch
from torch import Tensor, nn

from artnorm_torch.errors import InputError
from artnorm_torch.features import hub
from artnorm_torch.features.packing import Packing, attend, packed_states

PLAIN_ATTENTION = ("wav2vec2", "hubert", "data2vec-audio", "unispeech", "unispeech-sat")
USUAL_LEVEL = 0.05  # the root mean square of speech as it is usually recorded: 26 dB below full scale


class Wav2Vec2Encoder:
    """Runs the first `depth` layers of such a model. Those with plain attention run packed, the others piece by piece.

    Attributes:
        model: the transformers module.
        stride, span: how many samples lie between two frames, and under one.
        level: the root mean square at which the model expects an utterance.
        unused: how the names begin of weights that the output does not depend on.
    """

    piece_frames = 750
    margin_frames = 50
    # Chosen on validation sentences; see docs/inversion-results.md.
    fit_defaults: ClassVar[dict[str, Any]] = {
        "kind": "linear",
        "cells": 1,
        "ridge": 0.1,
        "invariance": {"context": 4.0, "direction": 1.0},
    }

    @staticmethod
    def default_layers(config: Any) -> list[int]:
        return [4]

    def __init__(self, name: str, revision: str | None, config: Any, depth: int) -> None:
        if getattr(config, "squeeze_factor", 1) != 1:
            raise InputError(f"{name} pools its frames inside, as SEW does, so their times are not known")
        config.num_hidden_layers = max(depth, 1)
        self.model = hub.load_model(name, revision, config)
        self.level = 1.0 if hub.wants_unit_variance(name, revision) else USUAL_LEVEL
        self.stride = math.prod(config.conv_stride)
        reaches = [(size - 1) * math.prod(config.conv_stride[:index]) for index, size in enumerate(config.conv_kernel)]
        self.span = 1 + sum(reaches)
        self.packs = config.model_type in PLAIN_ATTENTION and not getattr(config, "adapter_attn_dim", None)
        self.norm_first = getattr(config, "do_stable_layer_norm", False) and config.model_type != "data2vec-audio"
        if self.norm_first:
            self.model.encoder.layer_norm = nn.Identity()  # it belongs after the whole model's last layer
        self.unused = (hub.TRAINING_ONLY, "adapter.") + (() if depth else ("encoder.layers.",))

    def states(self, pieces: list[Tensor], layers: list[int]) -> list[Tensor]:
        """For each of `pieces` (samples,), the outputs of `layers`, side by side (T, D)."""
        pieces = [piece[None].to(self.model.dtype) for piece in pieces]
        if not self.packs:
            outputs = (self.model(piece, output_hidden_states=True).hidden_states for piece in pieces)
            return [torch.cat([states[layer][0] for layer in layers], 1) for states in outputs]
        with nn.utils.parametrize.cached():  # the position weights are then normalized once
            embedded = [self._embed(piece) for piece in pieces]
        return packed_states(embedded, self.model.encoder.layers, self._block, layers)

    def _embed(self, piece: Tensor) -> Tensor:
        """A waveform (1, samples) to the first layer's input (T, D)."""
        projected = self.model.feature_projection(self._convolve(piece))
        frames = (projected[0] if isinstance(projected, tuple) else projected).to(piece.dtype)
        encoder = self.model.encoder
        return encoder.layer_norm(frames + encoder.pos_conv_embed(frames))[0]

    def _convolve(self, piece: Tensor) -> Tensor:
        """The model's convolutions (1, T, C) of a waveform, with the channels last in memory, which is faster."""
        frames = piece[:, None, None]
        for layer in self.model.feature_extractor.conv_layers:
            weight = layer.conv.weight[:, :, None].to(memory_format=torch.channels_last)
            frames = nn.functional.conv2d(frames, weight, layer.conv.bias, (1, *layer.conv.stride))
            norm = getattr(layer, "layer_norm", nn.Identity())
            frames = norm(frames.movedim(1, 3)).movedim(3, 1) if isinstance(norm, nn.LayerNorm) else norm(frames)
            frames = layer.activation(frames)
        return frames[:, :, 0].mT

    def _block(self, block: Any, frames: Tensor, packing: Packing) -> Tensor:
        if self.norm_first:
            frames = frames + attend(block.attention, block.layer_norm(frames), packing)
            return frames + block.feed_forward(block.final_layer_norm(frames))
        frames = block.layer_norm(frames + attend(block.attention, frames, packing))
        return block.final_layer_norm(frames + block.feed_forward(frames))
