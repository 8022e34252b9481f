"""Slice to attenuation to counts to `Scan`."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from typing import Any, Literal

import numpy as np
import torch
from numpy.typing import ArrayLike, NDArray

from frequencyct import keys
from frequencyct.errors import require
from frequencyct.scan import Device, Scan
from frequencyct.tomography import Geometry, odl_projector, project
from frequencyct.tomography.counts import CountModel
from frequencyct.tomography.geometry import Beam, PixelSize
from frequencyct.units import hu_to_mu

Array = NDArray[np.float32]

_SOURCE = 2000 / 512  # The preset's distance to the source and to the detector, in image sides.


@dataclass(frozen=True)
class Simulation:
    """The scanner that is simulated.

    Attributes:
        photons: The mean count of a ray through air, at full dose.
        electronic_variance: The readout noise's variance, in counts squared.
        beam: ``fan``, onto a flat detector, or ``parallel``.
        views: Evenly spaced over ``arc_degrees``.
        bins: Their width is such that the detector just covers the image's diagonal.
        arc_degrees: 360, or in parallel beam 180.
        source_mm: From the source to the rotation centre.
        detector_mm: From the source to the detector.
        projector: ``odl`` is another discretisation than the methods'. ``native`` is theirs.
        preset: ``neighbor2inverse`` is that paper's clinical fan beam. Its distances count in the
            image's pixels, and its detector spans the image's side. `with_preset` gives its views
            and bins.
    """

    photons: float = 1e6
    electronic_variance: float = 10.0
    beam: Beam = "fan"
    views: int = 1440
    bins: int = 720
    arc_degrees: float = 360.0
    source_mm: float = 595.0
    detector_mm: float = 1085.6
    projector: Literal["odl", "native"] = "odl"
    preset: Literal["neighbor2inverse"] | None = None

    def __post_init__(self) -> None:
        require(self.photons > 0, f"photons must be above 0, such as 1e6; got {self.photons:g}")
        require(self.projector in ("odl", "native"), "projector must be odl or native")
        require(
            self.arc_degrees == 360 or (self.arc_degrees == 180 and self.beam == "parallel"),
            f"arc_degrees must be 360, or 180 with beam=parallel; got {self.arc_degrees:g}",
        )
        usual = Simulation.beam, Simulation.source_mm, Simulation.detector_mm
        require(
            not self.preset or (self.beam, self.source_mm, self.detector_mm) == usual,
            f"preset={self.preset} sets the beam and its distances. Drop those, or give "
            "preset=null.",
        )

    def geometry(self, shape: tuple[int, int], pixel_mm: PixelSize) -> Geometry:
        if not self.preset:
            return Geometry.covering(shape, pixel_mm, **self._scanner())
        side = float(np.multiply(shape, pixel_mm).max())
        source = side * _SOURCE
        own: dict[str, Any] = {"source_mm": source, "detector_mm": 2 * source}
        covering = Geometry.covering(shape, pixel_mm, **self._scanner() | own)
        return replace(covering, bin_mm=2 * side / self.bins)

    def count_model(self, dose: float) -> CountModel:
        require(
            0 < dose <= 1,
            f"dose is a fraction of the full dose, above 0 and at most 1, so 25% is dose=0.25; "
            f"got {dose:g}",
        )
        return CountModel(dose * self.photons, self.electronic_variance)

    def clean_sinogram(self, hu: Array, pixel_mm: PixelSize) -> Array:
        """The slice's noiseless line integrals."""
        geometry = self.geometry((hu.shape[0], hu.shape[1]), pixel_mm)
        mu = hu_to_mu(torch.tensor(hu)).clamp(min=0)
        if self.projector == "native":
            return project(mu, geometry).numpy()
        return odl_projector.project(mu.numpy(), geometry, torch.get_num_threads())

    def sinogram_key(self, slice_key: str) -> str:
        """Names a clean sinogram, which every dose and seed shares."""
        return keys.digest(
            slice_key, self._scanner() | self._preset(), self.projector, keys.NUMERICS
        )

    def scan_key(self, slice_key: str, dose: float, seed: int) -> str:
        """Names a scan. Its noise comes from this alone, so every method meets the same."""
        settings = {name: value for name, value in asdict(self).items() if name != "preset"}
        return keys.digest(slice_key, settings | self._preset(), dose, seed)

    def noisy_scan(
        self, clean: Array, geometry: Geometry, dose: float, scan_key: str, device: Device = None
    ) -> Scan:
        sinogram = self.count_model(dose).measure(clean, int(scan_key, 16))
        return Scan(torch.from_numpy(sinogram).to(device), geometry, "simulated")

    def _scanner(self) -> dict[str, Any]:
        others = ("photons", "electronic_variance", "projector", "preset")
        return {name: value for name, value in asdict(self).items() if name not in others}

    def _preset(self) -> dict[str, Any]:
        return {"preset": self.preset} if self.preset else {}


def with_preset(settings: Mapping[str, Any]) -> dict[str, Any]:
    """The fields of a `Simulation`, with the views and bins of any preset unless they are given."""
    return ({"views": 2048, "bins": 1024} if settings.get("preset") else {}) | dict(settings)


def slice_key(hu: Array, pixel_mm: PixelSize) -> str:
    """Names a slice by its pixels and their size."""
    return keys.digest(hu, np.broadcast_to(pixel_mm, 2))


def simulate_scan(
    hu: ArrayLike,
    pixel_mm: PixelSize,
    dose: float = 0.1,
    seed: int = 0,
    *,
    device: Device = None,
    **settings: Any,
) -> Scan:
    """A low-dose scan of a slice in HU: the very one that a sweep with these settings makes.

    ``settings`` are the fields of `Simulation`, such as ``photons=5e5`` or ``beam="parallel"``.
    """
    image = np.asarray(hu.detach().cpu() if isinstance(hu, torch.Tensor) else hu, np.float32)
    require(image.ndim == 2, f"expected one 2-D slice, got shape {image.shape}")
    require(np.isfinite(image).all(), "the slice holds NaN or infinite values")
    image = np.ascontiguousarray(image)
    simulation = Simulation(**with_preset(settings))
    simulation.count_model(dose)
    geometry = simulation.geometry((image.shape[0], image.shape[1]), pixel_mm)
    key = simulation.scan_key(slice_key(image, pixel_mm), dose, seed)
    clean = simulation.clean_sinogram(image, pixel_mm)
    return simulation.noisy_scan(clean, geometry, dose, key, device=device)
