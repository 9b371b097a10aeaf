"""Features from a self-supervised speech model on the Hugging Face hub, or in a folder."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any, ClassVar

import torch
from torch import Tensor, nn

from artnorm_torch.data.files.audio import resample_audio
from artnorm_torch.data.files.disk import expanded
from artnorm_torch.errors import InputError

MODEL_RATE = 16000
PIECE_FRAMES, MARGIN_FRAMES = 750, 50  # attention is quadratic, so long audio goes through in pieces with margins


class PretrainedFeatures(nn.Module):
    """Hidden states of a wav2vec2-like model (also HuBERT, WavLM, data2vec). Later layers are never built.

    Utterances go through the model one at a time, because its normalization would see a batch's padding. It starts
    frozen. Its weights are left out of `state_dict` and of saved files unless they have been changed by fine-tuning.

    Args:
        name: the model's name on the hub, or its folder. Code that comes with a model is never run.
        layer: the transformer layer whose output is taken (0 is their input), or several, which are joined.
        sample_rate: of the waveforms, which are resampled for the model.
        revision: a commit on the hub. By default the latest, which is then recorded.
    """

    # What `fit_frontend` takes by default. Chosen on validation sentences; see docs/inversion-results.md.
    fit_defaults: ClassVar[dict[str, Any]] = {
        "kind": "linear",
        "cells": 1,
        "ridge": 0.1,
        "invariance": {"context": 4.0, "direction": 1.0},
    }

    def __init__(
        self,
        name: str | Path,
        layer: int | Sequence[int] = 4,
        sample_rate: int = MODEL_RATE,
        revision: str | None = None,
    ) -> None:
        super().__init__()
        self.name = str(expanded(name).resolve() if expanded(name).is_dir() else name)
        self.layers = [layer] if isinstance(layer, int) else list(layer)
        self.sample_rate = sample_rate
        self.model, self.revision = _load(self.name, revision, self.layers)
        self.model.requires_grad_(False)
        self.published = _checksums(self.model)
        strides, kernels = self.model.config.conv_stride, self.model.config.conv_kernel
        self.stride = math.prod(strides)
        self.span = 1 + sum((kernel - 1) * math.prod(strides[:index]) for index, kernel in enumerate(kernels))
        self.frame_rate = MODEL_RATE / self.stride
        self.register_state_dict_post_hook(_omit_published_weights)
        self.register_load_state_dict_pre_hook(_supply_published_weights)

    def arguments(self) -> dict[str, Any]:
        names = ("name", "sample_rate", "revision")
        return {"layer": self.layers} | {name: getattr(self, name) for name in names}

    def train(self, mode: bool = True) -> "PretrainedFeatures":
        """The model itself stays in eval mode: its masking and layer drop belong to pretraining."""
        self.training = mode
        return self

    def forward(self, waveforms: Tensor, lengths: Tensor) -> tuple[Tensor, Tensor]:
        """`waveforms` (B, samples) and their lengths to features (B, T, D) and their lengths."""
        features = [self._encode(row[:length]) for row, length in zip(waveforms, lengths.tolist(), strict=True)]
        return nn.utils.rnn.pad_sequence(features, batch_first=True), lengths.new_tensor([len(f) for f in features])

    def _encode(self, waveform: Tensor) -> Tensor:
        waveform = waveform.to(self.model.dtype)
        if len(waveform):
            waveform = resample_audio(waveform, self.sample_rate, MODEL_RATE)
            waveform = nn.functional.layer_norm(waveform, waveform.shape, eps=1e-7)
        frames = len(waveform) // self.stride + 1
        waveform = nn.functional.pad(waveform, (self.span // 2, self.span - self.span // 2 + self.stride))
        pieces = []
        for start in range(0, frames, PIECE_FRAMES):
            first, stop = max(start - MARGIN_FRAMES, 0), min(start + PIECE_FRAMES, frames)
            last = max(min(stop + MARGIN_FRAMES, frames) - 1, 1)  # group normalization needs two frames
            piece = waveform[None, first * self.stride : last * self.stride + self.span]
            states = self.model(piece, output_hidden_states=True).hidden_states
            pieces.append(torch.cat([states[layer][0, start - first : stop - first] for layer in self.layers], 1))
        return torch.cat(pieces).to(waveform.dtype)


def _load(name: str, revision: str | None, layers: list[int]) -> tuple[Any, str | None]:
    try:
        import transformers
    except ImportError as error:
        raise ImportError(f'features from {name!r} need an extra: pip install "artnorm-torch[ssl]"') from error

    try:
        config = transformers.AutoConfig.from_pretrained(name, revision=revision, trust_remote_code=False)
    except (OSError, ValueError) as error:
        cause = str(error).splitlines()[0]
        raise InputError(f"{name!r} is neither 'mfcc' nor a speech model that can be loaded: {cause}") from error
    if not hasattr(config, "conv_stride"):
        raise InputError(f"{name} is a {config.model_type} model; it must take waveforms, as wav2vec2 and HuBERT do")
    if not layers or not all(0 <= layer <= config.num_hidden_layers for layer in layers):
        raise InputError(f"{name} has layers 0 to {config.num_hidden_layers}, not {layers}")
    if not Path(name).is_dir():  # the hub's cache names a model's folder after its commit
        revision = Path(str(transformers.utils.cached_file(name, "config.json", revision=revision))).parent.name
    config.num_hidden_layers = max(*layers, 1)

    verbosity = transformers.logging.get_verbosity()
    transformers.logging.set_verbosity_error()  # it would list the weights of every layer that is left out
    try:
        with torch.random.fork_rng(devices=[]):
            model = transformers.AutoModel.from_pretrained(
                name, config=config, revision=revision, trust_remote_code=False, use_safetensors=True
            )
    finally:
        transformers.logging.set_verbosity(verbosity)
    if getattr(config, "do_stable_layer_norm", False):
        model.encoder.layer_norm = nn.Identity()  # it belongs after the whole model's last layer
    return model.float().eval(), revision


def _checksums(model: nn.Module) -> list[int]:
    return [int(weight.detach().float().view(torch.int32).sum()) for weight in model.parameters()]


def _omit_published_weights(features: PretrainedFeatures, state: dict[str, Tensor], prefix: str, _: Any) -> None:
    if _checksums(features.model) == features.published:
        for key in features.model.state_dict(prefix=f"{prefix}model."):
            del state[key]


def _supply_published_weights(features: PretrainedFeatures, state: dict[str, Tensor], prefix: str, *_: Any) -> None:
    for key, weight in features.model.state_dict(prefix=f"{prefix}model.").items():
        state.setdefault(key, weight)
