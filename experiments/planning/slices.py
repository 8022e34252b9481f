"""The slices that a sweep reads: those it scores, those it trains on, and their neighbours."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, field
from functools import cached_property
from typing import Any

from frequencyct.errors import InputError
from frequencyct.experiments.datasets.lungs import Specimen
from frequencyct.experiments.datasets.measured import Sinograms
from frequencyct.experiments.datasets.selection import Pick
from frequencyct.experiments.store.plan import Slice
from frequencyct.experiments.store.store import Array, Store
from frequencyct.keys import digest
from frequencyct.simulate import lesions, slice_key
from frequencyct.simulate.lesions import Mark

_AT_ONCE = 256


@dataclass(frozen=True)
class Source:
    """One series' chosen slices. With ``stacks``, their neighbours are read too."""

    dataset: str
    split: str | None
    pick: Pick
    scored: bool
    stacks: bool
    marks: dict[int, list[Mark]] = field(default_factory=dict, compare=False)

    @property
    def group(self) -> tuple[str, bool]:
        """Its dataset, and whether it has real low-dose images."""
        return self.dataset, self.pick.twin is not None

    @cached_property
    def indices(self) -> list[int]:
        """Of every slice that is read, in the series."""
        chosen = self.pick.indices
        return sorted({k for i in chosen for k in self.pick.stack(i)}) if self.stacks else chosen

    def pixels(self, indices: Sequence[int], low: bool = False) -> Iterator[tuple[int, Array]]:
        twin = self.pick.twin if low else None
        # A row's projections for phase retrieval are large, and fewer at the detector's edges.
        count = 1 if isinstance(self.pick.series, Sinograms) else _AT_ONCE
        for start in range(0, len(indices), count):
            some = indices[start : start + count]
            series, own = (
                (twin.series, [twin.indices[k] for k in some]) if twin else (self.pick.series, some)
            )
            for index, hu in zip(some, series.read(own), strict=True):
                if self.pick.lesion:
                    sites = lesions.sites(hu, series.pixel_mm, *self.pick.lesion, self.pick.rods)
                    self.marks[index] = [*self.pick.rods, *sites]
                    hu += lesions.drawn(sites, hu.shape, series.pixel_mm)
                yield index, hu

    def keys(self, low: bool = False) -> dict[int, str]:
        if isinstance(self.pick.series, Specimen):
            return {} if low else {0: self.pick.series.lung.key}
        pixels = self.pixels(self.indices, low) if self.pick.twin or not low else ()
        return {index: slice_key(hu, self.pick.series.pixel_mm) for index, hu in pixels}


class Slices:
    """Reads each slice once, for its key.

    Attributes:
        all: A plan's slices.
        scanners: A plan's, by their keys.
        chosen, read: For each source, the places in ``all`` of its chosen slices, and of all.
    """

    def __init__(self, sources: Sequence[Source]) -> None:
        self.sources, self.all = sources, list[Slice]()
        self.chosen, self.read = list[list[int]](), list[list[int]]()
        self.scanners: dict[str, dict[str, Any]] = {}
        for source in sources:
            series = source.pick.series
            scanner = self._scanner(series) if isinstance(series, Sinograms) else None
            keys, lows = source.keys(), source.keys(low=True)
            places = {index: len(self.all) + k for k, index in enumerate(keys)}
            self.chosen.append([places[index] for index in source.pick.indices])
            self.read.append(list(places.values()))
            stacked = set(source.pick.indices if source.stacks else ())
            for index, key in keys.items():
                # Equal pixels get equal noise, so a copy of a slice is no neighbour.
                near = source.pick.stack(index) if index in stacked else []
                near = [other for other in near if other == index or keys[other] != key]
                at = series.positions_mm
                stack = [(places[k], round(at[k] - at[index], 3)) for k in near if len(near) > 1]
                where = source.dataset, source.split, series.patient, source.pick.number, index
                what = key, stack, lows.get(index), series.thickness_mm, series.kernel
                self.all.append(
                    Slice(
                        *where,
                        series.shape,
                        series.pixel_mm,
                        *what,
                        scanner,
                        source.marks.get(index, ()),
                        series.lung.seed if isinstance(series, Specimen) else None,
                    )
                )
        self._check_apart()

    def store(self, store: Store) -> None:
        """Copy the slices into the store, so that workers and reports need no input file."""
        for source, read in zip(self.sources, self.read, strict=True):
            for low in (False, True):
                named = (self.all[place].low if low else self.all[place].key for place in read)
                own = {i: key for i, key in zip(source.indices, named, strict=True) if key}
                absent = [i for i, key in own.items() if not store.has_array("references", key)]
                for index, hu in source.pixels(absent, low):
                    store.write_array("references", own[index], hu)

    def _scanner(self, series: Sinograms) -> str:
        given = series.projections
        own = {"geometry": asdict(given.geometry), "mu_water": given.scanner.mu_water}
        if optics := given.scanner.optics:
            own |= {"optics": asdict(optics), "first_row": given.rows.start}
        self.scanners[key := digest(own)] = own | {"summary": given.summary}
        return key

    def _check_apart(self) -> None:
        """Headers cannot show that a NIfTI file is a copy of another, or of a DICOM series."""
        trained = {(one.dataset, one.key): one for one in self.all if one.split == "train"}
        for one in self.all:
            if one.split != "train" and (twin := trained.get((one.dataset, one.key))):
                raise InputError(
                    f"{twin.patient} in train/ and {one.patient} in {one.split}/ hold the same "
                    "slice. Keep each patient in one split."
                )
