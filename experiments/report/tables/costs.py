"""Time, parameters and memory, in the layout of the paper's Table 4."""

import math
from typing import NamedTuple

import pandas as pd

from frequencyct.experiments.report.results import Results
from frequencyct.experiments.report.tables import captions, scores
from frequencyct.experiments.report.tables.model import (
    NONE,
    Block,
    Group,
    Table,
    TableCell,
    batched,
    cells,
)
from frequencyct.experiments.report.tables.summary import ColumnSummary, Entry
from frequencyct.experiments.store.plan import TablePlan

_ABREAST = 7
_ROWS = ("Time (s)", "of which a shared fit (s)", "Parameters (M)", "Memory (GB)", "Cells timed")


class MethodCost(NamedTuple):
    """A row's cost on one kind of hardware. ``seconds`` is NaN if its fit ran on another kind."""

    hardware: str
    seconds: float
    fit_seconds: float
    parameters: float
    memory_mb: float
    cells: int
    warm: bool


def of(entry: Entry) -> list[MethodCost]:
    """The entry's cost on each kind of hardware.

    A process's first cell of a method includes imports and compiling, so it counts only if there is
    no other.
    """
    found = []
    for hardware, timed in entry.cells.dropna(subset="seconds").groupby("hardware", sort=False):
        warm = timed[~timed["first"].astype(bool)]
        timed = warm if len(warm) else timed
        here = timed[timed.fit_hardware.isin(["", hardware])]
        fit = float(here.fit_seconds.mean())
        seconds = (here.seconds + here.fit_seconds.fillna(0)).mean()
        size = timed.parameters.max(), timed.own_memory_mb.max()
        found.append(MethodCost(hardware, seconds, fit, *size, len(here), bool(len(warm))))
    return found


def table(results: Results, planned: TablePlan, columns: list[ColumnSummary]) -> Table:
    """The cost of each method in the table's only column."""
    (column,) = columns
    every = [(entry, cost) for entry in column.entries for cost in of(entry)]
    names = Group("", ["Method"], [cells(name) for name in _ROWS])
    blocks = []
    for hardware in {cost.hardware: None for _, cost in every}:
        on_hardware = [(entry, cost) for entry, cost in every if cost.hardware == hardware]
        for some in batched(on_hardware, _ABREAST):
            rows = [list(row) for row in zip(*(_texts(cost) for _, cost in some), strict=True)]
            header = [entry.variant.title for entry, _ in some]
            blocks.append(Block(names, [Group(hardware, header, rows)], wide=True))
    caption = (
        "Time is the fit plus the mean of one slice, without warm-up and simulation. Parameters "
        "are those that were trained. Memory is the method's own peak: of the process on a CPU, "
        "and of tensors on a GPU. Each kind of hardware stands apart. "
        f"{captions.setting(results, columns)}"
    )
    remarks = {
        "Only a process's first cell was timed, with the method's own warm-up, for": [
            entry for entry, cost in every if not cost.warm
        ],
        "The fit ran on other hardware than the slices, so there is no sum, for": [
            entry for entry, cost in every if math.isnan(cost.seconds)
        ],
        "There is no timing for": [entry for entry in column.entries if not of(entry)],
    }
    notes = captions.notes(columns) + [
        f"{text} {', '.join({entry.variant.title: None for entry in entries})}."
        for text, entries in remarks.items()
        if entries
    ]
    records = [
        (
            column.about.name,
            column.condition.dose,
            entry.variant.method,
            entry.variant.label,
            entry.variant.budget,
            *cost,
        )
        for entry, cost in every
    ]
    frame = pd.DataFrame(
        records, columns=["dataset", "dose", "method", "variant", "budget", *MethodCost._fields]
    )
    return Table(planned.stem, scores.title(planned), caption, notes, blocks, frame)


def rounded(value: float) -> str:
    """The value with three significant digits or as a whole number, or a dash unless above 0."""
    if not value > 0:
        return NONE
    return f"{value:,.{min(max(2 - math.floor(math.log10(value)), 0), 4)}f}"


def _texts(cost: MethodCost) -> list[TableCell]:
    values = cost.seconds, cost.fit_seconds, cost.parameters / 1e6
    memory = NONE if math.isnan(cost.memory_mb) else f"{cost.memory_mb / 1e3:.2f}"
    return cells(*map(rounded, values), memory, str(cost.cells))
