from dataclasses import replace

import numpy as np
import pytest
import torch

from frequencyct import Geometry, InputError, Scan, create, read_series, score, tomography
from frequencyct.simulate import simulate_lung, simulate_scan
from frequencyct.simulate.poisson_gaussian import PoissonGaussian
from frequencyct.tomography import Optics

SMALL = {"views": 32, "bins": 24}
GEOMETRY = Geometry.covering((16, 16), 1.0, beam="parallel", **SMALL)
HU, RAYS, INTENSITIES = (
    np.zeros((16, 16)),
    np.pad(np.ones((32, 20)), [(0, 0), (2, 2)]),
    np.ones((32, 3, 24)),
)
SCAN = Scan.from_sinogram(RAYS, GEOMETRY)


def changed(**fields):
    return replace(GEOMETRY, **fields)


def covering(shape=(16, 16), pixel_mm=1.0, **fields):
    return Geometry.covering(shape, pixel_mm, **fields)


def phase(intensities=INTENSITIES, optics=None, row=1):
    return Scan.from_intensities(intensities, GEOMETRY, optics or Optics(), row)


def simulated(hu=HU, **settings):
    return simulate_scan(hu, 1.0, projector="native", **SMALL, **settings)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: changed(shape=(16.5, 16)), "two sides"),
        (lambda: changed(shape="64"), "shape must hold real numbers"),
        (lambda: changed(pixel_mm=True), "pixel_mm must hold real numbers"),
        (lambda: changed(angles=np.arange(360)), "look like degrees"),
        (lambda: changed(angles=np.linspace(0, 180, 46)), "look like degrees"),
        (lambda: changed(angles=np.linspace(0.02, 179.7, 900)), "look like degrees"),
        (lambda: changed(angles="123"), "each view's angle"),
        (lambda: changed(angles={0.0, 1.0}), "each view's angle"),
        (lambda: changed(angles=90), "each view's angle"),
        (lambda: changed(bins=24.5), "bins must be a whole number"),
        (lambda: changed(bin_mm="1"), "bin_mm must be a number"),
        (lambda: changed(offset_mm=np.nan), "offset_mm must be finite"),
        (lambda: changed(source_mm="500", detector_mm=900), "source_mm must be a number"),
        (lambda: changed(partial="no"), "partial must be True or False"),
        (lambda: changed(interior="false"), "interior must be True or False"),
        (lambda: changed(padding=-3), "padding must be 0 or more"),
        (lambda: changed(padding=True), "padding must be a number"),
        (lambda: covering(views=90.5), "views must be a whole number"),
        (lambda: covering(16), "two sides"),
        (lambda: covering(arc_degrees="full"), "arc_degrees must be a number"),
        (lambda: GEOMETRY.binned(1.5), "factor must be a whole number"),
        (lambda: GEOMETRY.subset([0.5]), "a slice, indices or a mask"),
        (lambda: Optics(energy_kev=True), "energy_kev must be a number"),
        (lambda: Optics(distance_mm="5000"), "distance_mm must be a number"),
        (lambda: Scan(SCAN.sinogram, GEOMETRY, "simulatd"), "Did you mean simulated"),
        (lambda: Scan.from_sinogram(RAYS + 1j, GEOMETRY), "complex128"),
        (lambda: Scan.from_sinogram(SCAN.sinogram + 1j, GEOMETRY), "complex64"),
        (lambda: Scan.from_sinogram(np.ma.masked_equal(RAYS, 0), GEOMETRY), "masked values"),
        (lambda: Scan.from_sinogram("scan.npy", GEOMETRY), "real numbers, got str"),
        (lambda: Scan.from_sinogram(RAYS, "fan"), "instance of Geometry"),
        (lambda: Scan.from_sinogram(RAYS, GEOMETRY, mu_water=True), "mu_water must be a number"),
        (lambda: Scan.from_sinogram(RAYS, GEOMETRY, mu_water=np.inf), "mu_water must be above"),
        (lambda: Scan.from_image(HU > 0, 1.0), "got bool values"),
        (lambda: phase(row=0.5), "row must be a whole number"),
        (lambda: phase(row=True), "row must be a number"),
        (lambda: phase(optics=Optics), "got the class Optics"),
        (lambda: phase(4000 * INTENSITIES), "look like counts"),
        (lambda: SCAN.sparse(-1), "step must be 1 or more"),
        (lambda: SCAN.sparse(0), "step must be 1 or more"),
        (lambda: SCAN.sparse(1.5), "step must be a whole number"),
        (lambda: SCAN.reconstruct(RAYS, "hann"), "instance of Geometry"),
        (lambda: SCAN.reconstruct(RAYS, window="han"), "unknown window"),
        (lambda: SCAN.reconstruct(RAYS, window=["hann"]), "unknown window"),
        (lambda: SCAN.reconstruct(RAYS, cutoff=True), "cutoff must be a number"),
        (lambda: SCAN.noise.spectrum_through("Hann"), "unknown window"),
        (lambda: tomography.project(HU + 1j, GEOMETRY), "complex"),
        (lambda: tomography.adjoint(GEOMETRY, RAYS), "instance of Geometry"),
        (lambda: create("zsn2n", steps=True), "steps=True: Input should be a number"),
        (lambda: create("zsn2n", "smok"), "Did you mean smoke"),
        (lambda: score(HU + 1j, HU), "complex128"),
        (lambda: score(np.ma.masked_equal(HU, 0), HU), "masked values"),
        (lambda: score(HU, HU, ["paper"]), "unknown protocol"),
        (lambda: simulated(HU + 1j), "complex128"),
        (lambda: simulated(dose=True), "dose=True"),
        (lambda: simulated(noise_model=PoissonGaussian), "got the class PoissonGaussian"),
        (lambda: simulate_lung(size=32, with_clean="no"), "with_clean must be True or False"),
        (lambda: simulate_lung(size=32, photons="many"), "photons must be a number"),
        (lambda: read_series(__file__, hu_offset=True), "hu_offset must be a number"),
    ],
)
def test_a_wrong_kind_of_value_is_refused(call, message):
    with pytest.raises(InputError, match=message):
        call()


@pytest.mark.parametrize("held", [np.int64, np.float32, np.array, torch.tensor])
def test_numpy_and_torch_scalars_count_as_their_numbers(held):
    assert changed(shape=np.array([16, 16]), bins=held(24), padding=held(0)) == GEOMETRY
    assert covering(pixel_mm=held(1), views=held(32)) == covering(views=32)
    assert GEOMETRY.binned(held(2)) == GEOMETRY.binned(2)
    assert torch.equal(SCAN.sparse(held(2)).image, SCAN.sparse(2).image)
    assert phase(row=held(2)).stack.own == 2
    assert Scan.from_sinogram(RAYS, GEOMETRY, mu_water=held(1)).mu_water == 1


def test_other_real_arrays_and_numpy_options_are_taken():
    for rays in RAYS.tolist(), RAYS.astype(object), RAYS.astype("u2"), np.ma.array(RAYS):
        assert torch.equal(Scan.from_sinogram(rays, GEOMETRY).sinogram, SCAN.sinogram)
    assert changed(partial=np.True_).partial
    assert create("zsn2n", steps=np.int64(5), rate=np.float32(0.5)).steps == 5
    assert torch.equal(simulated(seed=np.int64(1)).sinogram, simulated(seed=1).sinogram)


@pytest.mark.parametrize("step", [np.pi * (3 - 5**0.5), np.pi * (5**0.5 - 1) / 2, np.pi / 30])
def test_golden_angles_and_many_turns_are_not_taken_for_degrees(step):
    for views in range(8, 300) if step > 1 else range(30, 4000, 30):
        assert changed(angles=np.arange(views) * step).views == views
