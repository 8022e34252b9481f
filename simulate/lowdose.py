"""Simulate a low-dose scan: project a slice in HU, and add noise to its sinogram."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from typing import Any, Literal, cast

import numpy as np
import torch
from numpy.typing import ArrayLike, NDArray

from frequencyct import arguments, calls, keys, options
from frequencyct.errors import require
from frequencyct.noise_model import NoiseModel
from frequencyct.registry import NOISE_MODEL, Registry
from frequencyct.scan import Device, Scan
from frequencyct.simulate.poisson_gaussian import PoissonGaussian
from frequencyct.tomography import Geometry, odl_projector, project
from frequencyct.tomography.counts import CountModel
from frequencyct.tomography.geometry import Beam, PixelSize
from frequencyct.units import hu_to_mu

Array = NDArray[np.float32]
SEED_SALT = 1
"""Part of the keys that seed noise and methods. Another value would change every such draw."""
SHARED_WITH_NOISE_MODELS = {"photons", "electronic_variance"}

_SOURCE = 2000 / 512  # The preset's distance to the source and to the detector, in image sides.


@dataclass(frozen=True)
class Simulation:
    """The scanner that is simulated.

    Attributes:
        photons: The mean count of a ray through air, at full dose.
        electronic_variance: The readout noise's variance, in counts squared.
        beam: ``fan``, onto a flat detector, or ``parallel``.
        views: The number of views, evenly spaced over ``arc_degrees``.
        bins: The number of detector bins. Together they just cover the image's diagonal.
        arc_degrees: 360, or in parallel beam 180.
        source_mm: From the source to the isocentre.
        detector_mm: From the source to the detector.
        projector: ``odl`` is another discretisation than the methods'. ``native`` is theirs.
        preset: ``neighbor2inverse`` is that paper's clinical fan beam. Its distances count in the
            image's pixels, and its detector spans the image's side. `with_preset` gives its views
            and bins.
        noise_model: The name of the `NoiseModel` that adds the noise.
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
    noise_model: str = PoissonGaussian.name

    def __post_init__(self) -> None:
        require(self.photons > 0, f"photons must be above 0, such as 1e6; got {self.photons:g}")
        options.require_known("projector", self.projector, ("odl", "native"))
        options.require_known("preset", self.preset or "null", ("neighbor2inverse", "null"))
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
        """The scanner for a slice of that many (rows, columns), with pixels of that size in mm."""
        if not self.preset:
            return Geometry.covering(shape, pixel_mm, **self._scanner())
        side = float(np.multiply(shape, pixel_mm).max())
        source = side * _SOURCE
        distances: dict[str, Any] = {"source_mm": source, "detector_mm": 2 * source}
        covering = Geometry.covering(shape, pixel_mm, **self._scanner() | distances)
        return replace(covering, bin_mm=2 * side / self.bins)

    def count_model(self, dose: float) -> CountModel:
        """The detector's count model at that fraction of the full dose."""
        require(
            0 < dose <= 1,
            f"dose is a fraction of the full dose, above 0 and at most 1, so 25% is dose=0.25; "
            f"got {dose:g}",
        )
        return CountModel(dose * self.photons, self.electronic_variance)

    def clean_sinogram(self, hu: Array, pixel_mm: PixelSize) -> Array:
        """The noiseless line integrals (views, bins) of a slice in HU."""
        geometry = self.geometry((hu.shape[0], hu.shape[1]), pixel_mm)
        mu = hu_to_mu(torch.tensor(hu)).clamp(min=0)
        if self.projector == "native":
            return project(mu, geometry).numpy()
        return odl_projector.project(mu.numpy(), geometry, torch.get_num_threads())

    def sinogram_key(self, slice_key: str) -> str:
        """The key of a slice's noiseless sinogram, which every dose and seed shares."""
        scanner = self._scanner() | self._named("preset")
        return keys.digest(slice_key, scanner, self.projector, SEED_SALT)

    def scan_key(self, slice_key: str, dose: float, seed: int) -> str:
        """The key of a noisy scan. It alone seeds the noise, so every method gets the same scan."""
        named = "preset", "noise_model"
        settings = {name: value for name, value in asdict(self).items() if name not in named}
        return keys.digest(slice_key, settings | self._named(*named), dose, seed)

    def configured(self, model: NoiseModel) -> NoiseModel:
        """That noise model, with this scanner's value in each field that has the same name."""
        shared = options.declared(type(model)).keys() & SHARED_WITH_NOISE_MODELS
        values = {name: getattr(self, name) for name in shared}
        return replace(model, **values) if values else model  # type: ignore[type-var]

    def noisy_scan(
        self,
        clean: Array,
        geometry: Geometry,
        dose: float,
        scan_key: str,
        device: Device = None,
        model: NoiseModel | None = None,
    ) -> Scan:
        """The scan of a noiseless sinogram at that dose, by default with Poisson-Gaussian noise."""
        model = self.configured(model or PoissonGaussian())
        sinogram = calls.sample(model, clean, geometry, dose, scan_key)
        return Scan(torch.from_numpy(sinogram).to(device), geometry, "simulated")

    def _scanner(self) -> dict[str, Any]:
        others = (*SHARED_WITH_NOISE_MODELS, "projector", "preset", "noise_model")
        return {name: value for name, value in asdict(self).items() if name not in others}

    def _named(self, *names: str) -> dict[str, Any]:
        """Those of these fields that are not at their defaults, which add nothing to a key."""
        values = {name: getattr(self, name) for name in names}
        return {name: value for name, value in values.items() if value != getattr(Simulation, name)}


@dataclass(frozen=True)
class DoseAndSeed:
    """Which noise a scan gets. Python calls check their arguments through it."""

    dose: float
    seed: int


def with_preset(settings: Mapping[str, Any]) -> dict[str, Any]:
    """The fields of a `Simulation`, with the views and bins of any preset unless they are given."""
    return ({"views": 2048, "bins": 1024} if settings.get("preset") else {}) | dict(settings)


def slice_key(hu: Array, pixel_mm: PixelSize) -> str:
    """The key of a slice: a hash of its pixels in HU and their size in mm."""
    return keys.digest(hu, np.broadcast_to(pixel_mm, 2))


def simulate_scan(
    hu: ArrayLike,
    pixel_mm: PixelSize,
    dose: float = 0.1,
    seed: int = 0,
    *,
    device: Device = None,
    noise_model: NoiseModel | str | None = None,
    **settings: Any,
) -> Scan:
    """A low-dose scan of a slice in HU: the very one that a sweep with these settings makes.

    ``dose`` is the fraction of the full dose, and ``seed`` picks the noise.
    ``settings`` are the fields of `Simulation`, such as ``photons=5e5`` or ``beam="parallel"``.
    ``noise_model`` is a `NoiseModel`, or the name of a built-in or installed one.
    """
    image = np.asarray(arguments.real_array("the slice", hu), np.float32)
    require(image.ndim == 2, f"expected one 2-D slice, got shape {image.shape}")
    require(np.isfinite(image).all(), "the slice holds NaN or infinite values")
    image = np.ascontiguousarray(image)
    if isinstance(noise_model, str):
        noise_model = Registry().build(NOISE_MODEL, noise_model, {})
    model = PoissonGaussian() if noise_model is None else cast(NoiseModel, noise_model)
    arguments.require_instance("noise_model", model, NoiseModel)
    settings["noise_model"] = model.name
    simulation = options.build(Simulation, with_preset(settings), "")
    draw = options.build(DoseAndSeed, {"dose": dose, "seed": seed}, "")
    simulation.count_model(draw.dose)
    geometry = simulation.geometry((image.shape[0], image.shape[1]), pixel_mm)
    key = simulation.scan_key(slice_key(image, pixel_mm), draw.dose, draw.seed)
    clean = simulation.clean_sinogram(image, pixel_mm)
    return simulation.noisy_scan(clean, geometry, draw.dose, key, device, model)
