"""What a sweep leaves for people: metrics.csv, the tables, report.html and the figures."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from frequencyct import options
from frequencyct.errors import require
from frequencyct.experiments import console, load, overrides, status, view
from frequencyct.experiments.plan import Plan
from frequencyct.experiments.report import page, shots
from frequencyct.experiments.results import Results
from frequencyct.experiments.tables import costs, latex, render, reproduction, scores, statistics
from frequencyct.experiments.tables.model import Table
from frequencyct.experiments.tables.summary import Summary, summarise


def check(plan: Plan) -> None:
    """Refuse names of rows and scans that the plan lacks, before any work."""
    chosen = view.build(plan.view)
    for name in filter(None, [chosen.against, *(chosen.figure.methods or ())]):
        rows = [plan.shown(row) for table in plan.tables for row in table.rows]
        titles = {one.title for one in rows}
        options.require_known("row", name, titles | {one.name or one.method for one in rows})
        alike = sorted({one.title for one in rows if name == (one.name or one.method)})
        require(
            name != chosen.against or name in titles or len(alike) == 1,
            f"against={name} fits several rows. Give one, in quotes: {'; '.join(alike)}",
        )
    shots.candidates(plan, chosen.figure)


def write(results: Results, show: bool = True) -> None:
    plan, out = results.plan, results.store.out
    chosen, summaries = view.build(plan.view), summarise(results)
    tables = _tables(results, summaries, chosen.against)
    texts = {"metrics.csv": render.csv_text(results.rows), "tables/all.tex": latex.document(tables)}
    for table in tables:
        texts[f"tables/{table.stem}.md"] = render.markdown(table)
        texts[f"tables/{table.stem}.tex"] = latex.table(table)
        texts[f"tables/{table.stem}.csv"] = render.csv_text(table.frame)
    picked = shots.choose(results, summaries, chosen.figure)
    texts["report.html"] = page.html(results, summaries, tables, picked, chosen)
    files = {name: text.encode(errors="backslashreplace") for name, text in texts.items()}
    if chosen.figures and picked:
        from frequencyct.experiments.report import figures

        files |= figures.draw(results, picked, chosen.figure)
    results.store.publish(files)
    if show:
        for table, planned in zip(tables, plan.tables, strict=False):
            if planned.layout != "cost" or planned.name.isdecimal():
                render.show(table)
        written = dict.fromkeys(name.partition("/")[0] for name in files)
        console.out.print(f"\nWrote {', '.join(written)} in {out}.")


def again(out: Path, arguments: Sequence[str]) -> Counter[str]:
    """``frequencyct report``. Its options go on top of the sweep's, and are not kept."""
    chosen = overrides.single(overrides.parse(arguments))
    for name in chosen:
        options.require_known("option of report", name, ["protocol", *view.NAMES])
    protocol = chosen.pop("protocol", None)
    stored = load(out, protocol and str(protocol))
    drawn = {"figures": True} if any(name.startswith("figure.") for name in chosen) else {}
    plan = replace(stored.plan, view=stored.plan.view | drawn | chosen)
    check(plan)
    results = Results(stored.store, plan, stored.protocol)
    write(results)
    return status.show(results)


def _tables(
    results: Results, summaries: Mapping[str, list[Summary]], against: str | None
) -> list[Table]:
    tables = [
        (costs if one.layout == "cost" else scores).table(results, one, summaries[one.name])
        for one in results.plan.tables
    ]
    others = reproduction.table(results, summaries), statistics.table(results, summaries, against)
    return tables + [table for table in others if table and table.blocks]
