"""Calling a plugin. `sweep`, `denoise` and `check` all come through here.

Each call seeds the generators, fixes the precision, keeps the plugin's process-wide settings to
itself, and checks what comes back.
"""

import io
import numbers
import random
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Any, TypeVar

import cloudpickle
import numpy as np
import torch
from numpy.typing import ArrayLike, NDArray

from frequencyct import process_settings
from frequencyct.denoiser import Denoiser, Fitted
from frequencyct.metrics import Metric, Protocol
from frequencyct.metrics.scale import scale_problem
from frequencyct.noise_model import KeyedGenerator, NoiseModel
from frequencyct.scan import Scan
from frequencyct.scan_set import scan_alone
from frequencyct.tomography import Geometry
from frequencyct.training.precision import full_precision

Array = NDArray[np.float32]
Generator = TypeVar("Generator", bound=torch.Generator)
Around = Callable[[torch.Generator], AbstractContextManager[object]]
"""From the method's generator to a block that holds just the method's own work, such as a timer."""


class BadResult(ValueError):
    """A plugin returned something unusable. ``check`` names the conformance check that failed."""

    def __init__(self, check: str, message: str) -> None:
        super().__init__(message)
        self.check = check


def fit(method: Denoiser, scans: Sequence[Scan], key: str, around: Around = nullcontext) -> Fitted:
    """Fit a method on a volume or a training set. ``key`` is a hexadecimal seed."""
    with _calling(method, key, around) as rng:
        fitted = method.fit(scans, rng)
    if not hasattr(fitted, "denoise"):
        raise BadResult("runs", f"fit must return what denoises, not {type(fitted).__name__}")
    return fitted


def denoise(
    method: Denoiser,
    scan: Scan,
    key: str,
    fitted: Fitted | None = None,
    around: Around = nullcontext,
    noisy_image: Array | None = None,
) -> Array:
    """A method's image of one scan, in the units of ``scan.image``. Raises `BadResult`.

    Args:
        key: A hexadecimal seed.
        fitted: What `fit` returned. Without it, the method is fitted on this scan alone.
        noisy_image: ``scan.image``, from a caller that leaves its reconstruction to the method.
    """
    if noisy_image is None:
        noisy_image = scan.image.cpu().numpy().copy()
    with _calling(method, key, around) as rng:
        denoiser = method.fit(scan_alone(scan), rng) if fitted is None else fitted
        result = denoiser.denoise(scan, rng)
    image = checked_array(result, scan.geometry.shape, "denoise")
    if problem := scale_problem(image, noisy_image):
        raise BadResult("units", f"its result does not match the scan: {problem}")
    return image


def sample(model: NoiseModel, clean: Array, geometry: Geometry, dose: float, key: str) -> Array:
    """A noise model's sinogram for the scan of that hexadecimal key. Raises `BadResult`."""
    # Training scans are drawn in the middle of a method's fit, which must keep its own seeds.
    states = random.getstate(), np.random.get_state()
    try:
        with torch.random.fork_rng([]), process_settings.of_plugin(model):
            # The method's generator comes from the same key, and must not repeat the noise's draws.
            rng = _seeded(np.random.SeedSequence(int(key, 16), spawn_key=(1,)), KeyedGenerator())
            rng.key = int(key, 16)
            noisy = model.sample(torch.tensor(clean), geometry, dose, rng)
    finally:
        random.setstate(states[0])
        np.random.set_state(states[1])
    return checked_array(noisy, clean.shape, "sample")


def compute(metric: Metric, image: ArrayLike, reference: ArrayLike, protocol: Protocol) -> float:
    """A metric's score of one slice in HU, under that protocol. Raises `BadResult`."""
    images = protocol.clipped(image), protocol.clipped(reference)
    with process_settings.of_plugin(metric):
        value: Any = metric.for_protocol(protocol).compute(*images)
    if isinstance(value, torch.Tensor | np.ndarray) and np.prod(value.shape) == 1:
        value = value.item()
    if not isinstance(value, numbers.Real):
        raise BadResult("number", f"compute must return one number, not {type(value).__name__}")
    return float(value)


def seed_everything(key: str) -> torch.Generator:
    """Seed the global generators, which ordinary code uses, and return the method's own."""
    seeds = np.random.SeedSequence(int(key, 16), spawn_key=(0,))
    torch.cuda.manual_seed_all(int(seeds.generate_state(2)[1]))
    return _seeded(seeds, torch.Generator())


def checked_array(result: object, shape: tuple[int, ...], call: str) -> Array:
    """What ``call`` returned, in float32. Raises unless it is finite and has that shape."""
    if isinstance(result, torch.Tensor) and not result.is_complex():
        result = result.detach().float().cpu().numpy()
    if not isinstance(result, np.ndarray) or result.dtype.kind not in "fiu":
        kind = type(result).__name__
        raise BadResult("shape", f"{call} must return a real tensor or array, not {kind}")
    if result.shape != shape:
        raise BadResult("shape", f"{call} returned shape {result.shape}, not {shape}")
    array = np.array(result, np.float32, order="C")
    if not np.isfinite(array).all():
        raise BadResult("finite", f"{call} returned NaN or infinite values")
    return array


def pickled(value: object) -> bytes:
    """A fit or a checkpoint as bytes. It takes cloudpickle, since a fit may return a closure."""
    buffer = io.BytesIO()
    torch.save(value, buffer, pickle_module=cloudpickle)
    return buffer.getvalue()


def unpickled(data: bytes, device: torch.device | str) -> Any:
    """The inverse of `pickled`. It can run any code, so give it only bytes that you trust."""
    return torch.load(io.BytesIO(data), device, weights_only=False)


@contextmanager
def _calling(method: Denoiser, key: str, around: Around) -> Iterator[torch.Generator]:
    rng = seed_everything(key)
    with around(rng), process_settings.of_plugin(method), full_precision():
        yield rng


def _seeded(seeds: np.random.SeedSequence, rng: Generator) -> Generator:
    """``rng``, seeded, after the global generators of the CPU have been."""
    private, shared = seeds.generate_state(2).tolist()
    random.seed(shared)
    np.random.seed(shared)
    torch.default_generator.manual_seed(shared)
    rng.manual_seed(private)
    return rng
