"""Soft-tissue means, and the contrast that small lesions keep, on the slices of a finished sweep.

python docs/contrast.py OUT --draws 2 fbp bm3d adaptct
"""

import argparse

import numpy as np
import pandas as pd
import torch
from scipy import ndimage

from frequencyct import create
from frequencyct.experiments import load
from frequencyct.simulate import lesions, simulate_scan

DIAMETER_MM, CONTRAST_HU, DOSE = 6.0, 25.0, 0.1

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("out")
parser.add_argument("methods", nargs="+")
parser.add_argument("--draws", type=int, default=2)
arguments = parser.parse_args()
results = load(arguments.out, protocol="paper")
rows = results.rows.query("status == 'ok' and variant == '' and method in @arguments.methods")

shifts = []
for row in rows.itertuples():
    reference = results.reference(row)
    soft = ndimage.binary_erosion(abs(ndimage.gaussian_filter(reference, 1.5)) < 150, iterations=3)
    shifts.append(abs((results.image(row) - reference)[soft].mean()))
print("The largest shift of a slice's soft-tissue mean, in HU")
print(rows.assign(shift=shifts).pivot_table("shift", "dose", "method", "max").round(2), flush=True)

kept = []
for row in rows.drop_duplicates(["dataset", "patient", "series", "slice"]).itertuples():
    reference, pixel_mm = results.reference(row), results.scan(row).geometry.pixel_mm
    for seed in range(arguments.draws):
        sites = lesions.sites(reference, pixel_mm, DIAMETER_MM, seed)
        added = CONTRAST_HU * lesions.discs(reference.shape, pixel_mm, sites, DIAMETER_MM)
        inside = added == CONTRAST_HU
        around = (lesions.discs(reference.shape, pixel_mm, sites, 2 * DIAMETER_MM) > 0) & (
            added == 0
        )
        scan = simulate_scan(reference + added, pixel_mm, DOSE, seed, photons=row.photons)
        for name in arguments.methods if len(sites) else ():
            image = create(name).denoise(scan, torch.Generator().manual_seed(seed))
            change = np.asarray(image) - reference
            contrast = change[inside].mean() - change[around].mean()
            kept.append((row.patient, name, len(sites), 100 * contrast / CONTRAST_HU))
table = pd.DataFrame(kept, columns=["patient", "method", "lesions", "kept"])
print(
    f"\nPer cent of the contrast kept, over {table.lesions.sum() // len(arguments.methods)} lesions"
)
print(table.pivot_table("kept", "patient", "method", margins=True).round(1))
