"""Tables of scores, in the layouts of the paper's Tables 1, 2 and 3."""

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import pandas as pd

from frequencyct.experiments.report.results import Results
from frequencyct.experiments.report.tables import captions, inference
from frequencyct.experiments.report.tables.model import (
    NONE,
    TIED,
    Block,
    Group,
    Table,
    TableCell,
    batched,
    cells,
    style_for,
)
from frequencyct.experiments.report.tables.summary import ColumnSummary, Entry
from frequencyct.experiments.store.plan import Plan, PlannedMetric, Row, TablePlan, Variant

_FIGURES_ABREAST = 9
_SETTING = (
    "budget trained_on fit_scope noise protocol photons electronic_variance geometry projector"
)

Texts = dict[Entry, list[TableCell]]


def table(results: Results, planned: TablePlan, columns: list[ColumnSummary]) -> Table:
    """The chosen metrics of each row in each column."""
    metrics = results.scorer.chosen
    header = [metric.title for metric in metrics]
    texts = {e: marks for column in columns for e, marks in marked(column, metrics).items()}
    abreast = min(max(_FIGURES_ABREAST // len(metrics), 1), 3)
    if planned.traits.transposed:
        rows = batched([row for row in planned.rows if not row.added], abreast)
        blocks = [_by_dataset(results.plan, some, columns, texts, header) for some in rows]
    else:
        parts = batched(columns, abreast)
        blocks = [by_method(results.plan, planned, some, texts, header) for some in parts]
    seeds = results.indexed.seed.nunique()
    tested = any(column.patients >= inference.FEWEST for column in columns)
    ratios = " and ".join(metric.name.upper() for metric in metrics if metric.log_scale)
    caption = (
        "Mean ± standard deviation over slices"
        + f", each first averaged over {seeds} seeds" * (seeds > 1)
        + ", with equal weight for each patient. Bold marks the best mean"
        + (
            f", and {TIED} what is not distinguishable from it (paired t-test over patients, with "
            f"Holm's correction, at {inference.LEVEL:.0%})"
        )
        * tested
        + f". {ratios} is ranked and tested on a log scale" * bool(ratios)
        + f". {captions.setting(results, columns)}"
    )
    records = [record for column in columns for record in _records(results, planned, column, texts)]
    notes = captions.notes(columns) + captions.of_scores(results, columns)
    return Table(planned.stem, title(planned), caption, notes, blocks, pd.DataFrame(records))


def title(planned: TablePlan) -> str:
    """The table's title, after its number if it has one."""
    words = f"Table {planned.name}" * planned.name.isdecimal(), planned.title
    return ". ".join(filter(None, words)) or planned.name


def labelled_columns(
    plan: Plan, summaries: Mapping[str, list[ColumnSummary]]
) -> Iterator[tuple[TablePlan, str, ColumnSummary]]:
    """Each column of scores, with its table, and a title that names that table if need be."""
    tables = [planned for planned in plan.tables if planned.traits.scores]
    for planned in tables:
        prefix = f"{title(planned).partition('.')[0]}: " * (len(tables) > 1)
        yield from ((planned, prefix + column.title, column) for column in summaries[planned.name])


def marked(column: ColumnSummary, metrics: Sequence[PlannedMetric]) -> Texts:
    """Each entry's scores, with the best in bold."""
    texts: Texts = {entry: [] for entry in column.entries}
    for metric in metrics:
        name, best = metric.name, column.best(metric)
        tests = column.against(best, metric)
        style = style_for(entry.mean[name] for entry in column.entries)
        for entry, marks in texts.items():
            if not entry.has(name):
                marks.append(TableCell(NONE if entry.status == "ok" else entry.status))
                continue
            mean, std, test = entry.mean[name], entry.std[name], tests.get(entry.row.variant)
            bold = bool(best and mean == best.mean[name] and column.converged(entry))
            text = f"{mean:{style}}" + f" ± {std:{style}}" * (not math.isnan(std))
            tied = bool(test and not bold and test.p_holm >= inference.LEVEL)
            marks.append(TableCell(text + TIED * tied, bold))
    return texts


def by_method(
    plan: Plan,
    planned: TablePlan,
    columns: Sequence[ColumnSummary],
    texts: Texts,
    figures: Sequence[str],
) -> Block:
    """A block with the methods as rows. ``figures`` is the header under each column.

    A method that is trained on one dataset and zero-shot on another gets a row for each.
    """
    lines: list[tuple[Row, Variant]] = []
    for row in planned.rows:
        for variant in _variants(columns, row) or [plan.shown(row)] * (not row.added):
            lines += [(row, variant)] * ((row, variant) not in lines)

    def part(column: ColumnSummary, row: Row, variant: Variant) -> list[TableCell]:
        entry = column.entry(row)
        if entry and entry in texts and entry.variant == variant:
            return texts[entry]
        return _empty(column, len(figures))

    if planned.traits.shows_options:
        header = ["Method", "Fixed", "Varying"]
        names = [cells(_bare(row, v), row.fixed or NONE, row.varying or NONE) for row, v in lines]
    else:
        header, names = ["Method", "Trained on"], [cells(v.title, v.trained_on) for _, v in lines]
    groups = [Group(c.title, list(figures), [part(c, *line) for line in lines]) for c in columns]
    return Block(Group("", header, names), groups)


def _by_dataset(
    plan: Plan, rows: Sequence[Row], columns: list[ColumnSummary], texts: Texts, header: list[str]
) -> Block:
    def part(column: ColumnSummary, row: Row) -> list[TableCell]:
        return texts[entry] if (entry := column.entry(row)) else _empty(column, len(header))

    def heading(row: Row) -> str:
        variants = _variants(columns, row) or [plan.shown(row)]
        return " or ".join(dict.fromkeys(variant.title for variant in variants))

    groups = [Group(heading(row), header, [part(c, row) for c in columns]) for row in rows]
    return Block(Group("", ["Dataset"], [cells(column.title) for column in columns]), groups)


def _variants(columns: Sequence[ColumnSummary], row: Row) -> list[Variant]:
    return [entry.variant for column in columns if (entry := column.entry(row))]


def _bare(row: Row, variant: Variant) -> str:
    """Its title, without the options that have columns of their own."""
    spelt = f"{row.fixed} {row.varying}".split()
    return " ".join(word for word in variant.title.split() if word not in spelt)


def _empty(column: ColumnSummary, count: int) -> list[TableCell]:
    return cells("absent" if column.column.absent else NONE) * count


def _records(
    results: Results, planned: TablePlan, column: ColumnSummary, texts: Texts
) -> list[dict[str, Any]]:
    plan, names = results.plan, [metric.name for metric in results.scorer.chosen]

    def start(variant: Variant, status: str) -> dict[str, Any]:
        where = {"dataset": column.about.name, "dose": column.condition.dose}
        blank = {name + end: None for name in names for end in ("", "_std")}
        return {
            **where,
            "method": variant.method,
            "variant": variant.label,
            **blank,
            "status": status,
        }

    if column.column.absent:
        return [start(plan.shown(row), "absent") for row in planned.rows if not row.added]
    records = []
    for entry in (*column.entries, *column.aside):
        record = start(entry.variant, entry.status)
        for name in names:
            record[name], record[f"{name}_std"] = entry.mean[name], entry.std[name]
        record |= {
            "slices": entry.cells.slice_index.nunique(),
            "patients": column.patients,
            "seeds": entry.cells.seed.nunique(),
        }
        record |= entry.cells.iloc[0][_SETTING.split()].to_dict()
        for name, cell in zip(names, texts.get(entry, ()), strict=False):
            record[f"{name}_mark"] = "best" if cell.bold else "tied" * cell.text.endswith(TIED)
        records.append(record)
    return records
