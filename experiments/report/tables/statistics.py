"""The table of intervals and paired tests, by patient."""

import math
from collections.abc import Mapping
from typing import Any

import pandas as pd

from frequencyct.experiments.report.results import Results
from frequencyct.experiments.report.tables import captions, inference, scores
from frequencyct.experiments.report.tables.inference import Paired
from frequencyct.experiments.report.tables.model import (
    NONE,
    Block,
    Group,
    Table,
    TableCell,
    cells,
    number,
    style_for,
)
from frequencyct.experiments.report.tables.summary import ColumnSummary
from frequencyct.experiments.store.plan import PlannedMetric, TablePlan
from frequencyct.metrics import Scores

_UNTESTED = Paired(*[math.nan] * len(Paired._fields))


def table(
    results: Results, summaries: Mapping[str, list[ColumnSummary]], against: str | None
) -> Table:
    """A block for each column and each `featured` metric. The CSV file has every chosen metric."""
    blocks, records, columns = [], [], []
    for planned, title, column in scores.labelled_columns(results.plan, summaries):
        for metric in results.scorer.chosen if column.entries else ():
            records += (lines := _records(planned, column, against, metric))
            if metric in featured(results):
                blocks.append(_block(title, lines, metric, column.on_log_scale(metric)))
        columns += [column] * bool(column.entries)
    others = [m.name.upper() for m in results.scorer.chosen if m not in featured(results)]
    caption = (
        "Each patient counts once, as the mean of its slices and seeds. Intervals are Student's. "
        "The SD of seeds is that of the mean over patients. Differences have a two-sided paired "
        "t-test, and Holm's correction is over the tests of one block. "
        + f"The CSV file has {' and '.join(others)} too. " * bool(others)
        + captions.setting(results, list({c.title: c for c in columns}.values()))
    )
    notes = captions.notes(columns) + captions.too_few(columns)
    return Table(
        "statistics", "Statistics by patient", caption, notes, blocks, pd.DataFrame(records)
    )


def featured(results: Results) -> list[PlannedMetric]:
    """The metrics that get blocks here and charts on the page: the first, and every plugin."""
    first, *rest = results.scorer.chosen
    return [first, *(metric for metric in rest if metric.name not in Scores._fields)]


def _records(
    planned: TablePlan, column: ColumnSummary, against: str | None, metric: PlannedMetric
) -> list[dict[str, Any]]:
    reference = column.reference(against, metric)
    tests, enough = column.against(reference, metric), column.patients >= inference.FEWEST
    records = []
    for entry in {entry.row.variant: entry for entry in column.entries}.values():
        values = entry.by_patient[metric.name]
        low, high = inference.interval(values) if enough else (math.nan, math.nan)
        test = tests.get(entry.row.variant, _UNTESTED)
        records.append(
            {
                "table": planned.name,
                "dataset": column.about.name,
                "dose": column.condition.dose,
                "simulation": column.condition.label,
                "method": entry.variant.method,
                "variant": entry.variant.label,
                "title": entry.variant.title,
                "status": entry.status,
                "metric": metric.name,
                "patients": column.patients,
                "mean": values.mean(),
                "low": low,
                "high": high,
                "patient_sd": values.std(),
                "seed_sd": entry.by_seed[metric.name].std(),
                "against": reference.variant.title if reference and tests else "",
                "difference": test.difference,
                "difference_low": test.low,
                "difference_high": test.high,
                "p": test.p,
                "p_holm": test.p_holm,
                "ratio": test.ratio,
                "ratio_low": test.ratio_low,
                "ratio_high": test.ratio_high,
            }
        )
    return records


def _block(title: str, records: list[dict[str, Any]], metric: PlannedMetric, ratios: bool) -> Block:
    style = style_for(record["mean"] for record in records)
    finer = f".{int(style[1:-1]) + 1}f"
    gap, gap_style = ("ratio", ".3f") if ratios else ("difference", f"+{style}")

    def span(low: float, high: float, style: str) -> str:
        return NONE if math.isnan(low) else f"{number(low, style)} to {number(high, style)}"

    def line(record: dict[str, Any]) -> list[TableCell]:
        return cells(
            number(record["mean"], style) if record["status"] == "ok" else record["status"],
            span(record["low"], record["high"], style),
            number(record["patient_sd"], style),
            number(record["seed_sd"], finer),
            number(record[gap], gap_style),
            span(record[f"{gap}_low"], record[f"{gap}_high"], gap_style),
            *(
                "< 0.001" if p < 0.001 else number(p, ".3f")
                for p in (record["p"], record["p_holm"])
            ),
        )

    first = records[0]
    if first["against"]:
        title += f", against {first['against']}"
    elif first["patients"] < inference.FEWEST:
        title += ": too few patients to test"
    header = [metric.title, "95% interval", "SD of patients", "SD of seeds"]
    header += [gap.capitalize(), "95% interval", "p", "Holm's p"]
    names = Group("", ["Method"], [cells(record["title"]) for record in records])
    return Block(names, [Group(title, header, list(map(line, records)))])
