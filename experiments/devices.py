"""What work runs on: the device that is asked for, its name, and the libraries' versions."""

import platform
import re
from importlib import metadata

import torch
from llvmlite.binding import get_host_cpu_name

from frequencyct import options
from frequencyct.errors import require
from frequencyct.experiments.console import counted

_LIBRARIES = ("frequencyct", "torch", "numpy", "scipy", "numba", "scikit-image", "odl", "bm3d")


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


def hardware(device: torch.device, sharing: int = 1) -> str:
    """Timings are comparable only where this is equal."""
    if device.type == "cuda":
        return device_name(device) + f", shared by {sharing} workers" * (sharing > 1)
    return f"CPU ({get_host_cpu_name()}, {counted(torch.get_num_threads(), 'thread')})"


def versions() -> dict[str, str]:
    found = {"python": platform.python_version(), "platform": platform.platform()}
    names = (*_LIBRARIES, "astra-toolbox")
    return found | {n: one.version for n in names for one in metadata.distributions(name=n)}
