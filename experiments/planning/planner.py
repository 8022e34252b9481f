"""From an experiment and its datasets to a plan. Whatever can be refused is refused here."""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, replace
from typing import Any

from frequencyct.errors import require
from frequencyct.experiments.config import variants as rows
from frequencyct.experiments.config.experiment import Experiment, TableSpec
from frequencyct.experiments.config.overrides import MAX_CELLS
from frequencyct.experiments.config.variants import RowSpec
from frequencyct.experiments.datasets.dataset import SelectedDataset
from frequencyct.experiments.planning import disk
from frequencyct.experiments.planning.columns import DatasetColumn, SliceGroup, place
from frequencyct.experiments.planning.jobs import add_jobs, scope
from frequencyct.experiments.planning.photons import Calibrations, Photons
from frequencyct.experiments.planning.plugins import Plugins
from frequencyct.experiments.planning.slices import Slices, Source
from frequencyct.experiments.store.acquisitions import Acquisition
from frequencyct.experiments.store.plan import (
    LAYOUTS,
    Column,
    Condition,
    Plan,
    Row,
    TablePlan,
    Variant,
)
from frequencyct.experiments.store.store import Store
from frequencyct.registry import Registry
from frequencyct.simulate import Simulation

Needed = dict[SliceGroup, dict[int, dict[int, None]]]


class Planner:
    """Making one reads the chosen slices, and writes nothing.

    Attributes:
        absent: For each group of slices, why there are none, or nothing.
    """

    def __init__(
        self,
        experiment: Experiment,
        datasets: Mapping[str, Sequence[SelectedDataset]],
        store: Store,
        registry: Registry,
        regions: dict[str, dict[str, Any]],
    ) -> None:
        self.experiment, self.store, self._plugins = experiment, store, Plugins(registry, store)
        self.calibrations, self._regions = Calibrations(store), regions
        self._datasets = {dataset.name: dataset for some in datasets.values() for dataset in some}
        self._columns = {spec.name: place(spec, datasets) for spec in experiment.tables}
        every = [column for columns in self._columns.values() for column in columns]
        self.absent = {column.group: column.dataset.absent(column.kind.paired) for column in every}
        require(
            not all(self.absent.values()),
            "there is nothing to score. "
            + " ".join({f"{name}: {why}": None for (name, _), why in self.absent.items()}),
        )
        variants: dict[SliceGroup, list[Variant]] = defaultdict(list)
        for spec in experiment.tables:
            columns = self._columns[spec.name]
            if LAYOUTS[spec.layout].costs:
                columns[:] = [next((c for c in columns if not self.absent[c.group]), columns[0])]
            for column in columns:
                variants[column.group] += [row.variant for row in spec.rows]
        self.sources = [
            source
            for (name, kind), of_group in variants.items()
            if not self.absent[name, kind]
            for source in self._sources(self._datasets[name], kind, of_group)
        ]
        self._check_size()
        self._check_geometry(every)
        self.slices = Slices(self.sources)

    def plan(self, variants: Sequence[Variant] | None = None, calibrate: bool = True) -> Plan:
        """Every table, fit and cell. ``variants`` take the place of each table's rows.

        Without ``calibrate``, a photon count that is still to be fitted has a stand-in.
        """
        experiment, view = self.experiment, dict(self.experiment.view)
        if patient := view.get("figure.patient"):
            view["figure.patient"] = self._label(patient)
        if name := view.get("figure.dataset"):
            named = (dataset.name for dataset in self._datasets.values() if name in dataset.names)
            view["figure.dataset"] = next(named, name)
        plan = Plan(
            experiment.name,
            experiment.settings.protocol,
            self.slices.all,
            metrics=[self._plugins.metric(*metric) for metric in experiment.metrics.items()],
            view=view,
            scanners=self.slices.scanners,
            regions={name and self._label(name): rois for name, rois in self._regions.items()},
        )
        needed: Needed = defaultdict(dict)
        for spec in experiment.tables:
            plan.tables.append(self._table(plan, spec, variants, calibrate, needed))
        plan.datasets.extend(dataset.about() for dataset in self._datasets.values())
        add_jobs(plan, experiment, self.slices, needed)
        return plan

    def _label(self, patient: str) -> str:
        """A plan is stored, so it must not hold the user's own name for a patient."""
        labels = (dataset.label_of(patient) for dataset in self._datasets.values())
        return next(filter(None, labels), patient)

    def _table(
        self,
        plan: Plan,
        spec: TableSpec,
        variants: Sequence[Variant] | None,
        calibrate: bool,
        needed: Needed,
    ) -> TablePlan:
        """Adds its variants and conditions to the plan, and notes in ``needed`` which meet."""
        placed = self._columns[spec.name]
        wanted = spec.rows if variants is None else list(map(RowSpec, variants))
        table_rows = [self._row(plan, row) for row in wanted]
        halves = {}
        if variants is None:
            present = [column for column in placed if not self.absent[column.group]]
            names = {name: None for column in present for name in column.kind.controls}
            for name in () if LAYOUTS[spec.layout].costs else names:
                control = rows.variant(self._plugins.registry, name, "fast", "estimated", {})
                control = control._replace(budget=self.experiment.variants[0].budget)
                if all(row.variant.identity != control.identity for row in wanted):
                    table_rows.append(self._row(plan, RowSpec(control))._replace(added=True))
            for row, asked in zip(table_rows, wanted, strict=False):
                if half := spec.halves.get(asked.variant.identity):
                    halves[row.variant] = self._row(plan, RowSpec(half)).variant
        columns = {self._column(plan, column, calibrate): column for column in placed}
        for column, (_, _, kind) in columns.items():
            met = [
                row.variant
                for row in table_rows
                if not row.added or plan.variants[row.variant].method in kind.controls
            ]
            of_condition = needed[column.dataset, kind].setdefault(column.condition, {})
            of_condition.update(dict.fromkeys([*met, *halves.values()]))
        about = spec.name, spec.title, spec.layout
        return TablePlan(*about, list(columns), table_rows, list(halves.items()))

    def _row(self, plan: Plan, wanted: RowSpec) -> Row:
        """Rows that differ only in their names share a variant, and so its cells."""
        variant = wanted.variant
        index = plan.variant_indices.setdefault(variant.identity, len(plan.variants))
        if index == len(plan.variants):
            plan.variants.append(self._plugins.variant(variant))
        return Row(index, variant.label, variant.name, wanted.fixed, wanted.varying)

    def _column(self, plan: Plan, column: DatasetColumn, calibrate: bool) -> Column:
        (dataset, asked, kind), absent = column, self.absent[column.group]
        photons, label, noise = Photons(Simulation.photons), "", None
        if not (simulation := kind.own_scanner(dataset.selection.size, dataset.selection.photons)):
            if kind.counts_photons and not absent:
                photons = self.calibrations.of(dataset, asked.simulation, calibrate)
            simulation = replace(Simulation(**asked.simulation), photons=photons.value)
            fixed = "photons" in dataset.chosen  # Then a sweep over photons does not reach it.
            words = asked.label.split()
            label = " ".join(word for word in words if not (fixed and word.startswith("photons=")))
        if kind.counts_photons:
            simulation.count_model(float(asked.dose))
            noise = self._plugins.noise_model(simulation, asked.noise_fields, float(asked.dose))
        condition = Condition(asked.dose, asdict(simulation), label, kind.name, noise)
        alike = (
            k for k, old in enumerate(plan.conditions) if old._replace(label=label) == condition
        )
        index = next(alike, len(plan.conditions))
        if index == len(plan.conditions) or len(label) > len(plan.conditions[index].label):
            plan.conditions[index : index + 1] = [condition]
        return Column(dataset.name, index, photons.basis, absent)

    def _sources(
        self, dataset: SelectedDataset, kind: type[Acquisition], variants: list[Variant]
    ) -> Iterator[Source]:
        scopes = {scope(self.experiment, v) for v in variants}
        stacked = {scope(self.experiment, v) for v in variants if v.fits_on_stacks}
        stacks = "volume" in stacked or any("stack" in v.needs for v in variants)
        split = dataset.split if dataset.has_splits else None
        for pick in dataset.scored(kind.paired):
            yield Source(dataset.name, kind, split, pick, True, stacks)
        for pick in dataset.training(kind.paired) if "training-set" in scopes else ():
            yield Source(dataset.name, kind, "train", pick, False, "training-set" in stacked)

    def _check_size(self) -> None:
        """A quick bound from the headers alone, before any key is made."""
        experiment, scored = self.experiment, [source for source in self.sources if source.scored]
        slices: dict[SliceGroup, int] = defaultdict(int)
        for source in scored:
            slices[source.group] += len(source.pick.indices)
        columns = max(map(len, self._columns.values())) * len(experiment.seeds)
        cells = len(experiment.seeds) * max(
            len(spec.rows) * sum(slices[column.group] for column in self._columns[spec.name])
            for spec in experiment.tables
        )
        smallest = min(math.prod(source.pick.series.shape) for source in scored)
        disk.require_space(
            self.store, (cells - self.store.cells.count()) * disk.cell_bytes(smallest)
        )
        require(
            cells <= MAX_CELLS, f"a sweep may have at most {MAX_CELLS:,} cells. {disk.SMALLER}."
        )
        read = sum(len(source.pick.indices) for source in self.sources)
        require(
            columns * read <= MAX_CELLS * len(slices),
            f"a sweep may have at most {MAX_CELLS:,} scans, with those for training. Lower "
            "dataset.training_slices_per_patient, or sweep fewer seeds or doses.",
        )

    def _check_geometry(self, columns: Sequence[DatasetColumn]) -> None:
        scanners = {(column.group, Simulation(**column.asked.simulation)) for column in columns}
        grids = {(s.group, s.pick.series.shape, s.pick.series.pixel_mm): s for s in self.sources}
        for source in grids.values():
            for simulation in (scanner for group, scanner in scanners if group == source.group):
                source.kind.require_fitting(source.pick.series, simulation)
