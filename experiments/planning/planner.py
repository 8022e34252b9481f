"""From an experiment and its datasets to a plan. Whatever can be refused is refused here."""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, replace
from typing import Any

from frequencyct.errors import InputError, require
from frequencyct.experiments.config.experiment import Experiment
from frequencyct.experiments.config.overrides import MAX_CELLS
from frequencyct.experiments.config.variants import RowSpec
from frequencyct.experiments.datasets.dataset import SelectedDataset
from frequencyct.experiments.datasets.lungs import Lungs, Specimen
from frequencyct.experiments.datasets.measured import Sinograms
from frequencyct.experiments.planning import disk
from frequencyct.experiments.planning.columns import Placed, on_lungs, place
from frequencyct.experiments.planning.jobs import add_jobs, scope
from frequencyct.experiments.planning.photons import Calibrations, Photons
from frequencyct.experiments.planning.slices import Slices, Source
from frequencyct.experiments.store.plan import Column, Condition, Plan, Row, TablePlan, Variant
from frequencyct.experiments.store.store import Store
from frequencyct.metrics.reference import MIN_SIDE
from frequencyct.simulate import Simulation


class Planner:
    """Making one reads the chosen slices, and writes nothing.

    ``control`` joins the rows of every column that has real images.
    """

    def __init__(
        self,
        experiment: Experiment,
        datasets: Mapping[str, Sequence[SelectedDataset]],
        store: Store,
        control: Variant,
        regions: dict[str, dict[str, Any]],
    ) -> None:
        self.experiment, self.store, self._control = experiment, store, control
        self.calibrations, self._regions = Calibrations(store), regions
        self._datasets = {one.name: one for own in datasets.values() for one in own}
        self._columns = {grid.name: place(grid, datasets) for grid in experiment.tables}
        every = [column for own in self._columns.values() for column in own]
        self.absent = {one.group: one.dataset.absent(one.real) for one in every}
        require(
            not all(self.absent.values()),
            "there is nothing to score. "
            + " ".join({f"{name}: {why}": None for (name, _), why in self.absent.items()}),
        )
        variants: dict[tuple[str, bool], list[Variant]] = defaultdict(list)
        for grid in experiment.tables:
            own = self._columns[grid.name]
            if grid.layout == "cost":
                own[:] = [next((one for one in own if not self.absent[one.group]), own[0])]
            for column in own:
                variants[column.group] += [row.variant for row in grid.rows]
        self.sources = [
            source
            for group, own in variants.items()
            if not self.absent[group]
            for source in self._sources(self._datasets[group[0]], group[1], own)
        ]
        self._check_size()
        self._check_geometry(every)
        self.slices = Slices(self.sources)

    def plan(self, variants: Sequence[Variant] | None = None, calibrate: bool = True) -> Plan:
        """Every table, fit and cell. ``variants`` take the place of each table's rows.

        Without ``calibrate``, a photon count that is still to be fitted has a stand-in.
        """
        experiment = self.experiment
        about = experiment.name, experiment.settings.protocol
        plan = Plan(
            *about,
            self.slices.all,
            [],
            [],
            [],
            [],
            view=experiment.view,
            scanners=self.slices.scanners,
            regions=self._regions,
        )
        needed: dict[tuple[str, bool], dict[int, dict[int, None]]] = defaultdict(dict)
        places: dict[str, int] = {}
        for grid in experiment.tables:
            placed = self._columns[grid.name]
            wanted = grid.rows if variants is None else list(map(RowSpec, variants))
            rows = [_row(plan, places, one) for one in wanted]
            controlled = any(one.variant.identity == self._control.identity for one in wanted)
            scores = variants is None and grid.layout != "cost"
            if (
                scores
                and not controlled
                and any(one.of_images and not self.absent[one.group] for one in placed)
            ):
                rows.append(_row(plan, places, RowSpec(self._control))._replace(real_only=True))
            halves = {
                places[key]: _row(plan, places, RowSpec(half)).variant
                for key, half in (grid.halves.items() if variants is None else ())
            }
            columns = {self._column(plan, one, calibrate): one for one in placed}
            for column, one in columns.items():
                own = [row.variant for row in rows if one.of_images or not row.real_only]
                own += halves.values()
                needed[one.group].setdefault(column.condition, {}).update(dict.fromkeys(own))
            about_table = grid.name, grid.title, grid.layout
            plan.tables.append(TablePlan(*about_table, list(columns), rows, list(halves.items())))
        plan.datasets.extend(one.about() for one in self._datasets.values())
        add_jobs(plan, experiment, self.slices, needed)
        return plan

    def _column(self, plan: Plan, placed: Placed, calibrate: bool) -> Column:
        asked, absent = placed.asked, self.absent[placed.group]
        photons = Photons(Simulation.photons)
        if isinstance(placed.dataset.holding, Lungs):
            asked = on_lungs(placed)
            photons = Photons(asked.simulation["photons"])
        elif placed.simulated and not absent:
            photons = self.calibrations.of(placed.dataset, asked.simulation, calibrate)
        simulation = replace(Simulation(**asked.simulation), photons=photons.value)
        if not isinstance(asked.dose, str):
            simulation.count_model(asked.dose)
        own = "photons" in placed.dataset.chosen  # Then a sweep over photons does not reach it.
        label = " ".join(w for w in asked.label.split() if not (own and w.startswith("photons=")))
        condition = Condition(asked.dose, asdict(simulation), label)
        alike = (k for k, other in enumerate(plan.conditions) if other[:2] == condition[:2])
        index = next(alike, len(plan.conditions))
        if index == len(plan.conditions) or len(label) > len(plan.conditions[index].label):
            plan.conditions[index : index + 1] = [condition]
        return Column(placed.dataset.name, index, photons.basis, absent)

    def _sources(
        self, dataset: SelectedDataset, real: bool, variants: list[Variant]
    ) -> Iterator[Source]:
        scopes = {scope(self.experiment, v) for v in variants}
        stacked = {scope(self.experiment, v) for v in variants if v.fits_on_stacks}
        stacks = "volume" in stacked or any("stack" in v.needs for v in variants)
        split = dataset.split if dataset.has_splits else None
        for pick in dataset.scored(real):
            yield Source(dataset.name, split, pick, True, stacks)
        for pick in dataset.training(real) if "training-set" in scopes else ():
            yield Source(dataset.name, "train", pick, False, "training-set" in stacked)

    def _check_size(self) -> None:
        """A quick bound from the headers alone, before any key is made."""
        experiment, scored = self.experiment, [one for one in self.sources if one.scored]
        slices: dict[tuple[str, bool], int] = defaultdict(int)
        for source in scored:
            slices[source.group] += len(source.pick.indices)
        columns = max(map(len, self._columns.values())) * len(experiment.seeds)
        cells = len(experiment.seeds) * max(
            len(grid.rows) * sum(slices[one.group] for one in self._columns[grid.name])
            for grid in experiment.tables
        )
        smallest = min(math.prod(one.pick.series.shape) for one in scored)
        disk.require_space(
            self.store, (cells - self.store.cells.count()) * disk.cell_bytes(smallest)
        )
        require(
            cells <= MAX_CELLS, f"a sweep may have at most {MAX_CELLS:,} cells. {disk.SMALLER}."
        )
        require(
            columns * sum(len(one.pick.indices) for one in self.sources) <= MAX_CELLS * len(slices),
            f"a sweep may have at most {MAX_CELLS:,} scans, with those for training. Lower "
            "dataset.training_slices_per_patient, or sweep fewer seeds or doses.",
        )

    def _check_geometry(self, columns: Sequence[Placed]) -> None:
        scanners = {(one.group, Simulation(**one.asked.simulation)) for one in columns}
        grids = {
            (s.group, s.pick.series.shape, s.pick.series.pixel_mm): s
            for s in self.sources
            if not isinstance(s.pick.series, Sinograms | Specimen)
        }
        for (group, shape, pixel_mm), source in grids.items():
            file = source.pick.series.files[0]
            require(
                min(shape) >= MIN_SIDE,
                f"{file}: slices of {shape} pixels are too small for SSIM. Leave it out.",
            )
            for simulation in (own for other, own in scanners if other == group):
                try:
                    simulation.geometry(shape, pixel_mm)
                except InputError as error:
                    raise InputError(f"the simulation options do not fit {file}: {error}") from None


def _row(plan: Plan, places: dict[str, int], wanted: RowSpec) -> Row:
    """Rows that differ only in their names share a variant, and so its cells."""
    variant = wanted.variant
    if (index := places.setdefault(variant.identity, len(plan.variants))) == len(plan.variants):
        plan.variants.append(variant)
    return Row(index, variant.label, variant.name, wanted.fixed, wanted.varying)
