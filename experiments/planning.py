"""From an experiment and its datasets to a plan. Whatever can be refused is refused here."""

import math
import shutil
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import product
from typing import get_args

from rich.filesize import decimal

from frequencyct import keys
from frequencyct.denoiser import FitScope
from frequencyct.errors import InputError, require
from frequencyct.experiments.datasets import Dataset, picks
from frequencyct.experiments.experiment import Experiment
from frequencyct.experiments.overrides import MAX_CELLS
from frequencyct.experiments.plan import Cell, Fit, Plan, PlannedScan, Variant
from frequencyct.experiments.slices import Slices, Source
from frequencyct.experiments.store import Store
from frequencyct.metrics.reference import MIN_SIDE
from frequencyct.simulate import Simulation
from frequencyct.tomography import odl_projector

_OVERHEAD = 24_000  # Bytes a cell: its record, its curves, and the disk's partly used blocks.
_SMALLER = "Sweep fewer slices (dataset.slices_per_patient=1), seeds, doses or methods"


def scope(experiment: Experiment, variant: Variant, has_training: bool = True) -> str:
    """What the variant is fitted on: the narrower of its own wish and the sweep's."""
    scopes: tuple[str, ...] = get_args(FitScope)
    narrower = min(variant.fit_scope, experiment.settings.fit_scope, key=scopes.index)
    return "scan" if narrower == "training-set" and not has_training else narrower


class Planner:
    """Making one reads the chosen slices, and writes nothing."""

    def __init__(self, experiment: Experiment, datasets: Sequence[Dataset], store: Store) -> None:
        self.experiment, self.store = experiment, store
        self.simulations = [Simulation(**one.simulation) for one in experiment.conditions]
        self.sources = [source for one in datasets for source in self._sources(one)]
        self._check_size()
        self._check_geometry()
        self.slices = Slices(self.sources)
        self._draws = list(product(range(len(self.simulations)), experiment.seeds))
        self.scans = [
            self._scan(s, *draw) for s in range(len(self.slices.all)) for draw in self._draws
        ]

    def plan(self, variants: list[Variant]) -> Plan:
        """Every fit and cell of these variants of the experiment's methods, with its key."""
        experiment, draws = self.experiment, len(self._draws)
        about = experiment.name, experiment.settings.protocol
        plan = Plan(*about, self.slices.all, experiment.conditions, variants, self.scans, [], [])
        recipes = [keys.digest(v.method, v.fields, v.noise, v.code) for v in variants]
        training: dict[str, list[int]] = defaultdict(list)
        for source, chosen in zip(self.sources, self.slices.chosen, strict=True):
            training[source.dataset] += [] if source.scored else chosen
        for own in training.values():
            own.sort(key=lambda s: plan.slices[s].key)  # So that no file's name changes a fit.
        places: dict[tuple[str | int, int, int], int] = {}

        def seen(scan: int, stacked: bool) -> list[object]:
            near = plan.stack(scan).items() if stacked else ()
            return [plan.scans[scan].key, *((plan.scans[k].key, mm) for k, mm in near)]

        def fit_for(number: int, draw: int, v: int) -> int | None:
            dataset, variant = self.sources[number].dataset, variants[v]
            kind = scope(experiment, variant, bool(training[dataset]))
            if kind == "scan":
                return None
            place = number if kind == "volume" else dataset, draw, v
            if place not in places:
                slices = self.slices.chosen[number] if kind == "volume" else training[dataset]
                scans = [s * draws + draw for s in slices]
                key = keys.digest([seen(k, variant.fits_on_stacks) for k in scans], recipes[v])
                places[place] = len(plan.fits)
                plan.fits.append(Fit(scans, v, key, kind))
            return places[place]

        for number, source in enumerate(self.sources):
            chosen = self.slices.chosen[number] if source.scored else []
            for s, draw, v in product(chosen, range(draws), range(len(variants))):
                scan, fit = s * draws + draw, fit_for(number, draw, v)
                parts = [*seen(scan, "stack" in variants[v].needs), recipes[v]]
                parts += [] if fit is None else [plan.fits[fit].key]
                plan.cells.append(Cell(scan, v, keys.digest(*parts), fit))
        return plan

    def check_room(self, plan: Plan, cells: Sequence[Cell], fits: Sequence[Fit]) -> None:
        """Refuse a run that the disk cannot hold, or whose sinograms cannot be simulated."""
        scans = [plan.scans[cell.scan] for cell in cells]
        needed = sum(4 * math.prod(plan.slices[scan.slice].shape) + _OVERHEAD for scan in scans)
        for one in plan.slices:
            needed += 0 if self.store.has_array("references", one.key) else 4 * math.prod(one.shape)
        scans += [plan.scans[scan] for fit in fits for scan in fit.scans]
        for key, condition in {scan.sinogram: scan.condition for scan in scans}.items():
            if not self.store.has_array("sinograms", key):
                simulation = self.simulations[condition]
                needed += 4 * simulation.views * simulation.bins
                if simulation.projector == "odl":
                    odl_projector.require_installed()
        self._require_space(needed)

    def _sources(self, dataset: Dataset) -> Iterator[Source]:
        experiment, selection = self.experiment, self.experiment.selection
        stacked = {scope(experiment, v) for v in experiment.variants if v.fits_on_stacks}
        stacks = "volume" in stacked or any("stack" in v.needs for v in experiment.variants)
        for pick in picks(dataset.catalog, selection.slices_per_patient):
            yield Source(dataset.name, dataset.split, pick, True, stacks)
        if dataset.training:
            for pick in picks(dataset.training, selection.training_slices_per_patient):
                yield Source(dataset.name, "train", pick, False, "training-set" in stacked)

    def _scan(self, s: int, condition: int, seed: int) -> PlannedScan:
        simulation, key = self.simulations[condition], self.slices.all[s].key
        scan_key = simulation.scan_key(key, self.experiment.conditions[condition].dose, seed)
        return PlannedScan(s, condition, seed, simulation.sinogram_key(key), scan_key)

    def _check_size(self) -> None:
        """A quick bound from the headers alone, before any key is made."""
        experiment, scored = self.experiment, [one.pick for one in self.sources if one.scored]
        draws = len(experiment.conditions) * len(experiment.seeds)
        cells = draws * len(experiment.variants) * sum(len(pick.indices) for pick in scored)
        smallest = min(math.prod(pick.series.shape) for pick in scored)
        self._require_space((cells - self.store.cells.count()) * (4 * smallest + _OVERHEAD))
        require(cells <= MAX_CELLS, f"a sweep may have at most {MAX_CELLS:,} cells. {_SMALLER}.")
        require(
            draws * sum(len(one.pick.indices) for one in self.sources) <= MAX_CELLS,
            f"a sweep may have at most {MAX_CELLS:,} scans, with those for training. Lower "
            "dataset.training_slices_per_patient, or sweep fewer seeds or doses.",
        )

    def _check_geometry(self) -> None:
        series = (source.pick.series for source in self.sources)
        grids = {(one.shape, one.pixel_mm): one.files[0] for one in series}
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
