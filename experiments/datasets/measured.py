"""Measured projections as a dataset. Each file is a patient, and each detector row a slice."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cache, cached_property, partial
from pathlib import Path

import numpy as np

from frequencyct import keys
from frequencyct.errors import require
from frequencyct.experiments import console
from frequencyct.experiments.config import scan_files
from frequencyct.experiments.datasets.holdings import Folder
from frequencyct.io import Catalog, Series, arrays
from frequencyct.io.folder import walk
from frequencyct.io.projections import FEWEST_VIEWS, Projections, is_dxchange
from frequencyct.io.series import Pixels

_SHARED = "geometry.yaml"


@dataclass(frozen=True, eq=False)
class Sinograms(Series):
    """It reads as what each `Scan` is given, though ``shape`` and ``pixel_mm`` are the images'."""

    projections: Projections = field(kw_only=True)

    def read(self, indices: Sequence[int]) -> Pixels:
        return self._decode(indices)


def holds_projections(root: Path) -> bool:
    """Whether it is or directly holds a DXchange file, or arrays with a geometry file."""
    entries = list(root.iterdir()) if root.is_dir() else [root]
    return (
        any(
            is_dxchange(one) or (one.suffix.lower() in arrays.SUFFIXES and _own_geometry(one))
            for one in entries
        )
        or (root / _SHARED).is_file()
    )


class Measured(Folder):
    """``geometry`` serves the scans that have no geometry file beside them."""

    def __init__(self, root: Path, geometry: Path | None) -> None:
        super().__init__(root, None)
        self._geometry = geometry
        require(root.exists(), f"--data {root} does not exist")
        require(not self.splits, f"projections have no splits: give --data {root / 'test'}")

    @cached_property
    def _whole(self) -> Catalog:
        files = list(walk(self.root, set())) if self.root.is_dir() else [self.root]
        found = [one for one in files if one.suffix.lower() in arrays.SUFFIXES]
        read, common = (
            cache(scan_files.scanner),
            _own_geometry(self.root / _SHARED) or self._geometry,
        )
        scanners = {one: read(_own_geometry(one) or common) for one in found}
        aids = {path.resolve() for one in scanners.values() for path in one.files}
        found = [one for one in found if not any(map(one.resolve().is_relative_to, aids))]
        pages = [one for one in found if one.suffix.lower() in arrays.TIFF]
        stacks = {
            folder
            for folder, n in Counter(one.parent for one in pages).items()
            if n >= FEWEST_VIEWS
        }
        views = {one for one in pages if one.parent in stacks}
        scans = {one.parent if one in views else one: scanners[one] for one in found}
        require(scans, f"{self.root} holds no projections ({', '.join(arrays.SUFFIXES)})")
        series = [
            one for path, own in scans.items() for one in self._series(Projections(path, own))
        ]
        return Catalog(series, Counter())

    def _series(self, given: Projections) -> list[Series]:
        place = (
            given.path.relative_to(self.root)
            if given.path != self.root
            else Path(self.root.resolve().name)
        )
        name, rows, geometry = place.with_suffix("").as_posix(), given.reconstructed, given.geometry
        console.err.print(console.one_line(f"{name}: {given.summary}"))

        def decode(energy: int, indices: Sequence[int]) -> Pixels:
            return np.stack([given.given(energy, rows[index]) for index in indices])

        labels = [
            f"{name} energy {k}" if given.energies > 1 else name for k in range(given.energies)
        ]
        return [
            Sinograms(
                label,
                keys.digest(label),
                geometry.shape,
                geometry.pixel_mm,
                tuple(row * geometry.pitch_mm for row in rows),
                (given.path,) * len(rows),
                partial(decode, energy),
                projections=given,
            )
            for energy, label in enumerate(labels)
        ]


def _own_geometry(file: Path) -> Path | None:
    places = file.with_suffix(".yaml"), file.parent / _SHARED
    return next((one for one in places if one.is_file()), None)
