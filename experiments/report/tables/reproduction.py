"""Our scores beside the paper's. A published value only ever stands in a column of its own."""

import math
from collections.abc import Mapping
from dataclasses import asdict
from typing import Any

import pandas as pd

from frequencyct import keys
from frequencyct.experiments.config.overrides import spell_all
from frequencyct.experiments.datasets import published
from frequencyct.experiments.datasets.named import NAMED_DATASETS
from frequencyct.experiments.report.results import Results
from frequencyct.experiments.report.tables import captions, costs, scores
from frequencyct.experiments.report.tables.model import (
    Block,
    Group,
    Table,
    TableCell,
    cells,
    number,
)
from frequencyct.experiments.report.tables.summary import ColumnSummary, Entry
from frequencyct.experiments.store.plan import Variant
from frequencyct.metrics import Scores
from frequencyct.simulate import Simulation

_ABLATED = {"clamp": 1, "n": 4, "radii": [0.5, 0.6]}  # The paper's own settings.
_RAMP = {"window": "ramp", "cutoff": 1, "view_step": 1}
_METRICS = list(Scores._fields)
_MEASURES = {
    "psnr": "PSNR (dB)",
    "gain": "Gain over FBP (dB)",
    "ssim": "SSIM (%)",
    "rmse": "RMSE (HU)",
}
_ASSUMPTIONS = (
    "Assumed, since the paper does not say: the test patients and slices, so ours may be others; "
    "slice thickness and kernel; the fan beam's distances and the detector's width; the photon "
    "count and electronic noise; the ramp filter; the clip to [-1000, 1000] HU and the original "
    "slice as the reference; each baseline's domain; and what `frequencyct methods` lists under "
    "each method's departures. The peak of 2000 HU follows from the paper's own PSNR and RMSE."
)


def table(results: Results, summaries: Mapping[str, list[ColumnSummary]]) -> Table | None:
    """Our scores beside the published ones, or None if no column has published values."""
    plan = results.plan
    merged: dict[
        tuple[str, int], tuple[ColumnSummary, dict[int, tuple[Variant, Entry | None]]]
    ] = {}
    for planned, _, column in scores.labelled_columns(plan, summaries):
        if len(published.of(column.about.published, column.condition.dose)):
            _, lines = merged.setdefault(column.column[:2], (column, {}))
            for row in planned.rows:
                entry = column.entry(row)
                lines.setdefault(row.variant, (entry.variant if entry else plan.shown(row), entry))
    found = {column: _records(column, list(lines.values())) for column, lines in merged.values()}
    if not (found := {column: records for column, records in found.items() if records}):
        return None
    columns = list(found)
    departures = {c.title: _departures(results, c, found[c]) for c in columns if c.entries}
    by_cause: dict[str, list[str]] = {}
    for title, causes in departures.items():
        by_cause.setdefault("; ".join(causes), []).append(title)
    notes = [
        f"Not a reproduction on {' and '.join(titles)}: {why}."
        for why, titles in by_cause.items()
        if why
    ]
    blocks = [_block(column, records) for column, records in found.items()]
    for planned in plan.tables:
        blocks += _costs(summaries[planned.name][0]) if planned.traits.costs else []
    same_data = any(column.about.name == column.about.published for column in columns)
    title = "Reproduction: published and ours"
    if all(departures.values()):
        title = "Comparison with the published values: not a reproduction"
    caption = (
        f"Published values are from {published.SOURCE}, and were not measured here. A difference "
        f"is ours less published. Means are over patients. {captions.setting(results, columns)}"
    )
    fitted = [note for note in captions.of_scores(results, columns) if "FBP row was fitted" in note]
    frame = pd.DataFrame(
        record | {"departures": "; ".join(departures.get(column.title, ()))}
        for column, records in found.items()
        for record in records
    )
    notes = [*notes, *fitted, *captions.notes(columns), _ASSUMPTIONS]
    return Table(
        "reproduction" if same_data else "comparison", title, caption, notes, blocks, frame
    )


def _records(
    column: ColumnSummary, lines: list[tuple[Variant, Entry | None]]
) -> list[dict[str, Any]]:
    theirs = published.of(column.about.published, column.condition.dose).set_index(
        ["method", "settings"]
    )
    plain = (entry for v, entry in lines if v.method == "fbp" and v.fields.items() <= _RAMP.items())
    fbp = next((entry.mean.psnr for entry in plain if entry and entry.has("psnr")), math.nan)
    records = []
    for variant, entry in lines:
        ablated = _ABLATED if variant.method == "frequencyct" else {}
        settings = spell_all(
            {k: variant.fields[k] for k, v in ablated.items() if variant.fields[k] != v}
        )
        if (variant.method, settings) not in theirs.index:
            continue
        paper = theirs.loc[variant.method, settings][_METRICS].to_dict()
        paper["gain"] = paper["psnr"] - theirs.psnr["fbp", ""]
        ours = entry.mean.to_dict() if entry else dict.fromkeys(_METRICS, math.nan)
        ours["gain"] = ours["psnr"] - fbp
        record: dict[str, Any] = {
            "dataset": column.about.name,
            "published_dataset": column.about.published,
            "dose": column.condition.dose,
            "method": variant.method,
            "variant": variant.label,
            "title": variant.title,
            "status": entry.status if entry else "absent",
            "budget": variant.budget,
            "altered": bool(
                variant.overrides.keys() - ablated.keys() or variant.noise != "estimated"
            )
            or bool(entry and entry.cells.fit_scope.iloc[0] != variant.fit_scope),
        }
        for name in _MEASURES:
            record |= {f"{name}_published": round(paper[name], 2), f"{name}_ours": ours[name]}
            record[f"{name}_difference"] = ours[name] - paper[name]
        records.append(record)
    return records


def _departures(
    results: Results, column: ColumnSummary, records: list[dict[str, Any]]
) -> list[str]:
    """How this column's run differs from our fixed attempt at the paper's setting."""
    usual = keys.canonical(asdict(Simulation()))
    scanner = {
        k: v for k, v in column.condition.simulation.items() if v != usual[k] and k != "photons"
    }
    unfitted = column.kind.counts_photons and not column.column.basis.startswith("fitted")
    found = [
        *column.about.departures,
        *{
            f"budget={record['budget']}": None
            for record in records
            if record["budget"] != "published"
        },
        f"protocol={results.protocol}" * (results.protocol != "paper"),
        spell_all(scanner),
        "a photon count that was not fitted to these data" * unfitted,
        "methods with other options or fits than their own"
        * any(record["altered"] for record in records),
    ]
    return list(filter(None, found))


def _block(column: ColumnSummary, records: list[dict[str, Any]]) -> Block:
    def line(record: dict[str, Any], name: str) -> list[TableCell]:
        ours = number(record[f"{name}_ours"]) if record["status"] == "ok" else record["status"]
        return cells(
            number(record[f"{name}_published"]), ours, number(record[f"{name}_difference"], "+.2f")
        )

    title = column.title
    if column.about.name != column.about.published:
        title += f", beside the published {NAMED_DATASETS[str(column.about.published)].title}"
    header = ["Published", "Ours", "Diff."]
    groups = [
        Group(text, header, [line(record, name) for record in records])
        for name, text in _MEASURES.items()
    ]
    return Block(Group(title, ["Method"], [cells(record["title"]) for record in records]), groups)


def _costs(column: ColumnSummary) -> list[Block]:
    """Times on other hardware cannot be subtracted, so these have no difference."""
    paper = published.costs()
    timed = [
        (e, cost) for e in column.entries if e.variant.method in paper.index for cost in costs.of(e)
    ]
    measures = (
        ("Time (s)", paper.seconds, [cost.seconds for _, cost in timed]),
        ("Parameters (M)", paper.million_parameters, [cost.parameters / 1e6 for _, cost in timed]),
        ("Memory (GB)", paper.memory_gb, [cost.memory_mb / 1e3 for _, cost in timed]),
    )
    groups = []
    for title, theirs, ours in measures:
        values = zip((theirs[entry.variant.method] for entry, _ in timed), ours, strict=True)
        rows = [cells(number(a, ".10g"), costs.rounded(b)) for a, b in values]
        groups.append(Group(title, ["Published", "Ours"], rows))
    names = [cells(entry.variant.title, cost.hardware) for entry, cost in timed]
    title = f"Costs: published on an RTX 4090D, ours on {column.title}"
    return [Block(Group(title, ["Method", "Our hardware"], names), groups)] * bool(timed)
