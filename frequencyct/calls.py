"""What surrounds a call of a method: its seeds, its result's checks, and storing its fit."""

import io
import random
from typing import Any

import cloudpickle
import numpy as np
import torch
from numpy.typing import NDArray


def seed_everything(key: str) -> torch.Generator:
    """Seed the global generators, which ordinary code uses, and return the method's own."""
    own, shared = np.random.SeedSequence(int(key, 16)).spawn(1)[0].generate_state(2).tolist()
    random.seed(shared)
    np.random.seed(shared)
    torch.manual_seed(shared)
    return torch.Generator().manual_seed(own)


def real_array(result: object) -> NDArray[np.float32]:
    if isinstance(result, torch.Tensor) and not result.is_complex():
        result = result.detach().float().cpu().numpy()
    if not isinstance(result, np.ndarray) or result.dtype.kind not in "fiu":
        raise TypeError(f"denoise must return a real tensor or array, not {type(result).__name__}")
    return np.array(result, np.float32, order="C")


def checked_image(result: object, shape: tuple[int, int]) -> NDArray[np.float32]:
    """What `denoise` returned, as a float32 array. Raises if it is no finite image of the shape."""
    image = real_array(result)
    if image.shape != shape:
        raise ValueError(f"denoise returned shape {image.shape}, not {shape}")
    if not np.isfinite(image).all():
        raise ValueError("denoise returned NaN or infinite values")
    return image


def pickled(value: object) -> bytes:
    """With cloudpickle, since a fit often returns a closure or a class of its own."""
    buffer = io.BytesIO()
    torch.save(value, buffer, pickle_module=cloudpickle)
    return buffer.getvalue()


def unpickled(data: bytes, device: torch.device | str) -> Any:
    return torch.load(io.BytesIO(data), device, weights_only=False)
