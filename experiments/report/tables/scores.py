"""Tables of scores, in the layouts of the paper's Tables 1, 2 and 3."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import pandas as pd

from frequencyct.experiments.report.results import Results
from frequencyct.experiments.report.tables import captions, inference
from frequencyct.experiments.report.tables.model import (
    NONE,
    SCORES,
    TIED,
    Block,
    Cell,
    Group,
    Table,
    cells,
)
from frequencyct.experiments.report.tables.summary import METRICS, Entry, Summary
from frequencyct.experiments.store.plan import Plan, Row, TablePlan, Variant

_SIDE_BY_SIDE = 3
_SETTING = (
    "budget trained_on fit_scope noise protocol photons electronic_variance geometry projector"
)

Texts = dict[Entry, list[Cell]]


def table(results: Results, planned: TablePlan, columns: list[Summary]) -> Table:
    texts = {entry: own for column in columns for entry, own in marked(column).items()}
    if planned.layout == "datasets":
        rows = [row for row in planned.rows if not row.real_only]
        blocks = [_by_dataset(results.plan, some, columns, texts) for some in _parts(rows)]
    else:
        blocks = [by_method(results.plan, planned, some, texts, SCORES) for some in _parts(columns)]
    seeds, tested = (
        results.rows.seed.nunique(),
        any(c.patients >= inference.FEWEST for c in columns),
    )
    caption = (
        "Mean ± standard deviation over slices"
        + f", each first averaged over {seeds} seeds" * (seeds > 1)
        + ". Bold marks the best mean"
        + (
            f", and {TIED} what is not distinguishable from it (paired t-test over patients, with "
            f"Holm's correction, at {inference.LEVEL:.0%})"
        )
        * tested
        + f". {captions.setting(results, columns)}"
    )
    records = [
        record for column in columns for record in _records(results.plan, planned, column, texts)
    ]
    notes = captions.notes(columns) + captions.of_scores(columns)
    return Table(planned.stem, title(planned), caption, notes, blocks, pd.DataFrame(records))


def title(planned: TablePlan) -> str:
    words = f"Table {planned.name}" * planned.name.isdecimal(), planned.title
    return ". ".join(filter(None, words)) or planned.name


def labelled_columns(
    plan: Plan, summaries: Mapping[str, list[Summary]]
) -> Iterator[tuple[TablePlan, str, Summary]]:
    """Each column of scores, with its table, and a title that names that table if need be."""
    planned = [one for one in plan.tables if one.has_scores]
    for one in planned:
        prefix = f"{title(one).partition('.')[0]}: " * (len(planned) > 1)
        yield from ((one, prefix + column.title, column) for column in summaries[one.name])


def marked(column: Summary) -> Texts:
    """Each entry's scores, with the best in bold."""
    texts: Texts = {entry: [] for entry in column.entries}
    for metric in METRICS:
        best = column.best(metric)
        tests = column.against(best, metric)
        for entry, own in texts.items():
            if entry.mean is None:
                own.append(Cell(entry.status))
                continue
            mean, test = getattr(entry.mean, metric), tests.get(entry.row.variant)
            bold = bool(best and mean == getattr(best.mean, metric) and column.converged(entry))
            text = f"{mean:.2f}" + (f" ± {getattr(entry.std, metric):.2f}" if entry.std else "")
            own.append(
                Cell(text + TIED * bool(test and not bold and test.p_holm >= inference.LEVEL), bold)
            )
    return texts


def by_method(
    plan: Plan, planned: TablePlan, columns: Sequence[Summary], texts: Texts, figures: Sequence[str]
) -> Block:
    """A method that is trained on one dataset and zero-shot on the next gets a row for each."""
    lines: list[tuple[Row, Variant]] = []
    for row in planned.rows:
        own = [one.variant for column in columns for one in column.entries if one.row == row]
        for variant in own or [plan.shown(row)] * (not row.real_only):
            lines += [(row, variant)] * ((row, variant) not in lines)

    def part(column: Summary, row: Row, variant: Variant) -> list[Cell]:
        own = (one for one in column.entries if (one.row, one.variant) == (row, variant))
        return next((texts[one] for one in own if one in texts), _empty(column, len(figures)))

    if planned.layout == "ablation":
        header = ["Method", "Fixed", "Varying"]
        names = [cells(_bare(row, v), row.fixed or NONE, row.varying or NONE) for row, v in lines]
    else:
        header, names = ["Method", "Trained on"], [cells(v.title, v.trained_on) for _, v in lines]
    groups = [Group(c.title, list(figures), [part(c, *line) for line in lines]) for c in columns]
    return Block(Group("", header, names), groups)


def _by_dataset(plan: Plan, rows: Sequence[Row], columns: list[Summary], texts: Texts) -> Block:
    def part(column: Summary, row: Row) -> list[Cell]:
        return next((texts[one] for one in column.entries if one.row == row), _empty(column))

    def heading(row: Row) -> str:
        own = [one.variant for column in columns for one in column.entries if one.row == row]
        return " or ".join({one.title: None for one in own or [plan.shown(row)]})

    groups = [Group(heading(row), list(SCORES), [part(c, row) for c in columns]) for row in rows]
    return Block(Group("", ["Dataset"], [cells(column.title) for column in columns]), groups)


def _bare(row: Row, variant: Variant) -> str:
    """Its title, without the options that have columns of their own."""
    spelt = f"{row.fixed} {row.varying}".split()
    return " ".join(word for word in variant.title.split() if word not in spelt)


def _empty(column: Summary, count: int = len(SCORES)) -> list[Cell]:
    return cells("absent" if column.column.absent else NONE) * count


def _records(plan: Plan, planned: TablePlan, column: Summary, texts: Texts) -> list[dict[str, Any]]:
    def start(variant: Variant, status: str) -> dict[str, Any]:
        where = {"dataset": column.about.name, "dose": column.condition.dose}
        blank = {name + end: None for name in METRICS for end in ("", "_std")}
        return (
            where
            | {"method": variant.method, "variant": variant.label}
            | blank
            | {"status": status}
        )

    if column.column.absent:
        return [start(plan.shown(row), "absent") for row in planned.rows if not row.real_only]
    records = []
    for entry in (*column.entries, *column.aside):
        record, own = start(entry.variant, entry.status), entry.cells
        for k, name in enumerate(METRICS):
            record[name], record[f"{name}_std"] = (
                entry.mean and entry.mean[k],
                entry.std and entry.std[k],
            )
        record |= {
            "slices": own.slice_index.nunique(),
            "patients": column.patients,
            "seeds": own.seed.nunique(),
        }
        record |= own.iloc[0][_SETTING.split()].to_dict()
        for name, cell in zip(METRICS, texts.get(entry, ()), strict=False):
            record[f"{name}_mark"] = "best" if cell.bold else "tied" * cell.text.endswith(TIED)
        records.append(record)
    return records


def _parts(items: Sequence[Any]) -> list[Sequence[Any]]:
    return [items[k : k + _SIDE_BY_SIDE] for k in range(0, len(items), _SIDE_BY_SIDE)]
