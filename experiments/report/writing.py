"""What a sweep leaves for people: metrics.csv, the tables, report.html and the figures."""

from collections.abc import Mapping
from itertools import chain
from pathlib import Path

from frequencyct import options
from frequencyct.errors import require
from frequencyct.experiments import console
from frequencyct.experiments.config import view
from frequencyct.experiments.report import page, roi_scores, shown_scans
from frequencyct.experiments.report.results import Results
from frequencyct.experiments.report.tables import (
    combined,
    costs,
    detectability,
    latex,
    render,
    reproduction,
    rois,
    scores,
    statistics,
)
from frequencyct.experiments.report.tables.model import Table
from frequencyct.experiments.report.tables.summary import ColumnSummary, summarise
from frequencyct.experiments.store.outputs import Outputs
from frequencyct.experiments.store.plan import Plan, TablePlan

# Any other layout is one of scores.
_MAKERS = {"cost": costs.table, "regions": rois.table, "combined": combined.table}


def check(plan: Plan) -> None:
    """Refuse names of rows and scans that the plan lacks, before any work."""
    chosen = view.build(plan.view)
    rows = [plan.shown(row) for table in plan.tables for row in table.rows]
    titles = {row.title for row in rows}
    for name in filter(None, [chosen.against, *(chosen.figure.methods or ())]):
        options.require_known("row", name, titles | {row.name or row.method for row in rows})
        alike = sorted({row.title for row in rows if name == (row.name or row.method)})
        require(
            name != chosen.against or name in titles or len(alike) == 1,
            f"against={name} fits several rows. Give one, in quotes: {'; '.join(alike)}",
        )
    shown_scans.candidates(plan, chosen.figure)
    roi_scores.check(plan)


def write(results: Results, study: str, folder: Path | None = None, show: bool = True) -> None:
    """Write that study's files, by default beside its store, and ``show`` its tables."""
    plan, out = results.plan, folder or results.store.out
    chosen, summaries = view.build(plan.view), summarise(results)
    tasks = detectability.measure_all(results, summaries)
    groups = [_tables_of(results, table, summaries[table.name], tasks) for table in plan.tables]
    others = (
        reproduction.table(results, summaries),
        statistics.table(results, summaries, chosen.against),
    )
    tables = [*chain(*groups), *(table for table in others if table and table.blocks)]
    texts = {"metrics.csv": render.csv_text(results.rows), "tables/all.tex": latex.document(tables)}
    for table in tables:
        texts[f"tables/{table.stem}.md"] = render.markdown(table)
        texts[f"tables/{table.stem}.tex"] = latex.table(table)
        texts[f"tables/{table.stem}.csv"] = render.csv_text(table.frame)
    picked = shown_scans.choose(results, summaries, chosen.figure)
    files = _quality_figures(results, summaries, picked, tasks)
    pictures = {Path(name).stem: data for name, data in files.items() if name.endswith(".png")}
    texts["report.html"] = page.html(results, summaries, tables, picked, chosen, pictures)
    files = {name: text.encode(errors="backslashreplace") for name, text in texts.items()} | files
    if chosen.figures and picked:
        from frequencyct.experiments.report import figures

        files |= figures.files(lambda: figures.of_paper(picked, chosen.figure))
    outputs = Outputs(results.store, study, out)
    outputs.replace_report(files)
    if show:
        for group, planned in zip(groups, plan.tables, strict=True):
            aside = planned.traits.costs or _only_for_doses(plan, planned)
            for table in group if planned.name.isdecimal() or not aside else ():
                render.show(table)
        written = dict.fromkeys(name.partition("/")[0] for name in files)
        console.out.print(f"\nWrote {', '.join(written)} in {out}.")
    for notice in outputs.notices:
        console.err.print(console.one_line(notice))
    for name, cause in results.scorer.failures.items():
        console.err.print(f"The metric {name} failed: {cause}")


def _only_for_doses(plan: Plan, planned: TablePlan) -> bool:
    """Whether the table is only FBP by dose, which other tables need for their dose savings."""
    methods = {plan.variants[row.variant].method for row in planned.rows}
    return planned.traits.lesions and methods == {"fbp"} and planned is not plan.tables[0]


def _tables_of(
    results: Results,
    planned: TablePlan,
    columns: list[ColumnSummary],
    tasks: detectability.MeasuresByEntry,
) -> list[Table]:
    if planned.traits.lesions:
        return detectability.tables(results, planned, columns, tasks)
    return [_MAKERS.get(planned.layout, scores.table)(results, planned, columns)]


def _quality_figures(
    results: Results,
    summaries: Mapping[str, list[ColumnSummary]],
    picked: list[shown_scans.ShownScan],
    tasks: detectability.MeasuresByEntry,
) -> dict[str, bytes]:
    """The figures of ROIs, of the NPS and of the task transfer function."""
    shown = picked if results.plan.measures_rois else []
    if not (shown or tasks):
        return {}
    from frequencyct.experiments.report import figures, quality_figures

    columns = list(chain(*summaries.values()))
    return figures.files(
        lambda: (
            (quality_figures.of_rois(shown) if shown else {})
            | quality_figures.of_task(columns, tasks)
        )
    )
