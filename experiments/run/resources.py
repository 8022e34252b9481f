"""What a piece of work costs."""

import ctypes
import platform
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from functools import cache
from importlib import import_module

import psutil
import torch
from torch.optim.optimizer import register_optimizer_step_pre_hook
from torch.utils.weak import WeakIdKeyDictionary

from frequencyct import tomography
from frequencyct.tomography import Geometry, sampling
from frequencyct.training import fit

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3  # From malloc.h.


@dataclass
class Cost:
    """What a block of work took.

    Attributes:
        memory_mb: The peak of the process's resident memory, or of the GPU's tensors.
        own_memory_mb: That peak, less what was held at the start.
        parameters: Those that torch's optimisers trained.
    """

    seconds: float = 0.0
    memory_mb: float = 0.0
    own_memory_mb: float = 0.0
    parameters: int = 0
    resumed: bool = False


def keep_freed_memory() -> None:
    """For our own processes. glibc would return each step's arrays, and fault them in again."""
    if libc := _glibc():
        libc.mallopt(_M_MMAP_THRESHOLD, 2**25)  # Its greatest.
        libc.mallopt(_M_TRIM_THRESHOLD, 2**29)


@cache
def _glibc() -> ctypes.CDLL | None:
    return ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None


def warm_up(device: torch.device) -> None:
    """Load and compile what all methods share, which is no method's own time or memory."""
    keep_freed_memory()
    import_module("scipy.signal")
    geometry = Geometry.covering((32, 32), 1.0, views=32, bins=48)
    mu = torch.rand(32, 32, generator=torch.Generator().manual_seed(0)).to(device) / 50
    tomography.fbp(tomography.project(mu, geometry), geometry)
    layer = torch.nn.Conv2d(1, 4, 3, device=device)
    fit(layer, lambda step: layer(mu[None]).sum(), steps=1, rate=1e-3)


@contextmanager
def measured(device: torch.device, cost: Cost | None = None) -> Iterator[Cost]:
    """The block's cost, filled in when it ends."""
    cost, process, done = cost or Cost(), psutil.Process(), threading.Event()
    seen = WeakIdKeyDictionary()

    def count(optimiser: torch.optim.Optimizer, *_: object) -> None:
        if optimiser not in seen:
            new = [p for group in optimiser.param_groups for p in group["params"] if p not in seen]
            cost.parameters += sum(values.numel() for values in new)
            seen.update((item, None) for item in (optimiser, *new))

    def watch() -> None:
        last = False
        while not last:
            last = done.wait(0.01)
            cost.memory_mb = max(cost.memory_mb, process.memory_info().rss / 1e6)

    if libc := _glibc():
        libc.malloc_trim(0)  # Else a method would reuse, unseen, what others freed.
    before = process.memory_info().rss / 1e6
    if device.type == "cuda":
        torch.cuda.synchronize(device)
        torch.cuda.reset_peak_memory_stats(device)
        before = torch.cuda.memory_allocated(device) / 1e6
    watcher, peaks = threading.Thread(target=watch, daemon=True), [0]
    hook = register_optimizer_step_pre_hook(count)

    @contextmanager
    def uncounted() -> Iterator[None]:
        """The projector's temporaries are the same for every method, and would hide small ones."""
        peaks.append(torch.cuda.max_memory_allocated(device))
        yield
        torch.cuda.reset_peak_memory_stats(device)

    watcher.start()
    start = time.perf_counter()
    try:
        with sampling.around_temporaries(uncounted if device.type == "cuda" else nullcontext):
            yield cost
        if device.type == "cuda":
            torch.cuda.synchronize(device)
        cost.seconds = time.perf_counter() - start
    finally:
        hook.remove()
        done.set()
        watcher.join()
    if device.type == "cuda":
        cost.memory_mb = max(*peaks, torch.cuda.max_memory_allocated(device)) / 1e6
    cost.own_memory_mb = max(cost.memory_mb - before, 0)
