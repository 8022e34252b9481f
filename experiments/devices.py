"""What work runs on: the device that is asked for, its name, and the libraries' versions."""

import os
import platform
import re
from importlib import metadata

import torch
from llvmlite.binding import get_host_cpu_name

from frequencyct import options
from frequencyct.errors import InputError, require
from frequencyct.experiments.console import counted

_LIBRARIES = ("frequencyct", "torch", "numpy", "scipy", "numba", "scikit-image", "odl", "bm3d")
_SLURM_GPUS = "SLURM_JOB_GPUS", "SLURM_STEP_GPUS"  # The IDs of the GPUs that a job was given.


def check_device_name(name: str) -> None:
    """Raise `InputError` unless ``name`` is a value of the option ``device``."""
    require(
        re.fullmatch(r"auto|cpu|cuda(:(0|[1-9]\d?))?", name),
        options.unknown("device", name, ("auto", "cpu", "cuda", "cuda:N")),
    )


def choose_device(name: str) -> torch.device:
    """The device with that name. ``auto`` is a GPU if torch sees one, or if SLURM gave one."""
    check_device_name(name)
    allocated = any(os.environ.get(variable) for variable in _SLURM_GPUS)
    if name == "cpu" or (name == "auto" and not allocated and not torch.cuda.is_available()):
        return torch.device("cpu")
    if not torch.cuda.is_available():
        wanted = "SLURM gave this job a GPU" if allocated else f"device={name} needs a GPU"
        raise InputError(
            f"{wanted}, but torch {torch.__version__} cannot use CUDA on {platform.node()}: "
            f"{_cuda_fault()}. Mend the driver or torch, or use device=cpu."
        )
    device, count = torch.device("cuda" if name == "auto" else name), torch.cuda.device_count()
    require(
        (device.index or 0) < count,
        f"device={name}, but torch sees {counted(count, 'GPU')}. Use device=cuda or device=cpu.",
    )
    return device


def _cuda_fault() -> str:
    """Why CUDA is not available, in the words of torch or the driver."""
    try:
        torch.cuda.init()  # type: ignore[no-untyped-call]
    except (AssertionError, RuntimeError) as error:
        return " ".join(str(error).split()).rstrip(".")
    return "no GPU is visible"


def device_name(device: torch.device) -> str:
    """The GPU's model, or ``cpu``."""
    return torch.cuda.get_device_name(device) if device.type == "cuda" else "cpu"


def hardware(device: torch.device, sharing: int = 1) -> str:
    """The device in words. Timings are comparable only where this is equal."""
    if device.type == "cuda":
        return device_name(device) + f", shared by {sharing} workers" * (sharing > 1)
    return f"CPU ({get_host_cpu_name()}, {counted(torch.get_num_threads(), 'thread')})"


def versions() -> dict[str, str]:
    """The versions of Python and of the libraries that can change a result."""
    found = {"python": platform.python_version(), "platform": platform.platform()}
    names = (*_LIBRARIES, "astra-toolbox")
    return found | {n: package.version for n in names for package in metadata.distributions(name=n)}
