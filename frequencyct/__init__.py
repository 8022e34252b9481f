"""A benchmark harness for zero-shot low-dose CT denoisers."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from frequencyct.dataset import Dataset, Patient
    from frequencyct.denoiser import ArrayDenoiser, Denoiser, Work
    from frequencyct.errors import Declined, InputError
    from frequencyct.io import read_series
    from frequencyct.metrics import Metric, score
    from frequencyct.noise_model import NoiseModel
    from frequencyct.registry import create
    from frequencyct.scan import Scan
    from frequencyct.tomography import Geometry

__all__ = [
    "ArrayDenoiser",
    "Dataset",
    "Declined",
    "Denoiser",
    "Geometry",
    "InputError",
    "Metric",
    "NoiseModel",
    "Patient",
    "Scan",
    "Work",
    "create",
    "read_series",
    "score",
]

# Names load on first use, so that `frequencyct --help` does not wait for torch.
_HOMES = {
    "ArrayDenoiser": "denoiser",
    "Dataset": "dataset",
    "Declined": "errors",
    "Denoiser": "denoiser",
    "Geometry": "tomography",
    "InputError": "errors",
    "Metric": "metrics",
    "NoiseModel": "noise_model",
    "Patient": "dataset",
    "Scan": "scan",
    "Work": "denoiser",
    "create": "registry",
    "read_series": "io",
    "score": "metrics",
}
_PACKAGES = (
    "baselines",
    "experiments",
    "io",
    "metrics",
    "simulate",
    "testing",
    "tomography",
    "training",
)


def __getattr__(name: str) -> Any:
    if name in _HOMES:
        return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
    if name in _PACKAGES:
        return import_module(f"{__name__}.{name}")
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, *_PACKAGES]
