"""The tables of task-based measures: NPS, detectability, dose saved, and TTF by contrast."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from frequencyct.experiments.console import counted
from frequencyct.experiments.report import detection
from frequencyct.experiments.report.detection import OBSERVERS, TaskMeasures
from frequencyct.experiments.report.results import Results
from frequencyct.experiments.report.tables import captions, scores
from frequencyct.experiments.report.tables.model import NONE, Table, cells, number
from frequencyct.experiments.report.tables.summary import ColumnSummary, Entry
from frequencyct.experiments.store.acquisitions.lesions import marks_of
from frequencyct.experiments.store.plan import TablePlan
from frequencyct.metrics import observers
from frequencyct.metrics.observers import ValueWithInterval

MeasuresByEntry = dict[Entry, TaskMeasures]

_HEADERS = (
    ("Noise (HU)", "NPS mean frequency (1/mm)", "Bias (HU)", "Contrast kept (%)"),
    *((f"{name} d'", f"{name} AUC", "Dose saved (%)") for name in map(str.upper, OBSERVERS)),
)
_CAPTION = (
    "Lesions were inserted before projection at half of the sites, and every method was fitted "
    "again for each draw of the noise. Noise and bias are those of the empty sites. CHO is a "
    "Hotelling observer on five Laguerre-Gauss channels, rating sites that it was not trained on, "
    "and NPW a non-prewhitening one. Brackets hold 95% intervals over sites. Dose saved is against "
    "the dose at which FBP has the same d'; its interval leaves out the error of FBP's own curve."
)


def measure_all(results: Results, summaries: Mapping[str, list[ColumnSummary]]) -> MeasuresByEntry:
    """The measures of every finished row in the plan's task tables."""
    names = [planned.name for planned in results.plan.tables if planned.traits.lesions]
    entries = (entry for name in names for column in summaries[name] for entry in column.entries)
    return {
        entry: detection.measure(results, entry.cells) for entry in entries if entry.status == "ok"
    }


def tables(
    results: Results, planned: TablePlan, columns: list[ColumnSummary], tasks: MeasuresByEntry
) -> list[Table]:
    """The table of detectability, and that of the TTF if a column has rods."""
    plan, blocks, records, counts = results.plan, [], [], {}
    for column in columns:
        parts: list[scores.Texts] = [{}, {}, {}]
        for entry in column.entries:
            record, rows = column.names(entry), [[entry.status] * n for n in (4, 3, 3)]
            if task := tasks.get(entry):
                saved = {
                    name: _saved(results, column, task, name, tasks) for name in task.detection
                }
                record |= _figures(task, saved)
                rows = [
                    _image_texts(task),
                    *(_observer_texts(task, name, saved) for name in OBSERVERS),
                ]
                counts[column.about.title] = (
                    f"{counted(task.lesions, 'lesion')} in {counted(task.draws, 'draw')}"
                )
            for part, row in zip(parts, rows, strict=True):
                part[entry] = cells(*row)
            records.append(record)
        for texts, header in zip(parts, _HEADERS, strict=True):
            blocks.append(scores.by_method(plan, planned, [column], texts, header))
    sites = (mark for where in plan.slices for mark in marks_of(where) if mark.kind == "site")
    marks = {(site.diameter_mm, site.contrast_hu) for site in sites if site.contrast_hu}
    kinds = ", ".join(f"{mm:g} mm and {hu:+g} HU" for mm, hu in sorted(marks))
    setting = captions.setting(results, columns, scored=False)
    counted_in = "; ".join(f"{title} has {text}" for title, text in counts.items())
    notes = captions.notes(columns)
    if any(
        entry in tasks and not tasks[entry].detection
        for column in columns
        for entry in column.entries
    ):
        notes.append(f"An observer needs {observers.FEWEST} lesions, and as many empty sites.")
    caption = (
        f"{_CAPTION} " + f"The lesions are of {kinds}: {counted_in}. " * bool(counts) + setting
    )
    main = Table(planned.stem, scores.title(planned), caption, notes, blocks, pd.DataFrame(records))
    with_rods = [
        column for column in columns if any(tasks[e].rods for e in column.entries if e in tasks)
    ]
    return [main, *([_transfer(results, planned, with_rods, tasks)] if with_rods else [])]


def _transfer(
    results: Results, planned: TablePlan, columns: list[ColumnSummary], tasks: MeasuresByEntry
) -> Table:
    blocks, records = [], []
    for column in columns:
        rods_by_entry = {entry: tasks[entry].rods for entry in column.entries if entry in tasks}
        contrasts = sorted(next(iter(rods_by_entry.values())))
        found = {
            entry: [(rods[hu].transfer.falls_to(0.5), rods[hu].bias) for hu in contrasts]
            for entry, rods in rods_by_entry.items()
        }
        for k, (name, style) in enumerate((("TTF50", ".3f"), ("Bias", "+.1f"))):
            texts = {
                e: cells(*(number(pair[k], style) for pair in row)) for e, row in found.items()
            }
            header = [f"{name} at {hu:+g} HU" for hu in contrasts]
            blocks.append(scores.by_method(results.plan, planned, [column], texts, header))
        records += [
            column.names(entry) | {"contrast_hu": hu, "ttf50": half, "bias": bias}
            for entry, row in found.items()
            for hu, (half, bias) in zip(contrasts, row, strict=True)
        ]
    caption = (
        "TTF50 is the frequency, in cycles a mm, at which the task transfer function of the rods' "
        "edges falls to a half, in the mean of the draws. Bias is the error of their cores in HU. "
        + captions.setting(results, columns, scored=False)
    )
    title = f"Transfer and bias by contrast: {scores.title(planned)}"
    notes = captions.notes(columns)
    return Table(f"{planned.stem}-transfer", title, caption, notes, blocks, pd.DataFrame(records))


def _saved(
    results: Results, column: ColumnSummary, task: TaskMeasures, name: str, tasks: MeasuresByEntry
) -> ValueWithInterval | None:
    """The dose saved (%) against the dose at which FBP has the same d' for that observer.

    It is None without plain FBP at two doses. A value beyond FBP's curve is infinite.
    """
    curve = {}
    for entry, other in tasks.items():
        first = entry.cells.iloc[0]
        condition = results.plan.conditions[first.condition]
        alike = (
            first.dataset == column.about.name
            and condition.simulation == column.condition.simulation
        )
        if (
            alike
            and entry.variant.method == "fbp"
            and not entry.variant.overrides
            and other.detection
        ):
            curve[condition.dose] = other.detection[name][0].value
    if len(curve) < 2:
        return None
    doses, indices = np.array(list(curve.items())).T
    dose = float(column.condition.dose)

    def saved(d_prime: float) -> float:
        fbp_dose = observers.equivalent_dose(d_prime, doses, indices)
        if fbp_dose == math.inf:
            return math.inf
        return 100 * (1 - dose / fbp_dose) if fbp_dose else -math.inf

    return ValueWithInterval(*map(saved, task.detection[name][0]))


def _image_texts(task: TaskMeasures) -> list[str]:
    kept = task.kept and ValueWithInterval(*(100 * share for share in task.kept))
    return [
        number(task.noise, ".1f"),
        number(task.noise_frequency, ".3f"),
        number(task.bias, "+.1f"),
        _text(kept, ".0f"),
    ]


def _observer_texts(
    task: TaskMeasures, name: str, saved: Mapping[str, ValueWithInterval | None]
) -> list[str]:
    index, area = task.detection.get(name, (None, None))
    return [_text(index, ".2f"), _text(area, ".3f"), _text(saved.get(name), ".0f")]


def _text(estimate: ValueWithInterval | None, style: str) -> str:
    if not estimate:
        return NONE
    beyond = {math.inf: "above", -math.inf: "below"}
    value, low, high = (beyond.get(figure) or number(figure, style) for figure in estimate)
    return f"{value} [{low}, {high}]"


def _figures(task: TaskMeasures, saved: Mapping[str, ValueWithInterval | None]) -> dict[str, Any]:
    estimates = {"contrast_kept": task.kept}
    for name, (index, area) in task.detection.items():
        estimates |= {f"{name}_d": index, f"{name}_auc": area, f"{name}_dose_saved": saved[name]}
    plain = {
        name: getattr(task, name)
        for name in ("lesions", "draws", "noise", "noise_frequency", "bias")
    }
    return plain | {
        name + end: value
        for name, estimate in estimates.items()
        for end, value in zip(("", "_low", "_high"), estimate or (), strict=False)
    }
