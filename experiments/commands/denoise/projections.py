"""The work of ``denoise`` on measured projections."""

from functools import partial
from pathlib import Path

import numpy as np

from frequencyct.experiments import console
from frequencyct.experiments.commands.denoise.images import require_array_target
from frequencyct.experiments.commands.denoise.workload import GetResult, Output, Volume, Workload
from frequencyct.io import arrays
from frequencyct.io.projections import Projections
from frequencyct.scan import Device, Scan
from frequencyct.units import AIR_HU


def of_projections(
    given: Projections, target: Path, saved: Path | None, device: Device
) -> Workload:
    """The workload for measured projections, in which each energy is a volume.

    ``target`` gets the images, and ``saved`` the denoised line integrals.
    """
    for path in filter(None, (target, saved)):
        require_array_target(path)
    geometry, rows = given.geometry, given.rows if saved else given.reconstructed
    console.err.print(given.summary)
    cone = given.scanner.beam == "cone"

    def scan(energy: int, index: int) -> Scan:
        return given.scan(energy, rows[index], device)

    def stacked(get: GetResult, kind: str, wanted: range) -> np.ndarray:
        return np.array(
            [[get(e, rows.index(row), kind) for row in wanted] for e in range(given.energies)]
        )

    def write_images(path: Path, get: GetResult) -> None:
        images = stacked(get, "image", given.reconstructed)
        images[..., ~geometry.field_of_view()] = AIR_HU if given.scanner.mu_water else 0
        lead = [given.energies] * ("energies" in given.axes)
        lead += [len(given.reconstructed)] * ("rows" in given.axes and not cone)
        arrays.write_array(path, images.reshape(*lead, *geometry.shape))

    def write_sinograms(path: Path, get: GetResult) -> None:
        arrays.write_array(path, given.as_stored(stacked(get, "sinogram", rows)))

    positions = [row * given.row_step_mm for row in rows]
    volumes = [Volume(positions, partial(scan, energy)) for energy in range(given.energies)]
    outputs = [Output(target, write_images), *([Output(saved, write_sinograms)] if saved else [])]
    return Workload(given.files, volumes, outputs, sinograms=bool(saved))
