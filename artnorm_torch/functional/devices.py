"""Where a module lies, and in what precision it works."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from itertools import chain

import torch
from torch import Tensor, nn


def device_of(module: nn.Module) -> torch.device:
    """The device of `module`'s tensors, or the CPU if it has none."""
    tensor = next(chain(module.buffers(), module.parameters()), None)
    return torch.device("cpu") if tensor is None else tensor.device


def widened(tensor: Tensor) -> Tensor:
    """`tensor` in float32 at least. Spectra overflow 16 bits, and distances cancel in them."""
    return tensor.to(torch.promote_types(tensor.dtype, torch.float32))


def has_fast_bfloat16(device: torch.device) -> bool:
    """Whether `device` has instructions for bfloat16. Without them it is far slower than float32."""
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return device.type == "cpu" and torch.backends.mkldnn.is_available() and torch.cpu._is_avx512_bf16_supported()


def full_precision(tensor: Tensor) -> AbstractContextManager[object]:
    """Suspend autocast on `tensor`'s device."""
    kind = tensor.device.type
    casting = kind != "meta" and torch.is_autocast_enabled(kind)
    return torch.autocast(kind, enabled=False) if casting else nullcontext()


@contextmanager
def fitting() -> Iterator[None]:
    """Every fit runs under this, so that the caller's autocast or inference mode cannot change its result."""
    with ExitStack() as stack:
        if torch.is_inference_mode_enabled():
            stack.enter_context(torch.inference_mode(False))
        for kind in ("cpu", "cuda"):
            if torch.is_autocast_enabled(kind):
                stack.enter_context(torch.autocast(kind, enabled=False))
        yield


def is_plain(tensor: Tensor) -> bool:
    """Whether `tensor` is an ordinary one, which nothing traces or maps, so that a kernel of our own may read it."""
    if torch.compiler.is_compiling() or torch.jit.is_tracing():
        return False
    return type(tensor) is Tensor and torch.func.debug_unwrap(tensor) is tensor


def is_on_hand(tensor: Tensor) -> bool:
    """Whether Python may look at the values of `tensor` at no cost: it is a plain one, on the CPU."""
    return is_plain(tensor) and tensor.is_cpu
