"""The noise, projections and scores of the released version, which must not move by accident."""

import numpy as np
import pytest
import torch

from frequencyct import Scan, create, score
from frequencyct.calls import seed_everything
from frequencyct.simulate import Simulation, slice_key
from frequencyct.tomography import WINDOWS
from frequencyct.tomography.counts import CountModel

GOLDEN = {
    "key": 1083.0,
    "projection": -1.94527,
    "counts": -1.3023,
    "ramp": 1020.17,
    "shepp-logan": 1031.46,
    "cosine": 1052.56,
    "hamming": 1062.29,
    "hann": 1065.95,
    "sharp": 973.788,
    "psnr": 15.212,
    "ssim": 0.256342,
    "rmse": 347.078,
    "photons": 20172.3,
    "sigma": 48.8058,
    "image sigma": 67.8447,
    "lowpass": 1079.18,
    "zsn2n": 1028.93,
    "frequencyct": 1828.28,
    "neighbor2neighbor": 1074.67,
}
# Between them these use all of frequencyct.training. A method's own defaults are in its code key.
METHODS = {
    "lowpass": {"radius": 0.5},
    "zsn2n": {"steps": 10, "rate": 1e-2, "gain": 30, "domain": "sinogram"},
    "frequencyct": {"steps": 10, "rate": 2e-3, "focus": 0.8, "crop": 22},
    "neighbor2neighbor": {"scan_steps": 10, "rate": 1e-2, "boost": 1, "domain": "sinogram"},
}
LUNG = [1.01208, 0.97899, -0.97835, -0.57858]
ODL_RAYS = [3.040698, 3.721448, 4.43118]


def figures(body):
    def signature(array):
        weights = np.random.RandomState(0).normal(size=array.shape)
        return float(np.mean(np.asarray(array, float) * weights) * np.sqrt(weights.size))

    simulation = Simulation(views=120, bins=140, projector="native")
    key = simulation.scan_key(slice_key(body, 3.0), 0.1, 0)
    clean = simulation.clean_sinogram(body, 3.0)
    # A Poisson sampler falls out of step at the least change, so give it the same means everywhere.
    means = np.tile(4.5 * np.sin(np.linspace(0, np.pi, 140)) ** 2, (120, 1)).round(3)
    noisy = CountModel(2e4).measure(means, int(key, 16))
    scan = Scan(torch.tensor(noisy), simulation.geometry(body.shape, 3.0), "simulated")
    found = {"key": int(key[:3], 16), "projection": signature(clean), "counts": signature(noisy)}
    found |= {name: signature(scan.reconstruct(scan.sinogram, window=name)) for name in WINDOWS}
    found |= score(scan.image, body)._asdict()
    found |= {"photons": scan.noise.model.photons, "sigma": scan.noise.sigma}
    found["image sigma"] = Scan.from_image(scan.image, 3.0).noise.sigma
    for name, fields in METHODS.items():
        found[name] = signature(create(name, **fields).denoise(scan, seed_everything(key)))
    return found


def test_the_numbers_stay_as_released(body):
    assert figures(body) == pytest.approx(GOLDEN, rel=5e-4)


def test_the_simulators_projection_stay_as_released(body):
    pytest.importorskip("astra")
    clean = Simulation(views=12, bins=140).clean_sinogram(body, 3.0)
    assert clean[1, 40:100:20] == pytest.approx(ODL_RAYS, rel=2e-5)


def test_the_lung_stay_as_released(lungs):
    clean = lungs[0].clean
    found = [*clean.given[5, 20, 10:50:20].tolist(), *(clean.image[20:50:20, 30] / 1000).tolist()]
    assert found == pytest.approx(LUNG, abs=3e-4)
