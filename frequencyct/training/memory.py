"""The GPU memory that a method needs, measured on meta tensors, which have sizes but no data."""

import math
import weakref
from copy import deepcopy
from dataclasses import replace
from typing import Any

import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from frequencyct.denoiser import ArrayDenoiser, Denoiser, Work
from frequencyct.tomography import Geometry
from frequencyct.training.trained import TrainedDenoiser

_RECONSTRUCTION_BYTES = 0.8e9  # FBP's temporary arrays on a GPU.
_HELD_SCANS = 17  # The most training scans that a sweep keeps on the device.
_IMAGES_IN_EXAMPLE = 4  # As many as any built-in method has.


class MemoryMeter(TorchDispatchMode):
    """Inside a ``with`` block, counts the bytes of the tensors that are made, on any device.

    Attributes:
        peak: The most bytes that were alive at once.
    """

    def __init__(self) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self.peak, self._alive, self._counted = 0, 0, weakref.WeakSet[torch.UntypedStorage]()

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        self._counted.update(_storages((args, kwargs)))
        result = func(*args, **kwargs or {})
        for storage in _storages(result):
            if storage not in self._counted:
                self._counted.add(storage)
                self._add(storage.nbytes())
                weakref.finalize(storage, self._add, -storage.nbytes())
        return result

    def _add(self, size: int) -> None:
        self._alive += size
        self.peak = max(self.peak, self._alive)


def _storages(values: object) -> list[torch.UntypedStorage]:
    return [leaf.untyped_storage() for leaf in tree_leaves(values) if torch.is_tensor(leaf)]


def step_bytes(work: Work) -> float:
    """The peak of one training step: the activations, the weights, their gradients and Adam's."""
    if work.network is None:
        return 0
    network = deepcopy(work.network).to("meta").train()
    with torch.enable_grad(), MemoryMeter() as meter:
        network(torch.empty(1, 1, *work.shape, device="meta")).square().mean().backward()
    weights: int = sum(values.nbytes for values in network.parameters())
    return float(meter.peak) * (work.at_once or work.passes) + 3 * weights


def peak_gpu_bytes(
    method: Denoiser, geometry: Geometry, training_scans: int = 0, rows: int = 1
) -> float | None:
    """Roughly the most GPU memory that a method's tensors take, or None if that cannot be told.

    Args:
        method: The method, at its budget.
        geometry: That of its scans.
        training_scans: The number of scans in its fit, or 0 if it is fitted on each scan alone.
        rows: For phase contrast, the detector rows of each projection.
    """
    if "cpu" in method.needs:
        return 0
    raw, image = rows * math.prod(geometry.sinogram_shape), math.prod(geometry.shape)
    if isinstance(method, ArrayDenoiser | TrainedDenoiser):  # They get `Scan.raw`, with all rows.
        geometry = replace(geometry, angles=geometry.angles * rows)
    if (work := method.work(geometry, not training_scans)) is None:
        return None
    copies = 2 if method.trained_on == "clean-pairs" else 1
    samples = copies * min(training_scans or 1, _HELD_SCANS) * (raw + image)
    if isinstance(method, TrainedDenoiser):
        example = raw if method.domain == "sinogram" else _IMAGES_IN_EXAMPLE * image
        samples += min(training_scans or 1, method.pool) * example
    try:
        return step_bytes(work) + 4 * samples + _RECONSTRUCTION_BYTES
    except Exception:  # A plugin's network may read values, which meta tensors lack.
        return None
