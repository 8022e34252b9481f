"""Measured projections as a dataset. Each scan is a patient, and each detector row a slice."""

from collections import Counter
from collections.abc import Sequence
from functools import cache, cached_property, partial
from pathlib import Path

import numpy as np

from frequencyct import keys
from frequencyct.errors import require
from frequencyct.experiments import console
from frequencyct.experiments.config import scan_files
from frequencyct.experiments.datasets.series_sources import Folder
from frequencyct.experiments.store.acquisitions import Acquisition
from frequencyct.experiments.store.acquisitions.projections import MeasuredProjections, Sinograms
from frequencyct.experiments.store.plan import Dose
from frequencyct.io import Catalog, Series, arrays, hdf5
from frequencyct.io.folder import walk
from frequencyct.io.projection_formats import NoProjections, known_format
from frequencyct.io.projection_formats.plain import FEWEST_VIEWS
from frequencyct.io.projections import Projections
from frequencyct.io.scanner import Scanner
from frequencyct.io.series import Pixels, pseudonym

_SHARED = "geometry.yaml"


def holds_projections(root: Path) -> bool:
    """Whether ``root`` is or directly holds projections: a known format, or a geometry file."""
    entries = list(root.glob("[!.]*")) if root.is_dir() else [root]
    return (root / _SHARED).is_file() or any(
        (entry.suffix.lower() in arrays.SUFFIXES and _geometry_beside(entry)) or known_format(entry)
        for entry in entries
    )


class ProjectionFolder(Folder):
    """The scans under ``root``. ``geometry`` serves those with no geometry file beside them."""

    def __init__(self, root: Path, geometry: Path | None) -> None:
        super().__init__(root, None)
        self._geometry = geometry
        require(root.exists(), f"--data {root} does not exist")
        require(not self.splits, f"projections have no splits: give --data {root / 'test'}")

    def acquisition(self, name: str, dose: Dose, lesions: bool) -> type[Acquisition]:
        of_images = super().acquisition(name, dose, lesions)
        if of_images.paired:  # The planner then reports that there are no real pairs.
            return of_images
        require(
            not of_images.has_reference,
            f"{name} holds measured projections, which have no reference. Give experiment=real.",
        )
        return MeasuredProjections

    @cached_property
    def _whole(self) -> Catalog:
        distinct: dict[str, Projections] = {}
        left_out = Counter[str]()
        for path, scanner in self._scans().items():
            try:
                scan = Projections(path, scanner)
            except NoProjections:
                left_out["no projections"] += 1
                continue
            if distinct.setdefault(scan.content_key, scan) is not scan:
                left_out["a copy of another scan"] += 1
        shown = [scan for scan in distinct.values() if scan.rows_with_object]
        left_out += Counter({"a scan with no object": len(distinct) - len(shown)})
        catalog = Catalog([series for scan in shown for series in self._series(scan)], left_out)
        require(
            shown,
            f"{self.root} holds no projections of an object "
            f"({catalog.left_out_summary() or ', '.join(arrays.SUFFIXES)})",
        )
        return catalog

    def _scans(self) -> dict[Path, Scanner]:
        """Each scan's file or TIFF folder, without the files that only serve another one."""
        files = list(walk(self.root, set()))
        files = [file for file in files if file.suffix.lower() in arrays.SUFFIXES]
        read, common = cache(scan_files.scanner), _geometry_beside(self.root / _SHARED)
        scanners = {
            file: read(_geometry_beside(file) or common or self._geometry) for file in files
        }
        distinct = {id(scanner): scanner for scanner in scanners.values()}.values()
        served = {path.resolve() for scanner in distinct for path in scanner.files}
        served |= {path.resolve() for file in files for path in _linked_frames(file)}
        files = [file for file in files if served.isdisjoint(_with_parents(file.resolve()))]
        pages = [file for file in files if file.suffix.lower() in arrays.TIFF]
        counts = Counter(page.parent for page in pages)
        views = {page for page in pages if counts[page.parent] >= FEWEST_VIEWS}
        return {file.parent if file in views else file: scanners[file] for file in files}

    def _series(self, scan: Projections) -> list[Series]:
        is_root = scan.path == self.root
        place = Path(self.root.resolve().name) if is_root else scan.path.relative_to(self.root)
        name, label = place.with_suffix("").as_posix(), pseudonym(scan.content_key)
        rows, geometry = scan.reconstructed, scan.geometry
        console.err.print(console.one_line(f"{label}: {scan.summary}"))

        def decode(energy: int, indices: Sequence[int]) -> Pixels:
            return np.stack([scan.given(energy, rows[index]) for index in indices])

        suffixes = [f" energy {k}" * (scan.energies > 1) for k in range(scan.energies)]
        return [
            Sinograms(
                label + suffix,
                keys.digest(scan.content_key, energy),
                geometry.shape,
                geometry.pixel_mm,
                tuple(row * scan.row_step_mm for row in rows),
                (scan.path,) * len(rows),
                partial(decode, energy),
                patient_id=name + suffix,
                projections=scan,
            )
            for energy, suffix in enumerate(suffixes)
        ]


def _geometry_beside(file: Path) -> Path | None:
    places = file.with_suffix(".yaml"), file.parent / _SHARED
    return next(filter(Path.is_file, places), None)


def _with_parents(path: Path) -> list[Path]:
    return [path, *path.parents]


def _linked_frames(file: Path) -> list[Path]:
    """The files that an HDF5 file links to, unless they are whole scans themselves."""
    if file.suffix.lower() not in hdf5.SUFFIXES:
        return []
    linked = {path.resolve() for paths in hdf5.Contents(file).files.values() for path in paths}
    return [path for path in linked - {file.resolve()} if not known_format(path)]
