"""``frequencyct export``: a sweep's scans, without references, for a method elsewhere."""

import io
from pathlib import Path
from typing import Any

import numpy as np
from scipy.io import savemat

from frequencyct import options
from frequencyct.baselines.external import scan_name
from frequencyct.errors import require
from frequencyct.experiments import console
from frequencyct.experiments.report.results import Results
from frequencyct.experiments.report.tables.render import csv_text
from frequencyct.experiments.store.files import write_atomically
from frequencyct.scan import Scan

_COLUMNS = ["dataset", "split", "patient", "series", "slice", "dose", "seed", "geometry"]


def export(results: Results, folder: Path, format: str) -> None:
    """Write each scan to ``folder`` as an npz or mat file, and list them in index.csv.

    A file that is already there is kept, since a user may have added a result to it.
    """
    options.require_known("format", format, ("npz", "mat"))
    marker = folder / "index.csv"
    require(
        not marker.exists() or marker.read_bytes().startswith(b"file,dataset,"),
        f"{marker} is not from an export, and would be overwritten. Choose another --to.",
    )
    if not folder.exists():
        write_atomically(folder / ".gitignore", b"*\n")  # It holds patients' images.
    rows = list({cell.scan: row for row, cell in enumerate(results.plan.cells)}.values())
    names = []
    for row in console.tracked(rows):
        scan = results.scan(row).copy()  # Without any true noise model.
        names.append(f"{scan_name(scan)}.{format}")
        if not (folder / names[-1]).exists():
            buffer = io.BytesIO()
            if format == "mat":
                savemat(buffer, _variables(scan))
            else:
                np.savez(buffer, **_variables(scan))
            write_atomically(folder / names[-1], buffer.getvalue())
    index = results.rows.iloc[rows][_COLUMNS]
    index.insert(0, "file", names)
    write_atomically(marker, csv_text(index).encode(errors="backslashreplace"))
    console.out.print(
        f"{folder} has {console.counted(len(names), 'scan')}, listed in index.csv. Save each "
        "result under its scan's name in a folder, then run the sweep again with method=external "
        "methods.external.folder=FOLDER."
    )


def _variables(scan: Scan) -> dict[str, Any]:
    geometry, before = scan.geometry, {}
    if phase := scan.phase:
        before = {"intensities": phase.intensities.numpy(), "row": phase.own, **vars(phase.optics)}
    return before | {
        "sinogram": scan.sinogram.numpy(),
        "image": scan.image.numpy(),
        "origin": scan.origin,
        "units": "sinogram: post-log line integrals, views x bins; image: "
        + ("HU" if scan.mu_water else "attenuation per mm")
        + ", rows x columns",
        "mu_water_per_mm": scan.mu_water or np.nan,
        "noise_variance": scan.noise.variance.numpy(),
        "noise_sigma_hu": scan.noise.sigma,
        "beam": geometry.beam,
        "angles_rad": np.array(geometry.angles),
        "pixel_mm": np.array(geometry.pixel_mm),
        "bin_mm": geometry.bin_mm,
        "offset_mm": geometry.offset_mm,
        "source_mm": geometry.source_mm or np.inf,
        "detector_mm": geometry.detector_mm or np.inf,
    }
