"""What a sweep leaves for people: metrics.csv, the tables, report.html and the figures."""

from collections.abc import Mapping
from pathlib import Path

from frequencyct import options
from frequencyct.errors import require
from frequencyct.experiments import console
from frequencyct.experiments.config import view
from frequencyct.experiments.report import page, roi_scores, shots
from frequencyct.experiments.report.results import Results
from frequencyct.experiments.report.tables import (
    combined,
    costs,
    latex,
    regions,
    render,
    reproduction,
    scores,
    statistics,
    task,
)
from frequencyct.experiments.report.tables.model import Table
from frequencyct.experiments.report.tables.summary import Summary, summarise
from frequencyct.experiments.store.outputs import Outputs
from frequencyct.experiments.store.plan import Plan, TablePlan

# Any other layout is one of scores.
_MAKERS = {"cost": costs.table, "regions": regions.table, "combined": combined.table}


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
    roi_scores.check(plan)


def write(results: Results, study: str, folder: Path | None = None, show: bool = True) -> None:
    """Write that study's files, by default beside its store, and ``show`` its tables."""
    plan, out = results.plan, folder or results.store.out
    chosen, summaries = view.build(plan.view), summarise(results)
    tasks = task.measure_all(results, summaries)
    own = [_planned(results, one, summaries[one.name], tasks) for one in plan.tables]
    others = (
        reproduction.table(results, summaries),
        statistics.table(results, summaries, chosen.against),
    )
    tables = [table for some in own for table in some] + [
        one for one in others if one and one.blocks
    ]
    texts = {"metrics.csv": render.csv_text(results.rows), "tables/all.tex": latex.document(tables)}
    for table in tables:
        texts[f"tables/{table.stem}.md"] = render.markdown(table)
        texts[f"tables/{table.stem}.tex"] = latex.table(table)
        texts[f"tables/{table.stem}.csv"] = render.csv_text(table.frame)
    picked = shots.choose(results, summaries, chosen.figure)
    files = _physics(results, summaries, picked, tasks)
    pictures = {Path(name).stem: data for name, data in files.items() if name.endswith(".png")}
    texts["report.html"] = page.html(results, summaries, tables, picked, chosen, pictures)
    files = {name: text.encode(errors="backslashreplace") for name, text in texts.items()} | files
    if chosen.figures and picked:
        from frequencyct.experiments.report import figures

        files |= figures.files(lambda: figures.of_paper(picked, chosen.figure))
    outputs = Outputs(results.store, study, out)
    outputs.replace_report(files)
    if show:
        for some, planned in zip(own, plan.tables, strict=True):
            aside = planned.traits.costs or _only_for_doses(plan, planned)
            for table in some if planned.name.isdecimal() or not aside else ():
                render.show(table)
        written = dict.fromkeys(name.partition("/")[0] for name in files)
        console.out.print(f"\nWrote {', '.join(written)} in {out}.")
    for notice in outputs.notices:
        console.err.print(console.one_line(notice))
    for name, cause in results.scorer.failures.items():
        console.err.print(f"The metric {name} failed: {cause}")


def _only_for_doses(plan: Plan, planned: TablePlan) -> bool:
    """Whether it is FBP's curve, from which the other tables read their saved doses."""
    methods = {plan.variants[row.variant].method for row in planned.rows}
    return planned.traits.lesions and methods == {"fbp"} and planned is not plan.tables[0]


def _planned(
    results: Results, planned: TablePlan, columns: list[Summary], tasks: task.Tasks
) -> list[Table]:
    if planned.traits.lesions:
        return task.tables(results, planned, columns, tasks)
    return [_MAKERS.get(planned.layout, scores.table)(results, planned, columns)]


def _physics(
    results: Results,
    summaries: Mapping[str, list[Summary]],
    picked: list[shots.Shot],
    tasks: task.Tasks,
) -> dict[str, bytes]:
    """The figures that belong to tables of regions and of tasks."""
    shown = picked if results.plan.measures_rois else []
    if not (shown or tasks):
        return {}
    from frequencyct.experiments.report import figures, physics

    columns = [column for own in summaries.values() for column in own]
    return figures.files(
        lambda: (physics.of_regions(shown) if shown else {}) | physics.of_task(columns, tasks)
    )
