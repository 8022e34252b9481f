"""The slices that a sweep reads: those it scores, those it trains on, and their neighbours."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from frequencyct.experiments.planning.columns import SliceGroup
from frequencyct.experiments.store.acquisitions import Acquisition
from frequencyct.experiments.store.picks import Pick
from frequencyct.experiments.store.plan import Slice
from frequencyct.experiments.store.store import Store


@dataclass(frozen=True)
class Source:
    """One series' chosen slices. With ``stacks``, their neighbours are read too."""

    dataset: str
    kind: type[Acquisition]
    split: str | None
    pick: Pick
    scored: bool
    stacks: bool

    @property
    def group(self) -> SliceGroup:
        return self.dataset, self.kind

    @cached_property
    def indices(self) -> list[int]:
        """Of every slice that is read, in the series."""
        chosen = self.pick.indices
        return sorted({k for i in chosen for k in self.pick.stack(i)}) if self.stacks else chosen


class Slices:
    """Reads each slice once, for its key.

    Attributes:
        all: A plan's slices.
        scanners: A plan's scanners, by their keys.
        chosen, read: For each source, the places in ``all`` of its chosen slices, and of all.
    """

    def __init__(self, sources: Sequence[Source]) -> None:
        self.sources, self.all = sources, list[Slice]()
        self.chosen, self.read = list[list[int]](), list[list[int]]()
        self.scanners: dict[str, dict[str, Any]] = {}
        self._arrays: list[list[str]] = []
        for source in sources:
            self._add(source)

    def store(self, store: Store) -> None:
        """Copy the slices into the store, so that workers and reports need no input file."""
        for source, read in zip(self.sources, self.read, strict=True):
            absent = [
                self.all[place].number
                for place in read
                if not all(store.has_array("references", name) for name in self._arrays[place])
            ]
            for data in source.kind.read(source.pick, absent):
                for name, array in data.arrays.items():
                    store.write_array("references", name, array())

    def _add(self, source: Source) -> None:
        pick, series, keys, details = source.pick, source.pick.series, {}, {}
        for data in source.kind.read(pick, source.indices):
            keys[data.number], details[data.number] = data.key, dict(data.details)
            self._arrays.append(list(data.arrays))
            if data.scanner:
                self.scanners[data.details["scanner"]] = data.scanner
        places = {index: len(self.all) + k for k, index in enumerate(keys)}
        self.chosen.append([places[index] for index in pick.indices])
        self.read.append(list(places.values()))
        stacked, at = set(pick.indices if source.stacks else ()), series.positions_mm
        for index, key in keys.items():
            # Equal pixels get equal noise, so a copy of a slice is no neighbour.
            near = pick.stack(index) if index in stacked else []
            near = [other for other in near if other == index or keys[other] != key]
            stack = [(places[k], round(at[k] - at[index], 3)) for k in near if len(near) > 1]
            where = source.dataset, source.split, series.patient, pick.number, index
            what = key, stack, series.thickness_mm, series.kernel, details[index]
            self.all.append(Slice(*where, series.shape, series.pixel_mm, *what))
