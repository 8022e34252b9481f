"""From an experiment and its datasets to a plan. Whatever can be refused is refused here."""

import math
import shutil
from collections.abc import Iterator, Sequence
from itertools import product

from rich.filesize import decimal

from frequencyct import keys
from frequencyct.errors import InputError, require
from frequencyct.experiments.datasets import Dataset, Pick
from frequencyct.experiments.experiment import Experiment
from frequencyct.experiments.overrides import MAX_CELLS
from frequencyct.experiments.plan import Cell, Plan, PlannedScan, Slice
from frequencyct.experiments.store import Array, Store
from frequencyct.metrics.reference import MIN_SIDE
from frequencyct.simulate import Simulation, slice_key
from frequencyct.tomography import odl_projector

_OVERHEAD = 24_000  # Bytes a cell: its record, its curves, and the disk's partly used blocks.
_SLICES_AT_ONCE = 256
_SMALLER = "Sweep fewer slices (dataset.slices_per_patient=1), seeds, doses or methods"


class Planner:
    def __init__(self, experiment: Experiment, datasets: Sequence[Dataset], store: Store) -> None:
        self.experiment, self.store = experiment, store
        self.picks = [(one, pick) for one in datasets for pick in one.picks(experiment.selection)]
        self.simulations = [Simulation(**one.simulation) for one in experiment.conditions]

    def plan(self) -> Plan:
        """Every cell and its key. It reads the chosen slices, and writes nothing."""
        self._check_size()
        self._check_geometry()
        experiment = self.experiment
        slices = []
        for dataset, pick in self.picks:
            series = pick.series
            for index, hu in _pixels(pick, pick.indices):
                where = dataset.name, dataset.split, series.patient, pick.number, index
                key = slice_key(hu, series.pixel_mm)
                slices.append(Slice(*where, series.shape, series.pixel_mm, key))
        scans = []
        for (s, one), (c, simulation) in product(enumerate(slices), enumerate(self.simulations)):
            dose, sinogram = experiment.conditions[c].dose, simulation.sinogram_key(one.key)
            for seed in experiment.seeds:
                key = simulation.scan_key(one.key, dose, seed)
                scans.append(PlannedScan(s, c, seed, sinogram, key))
        recipes = [keys.digest(v.method, v.fields, v.noise, v.code) for v in experiment.variants]
        cells = [
            Cell(s, v, keys.digest(scan.key, recipe))
            for (s, scan), (v, recipe) in product(enumerate(scans), enumerate(recipes))
        ]
        protocol, conditions = experiment.settings.protocol, experiment.conditions
        return Plan(
            experiment.name, protocol, slices, conditions, experiment.variants, scans, cells
        )

    def check_room(self, plan: Plan, to_run: Sequence[Cell]) -> None:
        """Refuse a run that the disk cannot hold, or whose sinograms cannot be simulated."""
        scans = [plan.scans[cell.scan] for cell in to_run]
        needed = sum(4 * math.prod(plan.slices[scan.slice].shape) + _OVERHEAD for scan in scans)
        for one in plan.slices:
            needed += 0 if self.store.has_array("references", one.key) else 4 * math.prod(one.shape)
        for key, condition in {scan.sinogram: scan.condition for scan in scans}.items():
            if not self.store.has_array("sinograms", key):
                simulation = self.simulations[condition]
                needed += 4 * simulation.views * simulation.bins
                if simulation.projector == "odl":
                    odl_projector.require_installed()
        self._require_space(needed)

    def store_references(self, plan: Plan) -> None:
        """Copy the slices into the store, so that workers and reports need no input file."""
        planned = iter(plan.slices)
        for _, pick in self.picks:
            own = {index: next(planned).key for index in pick.indices}
            absent = [i for i, key in own.items() if not self.store.has_array("references", key)]
            for index, hu in _pixels(pick, absent):
                self.store.write_array("references", own[index], hu)

    def _check_size(self) -> None:
        """A quick bound from the headers alone, before any key is made."""
        experiment = self.experiment
        each = len(experiment.conditions) * len(experiment.seeds) * len(experiment.variants)
        cells = each * sum(len(pick.indices) for _, pick in self.picks)
        smallest = min(math.prod(pick.series.shape) for _, pick in self.picks)
        self._require_space((cells - self.store.count_cells()) * (4 * smallest + _OVERHEAD))
        require(cells <= MAX_CELLS, f"a sweep may have at most {MAX_CELLS:,} cells. {_SMALLER}.")

    def _check_geometry(self) -> None:
        grids = {(p.series.shape, p.series.pixel_mm): p.series.files[0] for _, p in self.picks}
        for (shape, pixel_mm), file in grids.items():
            require(
                min(shape) >= MIN_SIDE,
                f"{file}: slices of {shape} pixels are too small for SSIM. Leave it out.",
            )
            for simulation in dict.fromkeys(self.simulations):
                try:
                    simulation.geometry(shape, pixel_mm)
                except InputError as error:
                    raise InputError(f"the simulation options do not fit {file}: {error}") from None

    def _require_space(self, needed: int) -> None:
        free = shutil.disk_usage(self.store.nearest_folder()).free
        require(
            needed <= free,
            f"this sweep needs at least {decimal(max(needed, 0))} of disk, but "
            f"{self.store.out} has {decimal(free)} free. {_SMALLER}, or give another --out.",
        )


def _pixels(pick: Pick, indices: Sequence[int]) -> Iterator[tuple[int, Array]]:
    for start in range(0, len(indices), _SLICES_AT_ONCE):
        some = indices[start : start + _SLICES_AT_ONCE]
        yield from zip(some, pick.series.read(some), strict=True)
