"""Quarter-dose DICOM images and their noiseless twins: python docs/kernels.py SLICES OUT"""

import sys
from pathlib import Path

import torch

from frequencyct import read_series
from frequencyct.io.dicom_file import read_header
from frequencyct.io.dicom_writer import write_derived
from frequencyct.simulate import Simulation, simulate_scan

for series in (one for one in read_series(sys.argv[1]) if one.instances):  # Only DICOM.
    middle = len(series) // 2
    hu, frames = series.hu[middle], read_header(series.files[middle])
    scan = simulate_scan(hu, series.pixel_mm, 0.25, photons=5e5)
    clean = torch.from_numpy(Simulation().clean_sinogram(hu, series.pixel_mm))
    for kernel, window in (("smooth", "hann"), ("sharp", "ramp")):
        for folder, sinogram in ((kernel, clean), (f"{kernel}-low", scan.sinogram)):
            image = scan.reconstruct(sinogram, window=window).clamp(min=-1024).numpy()
            path = Path(sys.argv[2], folder, f"{series.patient}.dcm")
            path.parent.mkdir(parents=True, exist_ok=True)
            write_derived(path, frames, [image], "Simulated", folder + series.uid)
