"""A GPU for machines that have none: tensors that report its name, keep its rules, and compute on the CPU.

torch's own fake tensors hold no values, so no picture could be read from them, and no loss.
"""

import contextlib
from unittest import mock

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode

aten = torch.ops.aten
INDEXING = {aten.index, aten.index_put, aten.index_put_, aten._index_put_impl_}
CPU = torch.device("cpu")
DEVICE_OF = Tensor.device.__get__


def tensors_in(values):
    for value in values:
        if isinstance(value, Tensor):
            yield value
        elif isinstance(value, list | tuple):
            yield from tensors_in(value)


def on_gpu(x):
    return getattr(x.untyped_storage(), "on_gpu", False)


def place(result, there=True):
    for x in tensors_in([result]):
        x.untyped_storage().on_gpu = there
    return result


class Kernels(TorchDispatchMode):
    """Sees each operation, the backward pass's too."""

    def __init__(self):
        super().__init__()
        self.operations, self.dtypes = set(), set()
        self.making_there = self.in_backward = False

    def __torch_dispatch__(self, operation, _, args=(), kwargs=None):
        kwargs = kwargs or {}
        with torch._C.DisableTorchFunction():
            given = list(tensors_in([args, *kwargs.values()]))
            if operation.overloadpacket is aten.copy_:
                given = given[:1]
            elif operation.overloadpacket in INDEXING:  # indices may stay on the CPU
                given = [x for x in given if x is args[0] or x.is_floating_point() or on_gpu(x)]
            there = any(map(on_gpu, given)) if given and operation is not aten.lift_fresh.default else self.making_there
            if there and not self.in_backward and operation is not aten.lift_fresh.default:
                changed = given[:1] if operation._schema.is_mutable else []
                if not all(map(on_gpu, [*changed, *(x for x in given if x.ndim)])):
                    raise RuntimeError(f"Expected all tensors to be on the same device, in {operation}")
            result = operation(*args, **kwargs)
            if there and operation is not aten.lift_fresh.default:
                self.operations.add(operation)
                self.dtypes.update(x.dtype for x in tensors_in([place(result)]))
            return result


class Placement(TorchFunctionMode):
    """Answers `.device`, and turns each request for the GPU into a mark on CPU memory."""

    def __init__(self, device, kernels):
        super().__init__()
        self.device, self.kernels = device, kernels

    def __torch_function__(self, function, _, args=(), kwargs=None):
        kwargs = dict(kwargs or {})
        if function == DEVICE_OF:
            return self.device if on_gpu(args[0]) else function(*args)
        if function in (torch.device, torch._C._nn._parse_to):
            return function(*args, **kwargs)
        if function is Tensor.cpu:
            return self.moved(args[0], CPU)
        if function is Tensor.to:
            return self.moved(*args, **kwargs)
        if function is Tensor.type_as:
            return self.moved(*args)
        there = any(map(on_gpu, tensors_in(args)))
        if there and function in (Tensor.numpy, Tensor.__array__):
            raise TypeError(f"can't convert {self.device} device type tensor to numpy")
        asked = kwargs.get("device") is not None
        if asked and (there := torch.device(kwargs["device"]).type == self.device.type):
            kwargs["device"] = CPU
        if there and kwargs.get("generator") is not None:
            raise RuntimeError(f"Expected a '{self.device.type}' device type for generator but found 'cpu'")
        kernels = self.kernels
        kernels.making_there, kernels.in_backward = there, function in (Tensor.backward, torch.autograd.grad)
        try:
            result = function(*args, **kwargs)
        finally:
            kernels.making_there = kernels.in_backward = False
        if asked or function in (Tensor.new_tensor, Tensor.__deepcopy__):
            return self.arrived(result.clone() if any(result is arg for arg in args) else result, there)
        return result

    def moved(self, x, *args, copy=False, **kwargs):
        if args and isinstance(args[0], Tensor):
            args = (self.device if on_gpu(args[0]) else args[0].device, args[0].dtype)
        device, dtype, _, layout = torch._C._nn._parse_to(*args, **kwargs)
        there = on_gpu(x) if device is None else device.type == self.device.type
        if on_gpu(x) and not there:
            x, copy = place(x.clone(), False), False
        copy = copy or there != on_gpu(x)
        return self.arrived(x.to(CPU if there else device, dtype, copy=copy, memory_format=layout), there)

    def arrived(self, result, there):
        if there:
            self.kernels.dtypes.add(result.dtype)
        return place(result, there)


@contextlib.contextmanager
def stand_in_gpu(kind="cuda"):
    """Yields a record of the `operations` and `dtypes` that the GPU saw. It has no bfloat16."""
    kernels = Kernels()
    with (
        mock.patch("torch.cuda.is_bf16_supported", return_value=False),
        mock.patch("torch.accelerator.set_device_index"),
        Placement(torch.device(kind, 0), kernels),
        kernels,
    ):
        yield kernels
