"""Features from a speech model on the Hugging Face hub, or in a folder."""

from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from artnorm_torch.data.files.audio import resample_audio
from artnorm_torch.data.files.disk import expanded
from artnorm_torch.errors import InputError
from artnorm_torch.features import hub
from artnorm_torch.features.wav2vec2 import Wav2Vec2Encoder
from artnorm_torch.features.whisper import WhisperEncoder
from artnorm_torch.functional.devices import full_precision, has_fast_bfloat16

MODEL_RATE = 16000
FRAMES_AT_ONCE = {"cpu": 2048, "cuda": 32768}  # about how many go through the model together


class Piece(NamedTuple):
    """A stretch of one `row` of a batch: its `samples`, and which of its frames are `kept` as the row's `frames`."""

    samples: Tensor
    kept: slice
    row: int
    frames: slice


class PretrainedFeatures(nn.Module):
    """Hidden states of Whisper's encoder, or of a wav2vec2-like model (also HuBERT, WavLM, data2vec).

    Later layers are never built. An utterance gives the same frames alone or in any batch, and at any level. The
    model starts frozen. Its weights are left out of `state_dict` and of saved files unless fine-tuning changed them.

    Args:
        name: the model's name on the hub, or its folder. Code that comes with a model is never run.
        layer: the transformer layer whose output is taken (0 is their input), or several, which are joined.
            By default 4, or the middle one of Whisper's.
        sample_rate: of the waveforms, which are resampled for the model.
        revision: a commit on the hub. By default the latest, which is then recorded.
        fast: multiply in bfloat16 on a processor that has instructions for it.

    Example:
        >>> features = PretrainedFeatures("openai/whisper-tiny", layer=2)  # doctest: +SKIP
        >>> features(torch.randn(1, 16000), torch.tensor([16000]))[0].shape  # doctest: +SKIP
        torch.Size([1, 51, 384])
    """

    level: Tensor | None

    def __init__(
        self,
        name: str | Path,
        layer: int | Sequence[int] | None = None,
        sample_rate: int = MODEL_RATE,
        revision: str | None = None,
        fast: bool = False,
    ) -> None:
        super().__init__()
        self.name = str(expanded(name).resolve() if expanded(name).is_dir() else name)
        self.sample_rate = sample_rate
        self.fast = fast
        config, self.revision = hub.load_config(self.name, revision)
        family = _family(self.name, config)
        layer = family.default_layers(config) if layer is None else layer
        self.layers = [layer] if isinstance(layer, int) else list(layer)
        if not self.layers or not all(0 <= index <= config.num_hidden_layers for index in self.layers):
            raise InputError(f"{self.name} has layers 0 to {config.num_hidden_layers}, not {self.layers}")
        self.encoder = family(self.name, self.revision, config, max(self.layers))
        self.model = self.encoder.model.requires_grad_(False)
        self.width = config.hidden_size * len(self.layers)
        self.frame_rate = MODEL_RATE / self.encoder.stride
        self.fit_defaults = family.fit_defaults
        self.published = _checksums(self.model)
        # Only an unusual level is saved, so a state without one was fitted on waveforms of unit variance.
        self.register_buffer("level", None if self.encoder.level in (None, 1) else torch.tensor(self.encoder.level))
        self.register_state_dict_post_hook(_omit_published_weights)
        self.register_load_state_dict_pre_hook(_supply_published_weights)

    def arguments(self) -> dict[str, Any]:
        """What a saved file needs to build this module again."""
        saved = {"layer": self.layers, "name": self.name, "sample_rate": self.sample_rate, "revision": self.revision}
        return saved | {"fast": True} if self.fast else saved

    def train(self, mode: bool = True) -> "PretrainedFeatures":
        """The model itself stays in eval mode: its masking and layer drop belong to pretraining."""
        self.training = mode
        return self

    def forward(self, waveforms: Tensor, lengths: Tensor) -> tuple[Tensor, Tensor]:
        """Encode a padded batch.

        Args:
            waveforms: (B, samples) at `sample_rate`.
            lengths: (B,) in samples. They are read on the host, so keep them on the CPU.

        Returns:
            Features (B, T, D), which are 0 in the padding, and their lengths (B,).
        """
        dtype = self.model.dtype
        rows = [self._prepared(row[:length]) for row, length in zip(waveforms, lengths.tolist(), strict=True)]
        counts = [len(row) // self.encoder.stride + 1 for row in rows]
        features = waveforms.new_zeros(len(rows), max(counts, default=1), self.width, dtype=dtype)
        for group in self._groups(rows, counts):
            with self._precision(waveforms.device):
                states = self.encoder.states([piece.samples for piece in group], self.layers)
            for piece, frames in zip(group, states, strict=True):
                features[piece.row, piece.frames] = frames[piece.kept]
        for name, weight in self.model.named_parameters():
            if weight.requires_grad and name.startswith(self.encoder.unused):
                features = features + 0 * weight.sum()  # DDP rejects a weight that gets no gradient
        return features, lengths.new_tensor(counts)

    def _prepared(self, waveform: Tensor) -> Tensor:
        """An utterance (samples,) at the model's rate and level, in float32 at least."""
        waveform = waveform.to(torch.promote_types(self.model.dtype, torch.float32))
        if not len(waveform):
            return waveform
        with full_precision(waveform):
            waveform = resample_audio(waveform, self.sample_rate, MODEL_RATE)
        if self.encoder.level is None:
            return waveform
        if self.level is None:
            return nn.functional.layer_norm(waveform, waveform.shape, eps=1e-7)  # as transformers' preprocessor does
        return nn.functional.layer_norm(waveform, waveform.shape, eps=1e-20) * self.level

    def _groups(self, rows: list[Tensor], counts: list[int]) -> Iterator[list[Piece]]:
        """The rows' pieces, in groups that go through the model together."""
        group: list[Piece] = []
        for row, (waveform, count) in enumerate(zip(rows, counts, strict=True)):
            limit = FRAMES_AT_ONCE["cpu" if waveform.is_cpu else "cuda"] * self.encoder.stride
            for piece in self._pieces(waveform, row, count):
                group.append(piece)
                if sum(len(member.samples) for member in group) >= limit:
                    yield group
                    group = []
        if group:
            yield group

    def _pieces(self, waveform: Tensor, row: int, count: int) -> Iterator[Piece]:
        """Attention is quadratic, so an utterance of `count` frames goes through in pieces, each with margins."""
        stride = self.encoder.stride
        span = self.encoder.span
        for start in range(0, count, self.encoder.piece_frames):
            stop = min(start + self.encoder.piece_frames, count)
            first = max(start - self.encoder.margin_frames, 0)
            last = max(min(stop + self.encoder.margin_frames, count) - 1, 1)  # group normalization needs two frames
            begin = first * stride - span // 2
            end = last * stride - span // 2 + span
            samples = nn.functional.pad(waveform[max(begin, 0) : end], (max(-begin, 0), max(end - len(waveform), 0)))
            yield Piece(samples, slice(start - first, stop - first), row, slice(start, stop))

    def _precision(self, device: torch.device) -> AbstractContextManager[object]:
        if self.fast and self.model.dtype == torch.float32 and has_fast_bfloat16(device):
            return torch.autocast(device.type, torch.bfloat16)
        return nullcontext()


def _family(name: str, config: Any) -> type[WhisperEncoder | Wav2Vec2Encoder]:
    if config.model_type == "whisper":
        return WhisperEncoder
    if not hasattr(config, "conv_stride"):
        raise InputError(f"{name} is a {config.model_type} model; it must be Whisper, or take waveforms as HuBERT does")
    return Wav2Vec2Encoder


def _checksums(model: nn.Module) -> list[int]:
    return [int(weight.detach().float().view(torch.int32).sum()) for weight in model.parameters()]


def _omit_published_weights(features: PretrainedFeatures, state: dict[str, Tensor], prefix: str, _: Any) -> None:
    if _checksums(features.model) == features.published:
        for key in features.model.state_dict(prefix=f"{prefix}model."):
            del state[key]


def _supply_published_weights(features: PretrainedFeatures, state: dict[str, Tensor], prefix: str, *_: Any) -> None:
    for key, weight in features.model.state_dict(prefix=f"{prefix}model.").items():
        state.setdefault(key, weight)
    if f"{prefix}level" not in state:
        features.level = None
