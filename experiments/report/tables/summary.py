"""A table's cells, gathered by column and row. Every figure weighs each patient equally."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from frequencyct.experiments.report.results import Results
from frequencyct.experiments.report.tables import inference
from frequencyct.experiments.store.acquisitions import KINDS, Acquisition
from frequencyct.experiments.store.plan import (
    About,
    Column,
    Condition,
    PlannedMetric,
    Row,
    TablePlan,
    Variant,
)
from frequencyct.experiments.store.scores import BLANK

CONVERGED_DB = 0.2
"""A fit has converged if half as many steps give a PSNR within this."""


@dataclass(frozen=True, eq=False)
class Entry:
    """One row in one column.

    Attributes:
        cells: Its rows of the results. A metric in % is in per cent there.
        metrics: The columns of ``cells`` that hold metrics.
    """

    row: Row
    variant: Variant
    cells: pd.DataFrame
    metrics: list[str]

    @cached_property
    def status(self) -> str:
        """The status that all its cells share, or else "incomplete"."""
        found = self.cells.status.unique()
        return str(found[0]) if len(found) == 1 else "incomplete"

    @property
    def finished_cells(self) -> pd.DataFrame:
        """The cells that have an image."""
        return self.cells[self.cells.status == "ok"]

    @cached_property
    def by_patient(self) -> pd.DataFrame:
        """Each patient's mean. A metric is NaN unless every cell has a finite score.

        A mean of fewer slices could not be compared with those of other rows.
        """
        return self.cells.groupby("patient")[self.metrics].mean() * self._complete

    @cached_property
    def mean(self) -> pd.Series:
        """Each metric's mean over patients, or NaN."""
        return self.by_patient.mean()

    @cached_property
    def std(self) -> pd.Series:
        """Each metric's standard deviation over slices, or NaN."""
        return over_slices(self.cells, self.metrics)[1] * self._complete

    @cached_property
    def by_seed(self) -> pd.DataFrame:
        """For each seed, the mean over patients."""
        by_patient = self.cells.groupby(["seed", "patient"])[self.metrics].mean()
        return by_patient.groupby("seed").mean() * self._complete

    def has(self, metric: str) -> bool:
        """Whether every cell has a finite score in that metric."""
        return not math.isnan(self.mean[metric])

    @cached_property
    def _complete(self) -> pd.Series:
        """1 for a metric that every cell has, and NaN for another."""
        return np.isfinite(self.cells[self.metrics]).all().map({True: 1.0, False: math.nan})


@dataclass(frozen=True, eq=False)
class ColumnSummary:
    """One column of a table. It has no entries if its dataset is absent.

    Attributes:
        aside: The entries that the table's layout has no place for.
        halves: By variant, the mean PSNR of the run with half the steps, or NaN if unfinished.
        blank: How many slices are left out, since they show nothing in the protocol's window.
    """

    column: Column
    about: About
    condition: Condition
    entries: list[Entry]
    aside: list[Entry]
    halves: dict[int, float]
    blank: int

    @property
    def kind(self) -> type[Acquisition]:
        """The kind of its scans."""
        return KINDS[self.condition.kind]

    @property
    def title(self) -> str:
        """Its heading, such as "Mayo2016, 25% dose"."""
        dose = self.kind.dose_title([self.condition.dose])
        return f"{self.about.title}, {dose} {self.condition.label}".strip()

    def entry(self, row: Row) -> Entry | None:
        """That row's entry, if this column has it."""
        return next((entry for entry in self.entries if entry.row == row), None)

    def names(self, entry: Entry) -> dict[str, object]:
        """The first fields of an entry's line in a CSV file."""
        where = {"dataset": self.about.name, "dose": self.condition.dose}
        return where | {
            "method": entry.variant.method,
            "variant": entry.variant.label,
            "status": entry.status,
        }

    @property
    def patients(self) -> int:
        """The number of its patients."""
        return len(self.entries[0].by_patient) if self.entries else 0

    def doubling(self, entry: Entry) -> float:
        """The PSNR (dB) that the entry gains in its second half of steps, or NaN."""
        return float(entry.mean.psnr - self.halves.get(entry.row.variant, math.nan))

    def converged(self, entry: Entry) -> bool:
        """Whether the entry's fit has converged. It is true if that is not checked."""
        return entry.row.variant not in self.halves or abs(self.doubling(entry)) <= CONVERGED_DB

    def ranked(self, metric: PlannedMetric) -> dict[int, Entry]:
        """The entries that are ranked, by variant, so that a repeated row counts once."""
        ranked: dict[int, Entry] = {}
        for entry in self.entries:
            if entry.has(metric.name) and self.converged(entry):
                ranked.setdefault(entry.row.variant, entry)
        return ranked

    def on_log_scale(self, metric: PlannedMetric) -> bool:
        """Whether rows are compared by their ratios, which takes scores above 0."""
        return metric.log_scale and bool((self._by_patient(metric) > 0).all(axis=None))

    def best(self, metric: PlannedMetric) -> Entry | None:
        """The best entry, or None if fewer than two are ranked.

        Means are compared on the scale of the tests, so that no test can find the best entry worse.
        """
        scores = self._by_patient(metric)
        means = (np.log(scores) if self.on_log_scale(metric) else scores).mean()
        if len(means) < 2:
            return None
        return self.ranked(metric)[means.idxmax() if metric.higher_is_better else means.idxmin()]

    def against(
        self, reference: Entry | None, metric: PlannedMetric
    ) -> dict[int, inference.Paired]:
        """Every other variant's paired test. There are none with too few patients."""
        if not (reference and reference.row.variant in self.ranked(metric)):
            return {}
        scores = self._by_patient(metric)
        return inference.paired(scores, reference.row.variant, self.on_log_scale(metric))

    def reference(self, name: str | None, metric: PlannedMetric) -> Entry | None:
        """What the tests are against: the row of that name if the column has one, else the best."""
        return next(iter(named(self.entries, name)), None) or self.best(metric)

    def _by_patient(self, metric: PlannedMetric) -> pd.DataFrame:
        ranked = self.ranked(metric).items()
        return pd.DataFrame({variant: entry.by_patient[metric.name] for variant, entry in ranked})


def over_slices(cells: pd.DataFrame, columns: list[str]) -> tuple[pd.Series, pd.Series]:
    """The mean and standard deviation over slices, in which every patient has the same weight.

    Each slice is first averaged over its seeds. A slice without a value is left out.
    """
    means, deviations = {}, {}
    by_slice = cells.groupby(["patient", "slice_index"])[columns].mean()
    for name in columns:
        values = by_slice[name][np.isfinite(by_slice[name])]
        weights = 1 / values.groupby("patient").transform("size")
        means[name] = np.average(values, weights=weights) if len(values) else math.nan
        deviations[name] = np.cov(values, aweights=weights) ** 0.5 if len(values) > 1 else math.nan
    return pd.Series(means, dtype=float), pd.Series(deviations, dtype=float)


def named(entries: list[Entry], name: str | None) -> list[Entry]:
    """The rows with that title, or else with that method or variant."""
    exact = [entry for entry in entries if entry.variant.title == name]
    return exact or [e for e in entries if name in (e.variant.method, e.variant.name)]


def summarise(results: Results) -> dict[str, list[ColumnSummary]]:
    """The columns of each of the plan's tables, by its name."""
    plan, rows, metrics = results.plan, results.indexed, results.scorer.metrics
    rows = rows.assign(**{metric.name: rows[metric.name] * metric.scale for metric in metrics})
    names = [metric.name for metric in metrics]
    by_column = dict(iter(rows.groupby(["dataset", "condition"])))

    def summary(table: TablePlan, column: Column) -> ColumnSummary:
        condition = plan.conditions[column.condition]
        cells = by_column.get((column.dataset, column.condition), rows.iloc[:0])
        blank = cells.slice_index.isin(cells.slice_index[cells[BLANK]]) & table.traits.scores
        blank &= not blank.all()
        by_variant = dict(iter(cells[~blank].groupby("variant_index")))
        entries, aside, halves = list[Entry](), list[Entry](), {}
        for row in table.rows:
            asked = not row.added or plan.shown(row).method in KINDS[condition.kind].controls
            if asked and (found := by_variant.get(row.variant)) is not None:
                entry = Entry(row, plan.shown(row).fitted_on(found.fit_scope.iloc[0]), found, names)
                (aside if row.added and table.traits.transposed else entries).append(entry)
        for whole, half in table.halves:
            if (found := by_variant.get(half)) is not None:
                halves[whole] = Entry(Row(half, ""), plan.variants[half], found, names).mean.psnr
        about, left_out = plan.about(column.dataset), cells.slice_index[blank].nunique()
        return ColumnSummary(column, about, condition, entries, aside, halves, left_out)

    return {table.name: [summary(table, c) for c in table.columns] for table in plan.tables}
