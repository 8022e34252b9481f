"""A method that ran elsewhere, on the scans that ``frequencyct export`` wrote."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import scipy
import torch
from numpy.typing import NDArray

from frequencyct import Declined, Denoiser, InputError, Scan, keys
from frequencyct.denoiser import Domain, TrainedOn
from frequencyct.errors import require
from frequencyct.metrics.scale import scale_problem

_VARIABLE = "denoised"


def scan_name(scan: Scan) -> str:
    """From the noisy data, so that a result can never be scored against another scan."""
    return f"scan_{keys.digest(scan.given.cpu().numpy())[:12]}"


@dataclass(frozen=True)
class External(Denoiser):
    """Reads each scan's result from a .npy, .npz or .mat file whose name holds the scan's.

    Attributes:
        folder: Holds those files.
        domain: Whether they hold images in HU, or sinograms that are still to be reconstructed.
        trained_on: What the method learnt from, for the tables.
    """

    name = "external"
    needs = ("cpu",)
    timed = False

    folder: Path
    domain: Domain = "image"
    trained_on: TrainedOn = "unstated"  # type: ignore[misc]

    def __post_init__(self) -> None:
        require(self.folder.is_dir(), f"{self.folder} is no folder. Give the one with the results.")

    def denoise(self, scan: Scan, rng: torch.Generator) -> torch.Tensor:
        file, array = self._find(scan_name(scan))
        shapes = {"image": scan.geometry.shape, "sinogram": scan.geometry.sinogram_shape}
        hints = {
            shape: f" Is it the {d}? Set methods.external.domain={d}."
            for d, shape in shapes.items()
        }
        shape = shapes[self.domain]
        hint = (hints | {shape[::-1]: " Transpose it."}).get(array.shape, "")
        require(array.shape == shape, f"{file} has shape {array.shape}, not {shape}.{hint}")
        require(array.dtype.kind in "fiu", f"{file} holds {array.dtype}, not real numbers")
        require(np.isfinite(array).all(), f"{file} holds NaN or infinite values")
        result = torch.from_numpy(np.array(array, np.float32, order="C"))
        image = scan.reconstruct(result.to(scan.device)) if self.domain == "sinogram" else result
        problem = scale_problem(image.cpu().numpy(), scan.image.cpu().numpy())
        require(not problem, f"{file} does not match its scan: {problem}")
        return image

    def _find(self, name: str) -> tuple[str, NDArray[np.generic]]:
        files = [
            file
            for file in sorted(self.folder.glob(f"*{name}*"))
            if file.suffix.lower() in (".npy", ".npz", ".mat") and not file.name.startswith(".")
        ]
        if not files:
            raise Declined(f"the folder has no .npy, .npz or .mat file for {name}")
        results = {file.name: array for file in files if (array := _read(file)) is not None}
        require(results, f"{files[0].name} has several variables, and none is named {_VARIABLE}")
        require(len(results) == 1, f"{' and '.join(results)} are for the same scan. Keep one.")
        return results.popitem()


def _read(file: Path) -> NDArray[np.generic] | None:
    """The variable ``denoised``, or the only one. An exported scan's ``image`` is no result."""
    try:
        with file.open("rb") as stream:
            found = scipy.io.loadmat(stream) if file.suffix.lower() == ".mat" else np.load(stream)
            arrays = {_VARIABLE: found} if isinstance(found, np.ndarray) else dict(found)
    except NotImplementedError:
        raise InputError(f"{file.name} is in MATLAB's format 7.3. Save it with -v7.") from None
    except Exception as error:
        raise InputError(f"{file.name} cannot be read ({error}). Save it again.") from None
    names = [name for name in arrays if not name.startswith("__")]
    name = names[0] if len(names) == 1 else _VARIABLE
    return np.squeeze(arrays[name]) if name in arrays else None
