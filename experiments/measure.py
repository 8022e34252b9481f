"""What a piece of work costs, and what it ran on."""

import platform
import re
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from importlib import metadata

import psutil
import torch

from frequencyct import options
from frequencyct.errors import require

_LIBRARIES = ("frequencyct", "torch", "numpy", "scipy", "numba", "scikit-image", "odl", "bm3d")


@dataclass
class Cost:
    """``memory_mb`` is the peak of the process's resident memory, or of the GPU's tensors."""

    seconds: float = 0.0
    memory_mb: float = 0.0


def check_device_name(name: str) -> None:
    require(
        re.fullmatch(r"auto|cpu|cuda(:(0|[1-9]\d?))?", name),
        options.unknown("device", name, ("auto", "cpu", "cuda", "cuda:N")),
    )


def choose_device(name: str) -> torch.device:
    check_device_name(name)
    device = torch.device(
        ("cuda" if torch.cuda.is_available() else "cpu") if name == "auto" else name
    )
    require(
        device.type == "cpu" or (device.index or 0) < torch.cuda.device_count(),
        f"device={name}, but torch sees {torch.cuda.device_count()} GPUs. Use device=cpu.",
    )
    return device


def device_name(device: torch.device) -> str:
    return torch.cuda.get_device_name(device) if device.type == "cuda" else "cpu"


def versions() -> dict[str, str]:
    found = {"python": platform.python_version(), "platform": platform.platform()}
    names = (*_LIBRARIES, "astra-toolbox")
    return found | {n: one.version for n in names for one in metadata.distributions(name=n)}


@contextmanager
def measured(device: torch.device) -> Iterator[Cost]:
    """The block's cost, filled in when it ends."""
    cost, process, done = Cost(), psutil.Process(), threading.Event()

    def watch() -> None:
        while True:
            cost.memory_mb = max(cost.memory_mb, process.memory_info().rss / 1e6)
            if done.wait(0.05):
                return

    watcher = threading.Thread(target=watch, daemon=True)
    watcher.start()
    if device.type == "cuda":
        torch.cuda.synchronize(device)
        torch.cuda.reset_peak_memory_stats(device)
    start = time.perf_counter()
    try:
        yield cost
        if device.type == "cuda":
            torch.cuda.synchronize(device)
        cost.seconds = time.perf_counter() - start
    finally:
        done.set()
        watcher.join()
    if device.type == "cuda":
        cost.memory_mb = torch.cuda.max_memory_allocated(device) / 1e6
