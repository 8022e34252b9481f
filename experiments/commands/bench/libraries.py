"""The alternatives that call the field's libraries directly, with none of our checks."""

import math
from pathlib import Path

import nibabel
import numpy as np
from skimage import metrics

from frequencyct import Geometry
from frequencyct.experiments.commands.bench.inputs import DOSE, PHOTONS
from frequencyct.io.dicom_file import pydicom
from frequencyct.io.series import Pixels
from frequencyct.simulate.lung import PIXEL_MM
from frequencyct.tomography import Optics, odl_projector
from frequencyct.units import MU_WATER


def read_dicom(folder: Path) -> Pixels:
    """A series in HU, by pydicom alone."""
    files = sorted(map(pydicom.dcmread, folder.iterdir()), key=lambda f: f.ImagePositionPatient[2])
    slices = [file.pixel_array * file.RescaleSlope + file.RescaleIntercept for file in files]
    return np.stack(slices, dtype=np.float32)


def copy_dicom(folder: Path, target: Path) -> None:
    """Decode and write every file, which is the least that ``denoise`` must do."""
    target.mkdir(exist_ok=True)
    for file in folder.iterdir():
        data = pydicom.dcmread(file)
        data.set_pixel_data(data.pixel_array, "MONOCHROME2", 16)
        data.save_as(target / file.name)


def read_nifti(path: Path) -> Pixels:
    """A volume in HU, by nibabel alone."""
    return np.asarray(nibabel.load(path).get_fdata(dtype=np.float32))  # type: ignore[attr-defined]


def simulate(hu: Pixels, geometry: Geometry) -> Pixels:
    """A low-dose sinogram, by ODL and NumPy."""
    rng, air = np.random.default_rng(0), DOSE * PHOTONS
    clean = odl_projector.project(MU_WATER * (1 + hu / 1000).clip(0), geometry)
    counts = rng.poisson(air * np.exp(-clean)) + rng.normal(0, math.sqrt(10), clean.shape)
    return np.asarray(np.log(air / counts.clip(1)), np.float32)


def score(image: Pixels, reference: Pixels) -> tuple[float, float]:
    """PSNR in dB and SSIM, by scikit-image."""
    truth, tested = (hu.clip(-1000, 1000).astype(np.float64) + 1000 for hu in (reference, image))
    return (
        metrics.peak_signal_noise_ratio(truth, tested, data_range=2000),
        metrics.structural_similarity(truth, tested, data_range=2000, gaussian_weights=True),
    )


def lowpass_cell(hu: Pixels, geometry: Geometry) -> tuple[float, float]:
    """What a sweep does for one slice, without its store and report."""
    noisy = simulate(hu, geometry)
    radius = np.hypot(np.fft.fftfreq(len(noisy))[:, None], np.fft.rfftfreq(geometry.bins))
    smooth = np.fft.irfft2(np.fft.rfft2(noisy) * (radius <= 0.25), noisy.shape)
    return score((odl_projector.fbp(smooth.astype(np.float32), geometry) / MU_WATER - 1) * 1000, hu)


def retrieve(intensities: Pixels) -> None:
    """Phase retrieval by algotom, with its window made once and less padding than ours."""
    from algotom.prep.filtering import fresnel_filter, make_fresnel_window

    ratio = (2 * math.pi * Optics().length_mm / PIXEL_MM) ** 2
    window = make_fresnel_window(*intensities.shape[1:], ratio, 2)
    for projection in intensities:
        np.log(fresnel_filter(projection, ratio, 2, window, len(projection) // 2, apply_log=False))
