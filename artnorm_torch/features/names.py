"""Feature modules by name."""

from collections.abc import Sequence
from pathlib import Path

from torch import nn

from artnorm_torch.errors import InputError
from artnorm_torch.features.pretrained import PretrainedFeatures
from artnorm_torch.features.spectra import MFCC


def named_features(
    name: str | Path = "mfcc",
    layer: int | Sequence[int] | None = None,
    sample_rate: int = 16000,
    relative: bool = True,
    fast: bool = True,
) -> nn.Module:
    """The feature module that a name stands for.

    Args:
        name: "mfcc", or a Hugging Face speech model's name or folder.
        layer: of such a model; see `PretrainedFeatures`.
        sample_rate: of the audio that it will take, in Hz.
        relative: MFCCs ignore the recording's level.
        fast: a speech model multiplies in bfloat16 on a processor that has instructions for it.

    Returns:
        An `MFCC` or a `PretrainedFeatures`.

    Example:
        >>> named_features("mfcc").frame_rate
        100.0
    """
    if name != "mfcc":
        return PretrainedFeatures(name, layer, sample_rate, fast=fast)
    if layer is not None:
        raise InputError("layer is for pretrained models: MFCCs have none")
    return MFCC(sample_rate, coefficients=20, top_hz=8000, relative=relative)
