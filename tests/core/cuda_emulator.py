"""CUDA's rules, enforced on the CPU, so that the GPU path is tested on machines without a GPU.

Inside `emulated_cuda`, a tensor can be on ``cuda:N``. Its storage is only marked so, and the CPU
does the arithmetic. These raise, as they do on a GPU:

- an operation on tensors of two devices;
- ``.numpy()`` of a GPU tensor;
- a random draw on the GPU from a CPU generator;
- a wait for the GPU under ``torch.cuda.set_sync_debug_mode("error")``;
- a wait, or a copy between devices, while a CUDA graph is captured.

A graph replays the operations that it recorded on the current device, without their Python code.
Nothing here shows a GPU's rounding, speed or memory, or a race between streams.
"""

from contextlib import ExitStack, contextmanager, nullcontext
from unittest import mock

import torch
from torch.autograd.graph import _engine_run_backward
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

CPU, Tensor, aten = torch.device("cpu"), torch.Tensor, torch.ops.aten

_INDEXING = {aten.index, aten.index_put, aten.index_put_, aten._index_put_impl_}
_READS = {  # Their result, or its size, must reach the CPU.
    aten._local_scalar_dense,
    aten._linalg_check_errors,
    aten._unique2,
    aten.bincount,
    aten.equal,
    aten.masked_select,
    aten.nonzero,
}
_FROM_DATA = {torch.tensor, torch.as_tensor, torch.asarray, Tensor.new_tensor}


def device_of(tensor):
    return getattr(tensor.untyped_storage(), "emulated_device", CPU)


def tensors_in(*values):
    return [leaf for leaf in tree_leaves(values) if isinstance(leaf, Tensor)]


class Gpus:
    """The state of the emulated GPUs. ``target`` is where tensors without inputs are made."""

    def __init__(self):
        self.current, self.target = torch.device("cuda:0"), CPU
        self.may_wait, self.capturing, self.copying = True, None, False

    def resolve(self, device):
        device = torch.device(device)
        return self.current if device.type == "cuda" and device.index is None else device

    def wait(self, cause):
        if self.capturing:
            raise RuntimeError(f"{cause} is not permitted while a graph is captured")
        if not self.may_wait:
            raise RuntimeError(f"{cause} waits for the GPU")

    def transfer(self, source, target, non_blocking):
        if source != target and (self.capturing or not non_blocking):
            self.wait(f"a copy from {source} to {target}")

    @contextmanager
    def having(self, **state):
        before = {name: getattr(self, name) for name in state}
        vars(self).update(state)
        try:
            yield
        finally:
            vars(self).update(before)

    @contextmanager
    def capture(self, graph, stream=None):
        with self.having(capturing=graph):
            yield


class Graph:
    """The capture itself computes, so it stands for the first replay."""

    def __init__(self):
        self.operations, self.replays = [], 0

    def replay(self):
        self.replays += 1
        with torch.no_grad(), torch._C.DisableTorchFunction():
            for operation, args, kwargs, outputs in self.operations * (self.replays > 1):
                results = tensors_in(operation(*args, **kwargs))
                for output, result in zip(outputs, results, strict=True):
                    if output.untyped_storage() is not result.untyped_storage():
                        output.copy_(result)

    def reset(self):
        self.operations = []


class Functions(TorchFunctionMode):
    """What Python code sees: a tensor's device, and moves between devices."""

    def __init__(self, gpus):
        super().__init__()
        self.gpus = gpus

    def __torch_function__(self, func, types, args=(), kwargs=None):
        gpus, kwargs = self.gpus, dict(kwargs or {})
        devices = [device_of(tensor) for tensor in tensors_in(args, kwargs)]
        source = next((device for device in devices if device != CPU), CPU)
        if func == Tensor.device.__get__:
            return source if source != CPU else func(*args)
        if func in (Tensor.is_cpu.__get__, Tensor.is_cuda.__get__) and source != CPU:
            return func == Tensor.is_cuda.__get__
        if func in (Tensor.numpy, Tensor.__array__) and source != CPU:
            raise TypeError(f"can't convert {source} device type tensor to numpy")
        if func is Tensor.tolist and source != CPU:
            gpus.wait("tolist")
        if func in (Tensor.to, Tensor.cpu, Tensor.cuda):
            return self._to(func, args[0], args[1:], kwargs)
        if func is Tensor.backward:  # Through the engine, so that this mode stays on inside.
            with gpus.having(target=source), self:
                seed = torch.ones_like(args[0])
                return _engine_run_backward(args, (seed,), False, False, (), True, True)
        if func is Tensor.__deepcopy__:
            with gpus.having(copying=True):
                return self._placed(func(*args), source)
        target = source
        if kwargs.get("device") is not None and func is not torch._C._nn._parse_to:
            target = gpus.resolve(kwargs["device"])
            kwargs["device"] = CPU if target.type == "cuda" else target
        if func in _FROM_DATA:
            with gpus.having(target=CPU):
                made = func(*args, **kwargs)
            return self._moved(made, target)
        with gpus.having(target=target):
            return func(*args, **kwargs)

    def _to(self, func, tensor, args, kwargs):
        if func is not Tensor.to:
            args = ("cpu",) if func is Tensor.cpu else args or ("cuda",)
        copy = kwargs.pop("copy", False)
        device, dtype, non_blocking, layout = torch._C._nn._parse_to(*args, **kwargs)
        if args and isinstance(args[0], Tensor):
            device = device_of(args[0])
        converted = tensor.to(dtype=dtype, copy=copy, memory_format=layout or torch.preserve_format)
        target = device_of(tensor) if device is None else self.gpus.resolve(device)
        return self._moved(converted, target, non_blocking)

    def _moved(self, tensor, target, non_blocking=False):
        if device_of(tensor) == target:
            return tensor
        self.gpus.transfer(device_of(tensor), target, non_blocking)
        return self._placed(tensor.clone(), target)

    def _placed(self, tensor, device):
        tensor.untyped_storage().emulated_device = device
        return tensor


class Kernels(TorchDispatchMode):
    """What a GPU would run: each operation's inputs are checked, and its outputs marked."""

    def __init__(self, gpus):
        super().__init__()
        self.gpus = gpus

    def __torch_dispatch__(self, func, types, args=(), kwargs=None):
        gpus, kwargs, kind = self.gpus, kwargs or {}, func.overloadpacket
        with torch._C.DisableTorchFunction():
            inputs = tensors_in(args, kwargs)
            if gpus.copying or kind is aten.set_:
                return func(*args, **kwargs)
            if kind is aten.copy_:
                device = device_of(args[0])
                if args[1].ndim or device == CPU:
                    gpus.transfer(device_of(args[1]), device, any(args[2:]))
            else:
                device = self._checked(kind, args, inputs) if inputs else gpus.target
            if device != CPU and kwargs.get("generator") is not None:
                raise RuntimeError("Expected a 'cuda' device type for generator but found 'cpu'")
            if device != CPU and kind in _READS:
                gpus.wait(func)
            result = func(*args, **kwargs)
            if device.type == "cuda":
                outputs = tensors_in(result)
                for output in outputs:
                    output.untyped_storage().emulated_device = device
                if gpus.capturing and device == gpus.current:
                    gpus.capturing.operations.append((func, args, kwargs, outputs))
            return result

    def _checked(self, kind, args, inputs):
        """The operation's device. A single number on the CPU may meet any."""
        if kind in _INDEXING and device_of(args[0]) != CPU:
            indices = tensors_in(args[1])
            fills = kind is not aten.index and args[2].numel() == 1 and len(indices) == 1
            for index in indices:
                self.gpus.transfer(device_of(index), device_of(args[0]), non_blocking=False)
                if index.dtype == torch.bool and not fills:
                    self.gpus.wait("indexing by a mask")
            inputs = tensors_in(args[0], args[2:])
        found = {device_of(tensor) for tensor in inputs if tensor.ndim or device_of(tensor) != CPU}
        if len(found) > 1:
            raise RuntimeError(f"{kind} expected all tensors on the same device, but got {found}")
        return found.pop() if found else CPU


@contextmanager
def emulated_cuda():
    """Inside, tensors may be put on ``cuda``, ``cuda:1`` and so on."""
    gpus = Gpus()
    group = torch.optim.Optimizer._group_tensors_by_device_and_dtype

    def grouped(lists, with_indices=False):  # It reads the devices in C++.
        groups = group(lists, with_indices).items()
        return {(device_of(lists[0][0]), dtype): tensors for (_, dtype), tensors in groups}

    def restored(storage, location):
        storage.emulated_device = gpus.resolve(location)
        return storage

    cuda = {
        "CUDAGraph": Graph,
        "Stream": mock.Mock,
        "current_stream": mock.Mock,
        "device": lambda device: gpus.having(current=gpus.resolve(device)),
        "graph": gpus.capture,
        "set_sync_debug_mode": lambda mode: setattr(gpus, "may_wait", mode != "error"),
        "stream": nullcontext,
    }
    with ExitStack() as stack:
        for context in (
            mock.patch.multiple(torch.cuda, **cuda),
            mock.patch("torch.serialization.default_restore_location", restored),
            mock.patch.object(
                torch.optim.Optimizer, "_group_tensors_by_device_and_dtype", staticmethod(grouped)
            ),
            Functions(gpus),
            Kernels(gpus),
        ):
            stack.enter_context(context)
        yield
