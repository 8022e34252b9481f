"""A table's cells, gathered by column and row."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cached_property

import pandas as pd

from frequencyct.experiments.report.results import Results
from frequencyct.experiments.report.tables import inference
from frequencyct.experiments.store.plan import (
    About,
    Column,
    Condition,
    Dose,
    Plan,
    Row,
    TablePlan,
    Variant,
)
from frequencyct.metrics import Scores

METRICS = list(Scores._fields)
CONVERGED_DB = 0.2
"""A fit has converged if half as many steps give a PSNR within this."""


@dataclass(frozen=True, eq=False)
class Entry:
    """One row in one column. ``cells`` are its rows of the results, with SSIM in per cent."""

    row: Row
    variant: Variant
    cells: pd.DataFrame

    @cached_property
    def status(self) -> str:
        found = self.cells.status.unique()
        return str(found[0]) if len(found) == 1 else "incomplete"

    @cached_property
    def mean(self) -> Scores | None:
        """None unless every cell is there: a mean of fewer slices could not be compared."""
        return Scores(*self._by_slice.mean()) if self.status == "ok" else None

    @cached_property
    def std(self) -> Scores | None:
        return Scores(*self._by_slice.std()) if self.mean and len(self._by_slice) > 1 else None

    @cached_property
    def by_patient(self) -> pd.DataFrame:
        return self.cells.groupby("patient")[METRICS].mean()

    @cached_property
    def by_seed(self) -> pd.DataFrame:
        """For each seed, the mean over patients."""
        return self.cells.groupby(["seed", "patient"])[METRICS].mean().groupby("seed").mean()

    @cached_property
    def _by_slice(self) -> pd.DataFrame:
        return self.cells.groupby("slice_index")[METRICS].mean()


@dataclass(frozen=True, eq=False)
class Summary:
    """One column of a table. It has no entries if its dataset is absent.

    ``aside`` are the entries that the table's layout has no place for. ``halves`` has, by variant,
    the mean PSNR of the run with half the steps, or NaN if that is unfinished.
    """

    column: Column
    about: About
    condition: Condition
    entries: list[Entry]
    aside: list[Entry]
    halves: dict[int, float]

    @property
    def title(self) -> str:
        dose, label = self.condition.dose, self.condition.label
        how = "as measured" if dose == "measured" else f"{dose_text(dose)} dose"
        return f"{self.about.title}, {how} {label}".strip()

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
        return len(self.entries[0].by_patient) if self.entries else 0

    def doubling(self, entry: Entry) -> float:
        """What the entry's PSNR gains from its second half of steps, or NaN."""
        half = self.halves.get(entry.row.variant, math.nan)
        return entry.mean.psnr - half if entry.mean else math.nan

    def converged(self, entry: Entry) -> bool:
        """True also where that is not checked."""
        return entry.row.variant not in self.halves or abs(self.doubling(entry)) <= CONVERGED_DB

    @cached_property
    def complete(self) -> dict[int, Entry]:
        """Those that are ranked. By variant, so that a row which a table repeats counts once."""
        ranked = (one for one in reversed(self.entries) if one.mean and self.converged(one))
        return {one.row.variant: one for one in ranked}

    def best(self, metric: str) -> Entry | None:
        """By the table's mean. It needs a rival."""
        sign = -1 if metric == "rmse" else 1
        rivals = sorted(self.complete.values(), key=self.entries.index)
        return max(rivals, key=lambda one: sign * getattr(one.mean, metric)) if rivals[1:] else None

    def against(self, reference: Entry | None, metric: str) -> dict[int, inference.Paired]:
        """Every other variant's paired test. There are none with too few patients."""
        if not (reference and reference.row.variant in self.complete):
            return {}
        scores = pd.DataFrame({v: one.by_patient[metric] for v, one in self.complete.items()})
        return inference.paired(scores, reference.row.variant)

    def reference(self, name: str | None, metric: str) -> Entry | None:
        """What the tests are against: the row of that name if the column has one, else the best."""
        return next(iter(named(self.entries, name)), None) or self.best(metric)


def named(entries: list[Entry], name: str | None) -> list[Entry]:
    """The rows with that title, or else with that method or variant."""
    exact = [one for one in entries if one.variant.title == name]
    return exact or [one for one in entries if name in (one.variant.method, one.variant.name)]


def dose_text(dose: Dose) -> str:
    return dose.replace("real", "real low") if isinstance(dose, str) else f"{100 * dose:g}%"


def summarise(results: Results) -> dict[str, list[Summary]]:
    """The columns of each of the plan's tables, by its name."""
    plan, rows = results.plan, results.indexed.assign(ssim=results.rows.ssim * 100)
    groups = dict(iter(rows.groupby(["dataset", "condition", "variant_index"])))

    def summary(plan: Plan, table: TablePlan, column: Column) -> Summary:
        entries, aside = list[Entry](), list[Entry]()
        condition = plan.conditions[column.condition]
        for row in table.rows:
            cells = groups.get((column.dataset, column.condition, row.variant))
            if cells is not None and not (condition.simulated and row.real_only):
                entry = Entry(row, plan.shown(row).fitted_on(cells.fit_scope.iloc[0]), cells)
                (aside if row.real_only and table.layout == "datasets" else entries).append(entry)
        halves = {}
        for whole, half in table.halves:
            if (cells := groups.get((column.dataset, column.condition, half))) is not None:
                halves[whole] = cells.psnr.mean(skipna=False)
        return Summary(column, plan.about(column.dataset), condition, entries, aside, halves)

    return {one.name: [summary(plan, one, column) for column in one.columns] for one in plan.tables}
