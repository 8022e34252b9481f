import os
from pathlib import Path

import numpy as np
import pytest
import torch
from hypothesis import HealthCheck, settings
from pydicom import Dataset, uid
from pydicom.dataset import FileMetaDataset

from frequencyct import Geometry
from frequencyct.simulate import phantoms, simulate_lung, simulate_scan

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    max_examples=30,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("seeded")

REAL_DATA = Path(__file__).resolve().parents[2] / "shared" / "data"


def pytest_configure():
    os.environ["FREQUENCYCT_SECRET"] = "of the tests"  # So that none is made in the user's home.
    if "PYTEST_XDIST_WORKER" in os.environ:  # Each has a core, and so do the processes it starts.
        os.environ.update(OMP_NUM_THREADS="1", MKL_NUM_THREADS="1")
        torch.set_num_threads(1)


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu") and not torch.cuda.is_available():
        pytest.skip("no CUDA device")


@pytest.fixture(scope="session")
def real_data():
    if not REAL_DATA.is_dir():
        pytest.skip("the real CT files are not in ../shared/data")
    return REAL_DATA


@pytest.fixture
def rng():
    return torch.Generator().manual_seed(0)


@pytest.fixture(scope="session")
def body():
    """An asymmetric phantom, 240 mm wide, in 96x96 pixels of 3 mm."""
    return phantoms.render(phantoms.body(120), Geometry.covering((96, 96), 3.0))


@pytest.fixture(scope="session")
def make_scan(body):
    def make(**settings):
        defaults = {"photons": 2e4, "views": 360, "bins": 160, "projector": "native"}
        return simulate_scan(body, 3.0, **defaults | settings)

    return make


@pytest.fixture(scope="session")
def lungs():
    """Phase-contrast scans of three specimens, in 64x64 pixels."""
    return [simulate_lung(specimen, 64, with_clean=True) for specimen in range(3)]


@pytest.fixture(scope="session")
def write_dicom():
    """Write HU as an axial CT slice. A tag given as None is left out."""

    def write(path, hu, z=0.0, **tags):
        data = Dataset()
        data.file_meta = FileMetaDataset()
        data.file_meta.TransferSyntaxUID = uid.ExplicitVRLittleEndian
        patient = tags.get("PatientID", "p1") or ""
        tags = {
            "SOPClassUID": uid.CTImageStorage,
            "Modality": "CT",
            "PatientID": "p1",
            "PatientIdentityRemoved": "YES",
            "StudyInstanceUID": uid.generate_uid(entropy_srcs=["study", patient]),
            "SeriesInstanceUID": uid.generate_uid(entropy_srcs=["series", patient]),
            "ImageType": ["ORIGINAL", "PRIMARY", "AXIAL"],
            "ImageOrientationPatient": [1, 0, 0, 0, 1, 0],
            "ImagePositionPatient": [0, 0, z],
            "PixelSpacing": [3, 3],
            "RescaleSlope": 1,
            "RescaleIntercept": -1024,
        } | tags
        stored = np.round((hu - (tags["RescaleIntercept"] or 0)) / tags["RescaleSlope"])
        kind = np.int16 if stored.min() < 0 else np.uint16
        data.set_pixel_data(stored.astype(kind), "MONOCHROME2", 16)
        for name, value in tags.items():
            if value is not None:
                setattr(data, name, value)
        path.parent.mkdir(parents=True, exist_ok=True)
        data.save_as(path, enforce_file_format=True)
        return path

    return write
