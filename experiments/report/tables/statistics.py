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
    Cell,
    Group,
    Table,
    cells,
    number,
)
from frequencyct.experiments.report.tables.summary import METRICS, Summary
from frequencyct.experiments.store.plan import TablePlan

_HEADER = [
    "PSNR (dB)",
    "95% interval",
    "SD of patients",
    "SD of seeds",
    "Difference",
    "95% interval",
    "p",
    "Holm's p",
]
_UNTESTED = Paired(*[math.nan] * len(Paired._fields))


def table(results: Results, summaries: Mapping[str, list[Summary]], against: str | None) -> Table:
    blocks, records, columns = [], [], []
    for one, title, column in scores.labelled_columns(results.plan, summaries):
        if column.entries:
            own = {metric: _records(one, column, against, metric) for metric in METRICS}
            blocks.append(_block(title, own["psnr"]))
            records += [record for some in own.values() for record in some]
            columns.append(column)
    caption = (
        "Each patient counts once, as the mean of its slices and seeds. Intervals are Student's. "
        "The SD of seeds is that of the mean over patients. Differences have a two-sided paired "
        "t-test, and Holm's correction is over the tests of one block. The CSV file has SSIM and "
        f"RMSE too. {captions.setting(results, list({c.title: c for c in columns}.values()))}"
    )
    notes = captions.notes(columns) + captions.too_few(columns)
    return Table(
        "statistics", "Statistics by patient", caption, notes, blocks, pd.DataFrame(records)
    )


def _records(
    planned: TablePlan, column: Summary, against: str | None, metric: str
) -> list[dict[str, Any]]:
    reference = column.reference(against, metric)
    tests, enough = column.against(reference, metric), column.patients >= inference.FEWEST
    records = []
    for entry in {one.row.variant: one for one in column.entries}.values():
        values = entry.by_patient[metric] if entry.mean else pd.Series(math.nan)
        low, high = inference.interval(values) if enough and entry.mean else (math.nan, math.nan)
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
                "metric": metric,
                "patients": column.patients,
                "mean": values.mean(),
                "low": low,
                "high": high,
                "patient_sd": values.std(),
                "seed_sd": entry.by_seed[metric].std() if entry.mean else math.nan,
                "against": reference.variant.title if reference and tests else "",
                "difference": test.difference,
                "difference_low": test.low,
                "difference_high": test.high,
                "p": test.p,
                "p_holm": test.p_holm,
            }
        )
    return records


def _block(title: str, records: list[dict[str, Any]]) -> Block:
    def span(low: float, high: float, style: str) -> str:
        return NONE if math.isnan(low) else f"{number(low, style)} to {number(high, style)}"

    def line(one: dict[str, Any]) -> list[Cell]:
        return cells(
            number(one["mean"]) if one["status"] == "ok" else one["status"],
            span(one["low"], one["high"], ".2f"),
            number(one["patient_sd"]),
            number(one["seed_sd"], ".3f"),
            number(one["difference"], "+.2f"),
            span(one["difference_low"], one["difference_high"], "+.2f"),
            *("< 0.001" if p < 0.001 else number(p, ".3f") for p in (one["p"], one["p_holm"])),
        )

    first = records[0]
    if first["against"]:
        title += f", against {first['against']}"
    elif first["patients"] < inference.FEWEST:
        title += ": too few patients to test"
    names = Group("", ["Method"], [cells(one["title"]) for one in records])
    return Block(names, [Group(title, _HEADER, list(map(line, records)))])
