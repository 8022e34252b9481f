from pathlib import Path

import nibabel
import numpy as np
import pytest

from frequencyct.experiments.commands.session import Session
from frequencyct.experiments.config.paths import Paths


@pytest.fixture
def save():
    """Write upright slices as NIfTI."""

    def write(path, slices, pixel_mm=3):
        Path(path).parent.mkdir(parents=True, exist_ok=True)
        affine = np.diag([-pixel_mm, -pixel_mm, 2, 1])
        nibabel.Nifti1Image(np.array(slices, np.float32).T, affine).to_filename(path)

    return write


@pytest.fixture
def scan_of(anatomy):
    """Slices of one patient, which differ as the slices of a scan do."""
    return lambda name, count=4: np.stack([anatomy(name, z, 5) for z in range(count)])


@pytest.fixture
def dataset():
    """The only dataset of a sweep with these overrides, by default of ./ct."""

    def make(*arguments, data=("ct",), **paths):
        session = Session(arguments, Paths([Path(folder) for folder in data], **paths))
        ((found,),) = session.datasets().values()
        return found

    return make
