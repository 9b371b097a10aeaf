"""A second device for machines that have only a CPU.

Its tensors hold real numbers on the CPU but call their device `cpu:1`. As with CUDA, an operation that mixes them with
the host's tensors raises, as does `.numpy()`. The host may still lend scalars, indices and the source of a copy.
"""

from contextlib import contextmanager

import torch
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode, return_and_correct_aliasing
from torch.utils._pytree import tree_leaves, tree_map, tree_map_only

STANDIN = torch.device("cpu:1")
HOST = torch.device("cpu")
aten = torch.ops.aten
TAKE_HOST_INDICES = {aten.index, aten.index_put, aten.index_put_, aten._index_put_impl_}
MAKE_FROM_VALUES = {torch.tensor, torch.as_tensor, torch.Tensor.new_tensor}


def refuse_mixed_devices(operation, args, kwargs):
    operands = (args[0], *args[2:]) if operation.overloadpacket in TAKE_HOST_INDICES else args
    tensors = [leaf for leaf in tree_leaves((operands, kwargs)) if isinstance(leaf, torch.Tensor)]
    devices = {tensor.device for tensor in tensors if tensor.ndim or tensor.device != HOST}
    if operation.overloadpacket in TAKE_HOST_INDICES and args[0].device == HOST:
        devices |= {index.device for index in args[1] if index is not None}
    if len(devices) > 1 and operation is not aten.copy_.default:
        raise RuntimeError(f"Expected all tensors to be on the same device, but {operation} got {devices}")


class OneDevice(TorchDispatchMode):
    """Refuses mixed operands. Meta tensors alone let a CPU operand of `mm`, `gather` or `solve` pass."""

    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        refuse_mixed_devices(operation, args, kwargs)
        return operation(*args, **kwargs or {})


class StandinTensor(torch.Tensor):
    __torch_function__ = torch._C._disabled_torch_function_impl
    is_cpu = False

    def __new__(cls, values):
        layout = {"strides": values.stride(), "storage_offset": values.storage_offset(), "dtype": values.dtype}
        tensor = torch.Tensor._make_wrapper_subclass(cls, values.shape, device=STANDIN, **layout)
        tensor.values_ = values
        return tensor

    def __repr__(self):
        return f"StandinTensor({self.values_})"

    def __reduce_ex__(self, protocol):
        return self.values_.__reduce_ex__(protocol)  # as `map_location="cpu"` would read it

    def tolist(self):
        return self.values_.tolist()

    def numpy(self, *, force=False):
        if not force:
            raise TypeError("can't convert a stand-in device's tensor to numpy. Use Tensor.cpu() first.")
        return self.values_.numpy(force=True)

    @classmethod
    def __torch_dispatch__(cls, operation, types, args=(), kwargs=None):
        return _compute(operation, args, kwargs or {})


def _compute(operation, args, kwargs):
    refuse_mixed_devices(operation, args, kwargs)
    has_standin = any(isinstance(leaf, StandinTensor) for leaf in tree_leaves((args, kwargs)))
    wanted = kwargs.get("device") or (STANDIN if has_standin else HOST)

    def on_host(leaf):
        if isinstance(leaf, StandinTensor):
            return leaf.values_
        return HOST if isinstance(leaf, torch.device) and leaf == STANDIN else leaf

    result = operation(*tree_map(on_host, args), **tree_map(on_host, kwargs))
    if wanted != STANDIN:
        return result
    result = tree_map_only(torch.Tensor, StandinTensor, result)
    return return_and_correct_aliasing(operation, args, kwargs, result) if has_standin else result


class _Operations(TorchDispatchMode):
    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        return _compute(operation, args, kwargs or {})


class _Constructors(TorchFunctionMode):
    """`torch.tensor` and its like place their result without telling the dispatcher."""

    def __torch_function__(self, function, types, args=(), kwargs=None):
        kwargs = kwargs or {}
        if function not in MAKE_FROM_VALUES or isinstance(args[-1], torch.Tensor):
            return function(*args, **kwargs)
        device = kwargs.get("device") or getattr(args[0], "device", HOST)
        return function(*args, **kwargs | {"device": HOST}).to(device)


@contextmanager
def standin_device():
    torch.__future__.set_overwrite_module_params_on_conversion(True)  # a parameter cannot change its class in place
    try:
        with _Constructors(), _Operations():
            yield STANDIN
    finally:
        torch.__future__.set_overwrite_module_params_on_conversion(False)
