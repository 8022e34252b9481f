"""What is timed on: the demo's slice, on which nothing was tuned, at several sizes."""

from functools import cache
from pathlib import Path
from typing import NamedTuple

import nibabel
import numpy as np
from skimage.transform import resize

from frequencyct import Geometry
from frequencyct.experiments.datasets.generated import Demo
from frequencyct.io.dicom_file import pydicom, uid
from frequencyct.io.series import Pixels, Series

DOSE, PHOTONS = 0.1, 5e5

_APART_MM = 3.0


class Case(NamedTuple):
    """The image's side, and a fan beam's sinogram."""

    size: int
    views: int
    bins: int

    def __str__(self) -> str:
        return f"{self.size}x{self.size}, {self.views} views of {self.bins} bins"

    @property
    def hu(self) -> Pixels:
        """The demo's slice at this size, in HU."""
        return np.asarray(resize(_demo().hu[0], (self.size, self.size)), np.float32)

    @property
    def pixel_mm(self) -> float:
        """The pixel size that keeps the demo's field of view."""
        return _demo().pixel_mm[0] * _demo().shape[0] / self.size

    @property
    def geometry(self) -> Geometry:
        """The fan beam that covers the image."""
        return Geometry.covering((self.size,) * 2, self.pixel_mm, views=self.views, bins=self.bins)

    @property
    def overrides(self) -> list[str]:
        """Those that make a sweep simulate this scan."""
        scanner = {"views": self.views, "bins": self.bins, "photons": PHOTONS}
        return [f"dose={DOSE}", *(f"simulation.{name}={value}" for name, value in scanner.items())]

    def write_dicom(self, folder: Path, slices: int) -> None:
        """Write a series of so many copies of the slice."""
        folder.mkdir(parents=True)
        data = pydicom.dcmread(_demo().files[0], stop_before_pixels=True)
        data.file_meta.TransferSyntaxUID = uid.ExplicitVRLittleEndian
        data.PixelSpacing, data.RescaleIntercept = [round(self.pixel_mm, 5)] * 2, 0
        for index, hu in enumerate(self._volume(slices)):
            data.set_pixel_data(hu, "MONOCHROME2", 16)
            data.ImagePositionPatient = [0, 0, _APART_MM * index]
            data.save_as(folder / f"{index}.dcm", enforce_file_format=True)

    def write_nifti(self, path: Path, slices: int, seed: int = 0) -> None:
        """Write a volume of so many copies of the slice."""
        path.parent.mkdir(parents=True, exist_ok=True)
        affine = np.diag([-self.pixel_mm, -self.pixel_mm, _APART_MM, 1])
        nibabel.save(nibabel.Nifti1Image(self._volume(slices, seed).T, affine), path)  # type: ignore[no-untyped-call]

    def _volume(self, slices: int, seed: int = 0) -> np.ndarray:
        """Each slice has a grain of its own, so that no two share a key."""
        grain = np.random.default_rng(seed).integers(4, size=(slices, *self.hu.shape), dtype="i2")
        return self.hu.astype(np.int16) + grain


CASES = Case(256, 361, 365), Case(512, 1440, 720), Case(1024, 719, 1024)
"""The usual scan, between a smaller and a larger one whose odd views have little symmetry."""


@cache
def _demo() -> Series:
    return Demo().series
