"""What a sweep leaves for people: metrics.csv, the tables, and which cells are not done."""

from collections import Counter

from frequencyct.experiments import console, render
from frequencyct.experiments.plan import Plan
from frequencyct.experiments.results import Results
from frequencyct.experiments.store import Store, write_atomically
from frequencyct.experiments.tables import summarise


def write(results: Results, show: bool = True) -> None:
    table, out = summarise(results), results.store.out
    files = {
        "metrics.csv": render.csv(results.rows),
        "tables/table1.md": render.markdown(table),
        "tables/table1.tex": render.latex(table),
        "tables/table1.csv": render.csv(table.frame),
    }
    for name, text in files.items():
        write_atomically(out / name, text.encode(errors="backslashreplace"))
    if show:
        render.show(table)
        console.out.print(f"\nWrote {out / 'metrics.csv'} and {out / 'tables'}.")


def show_status(store: Store, plan: Plan) -> Counter[str]:
    """Print the count of each status, every failure, and each reason for skipping."""
    counts: Counter[str] = Counter()
    lines: Counter[str] = Counter()
    for cell in plan.cells:
        record = store.cells.record(cell.key)
        counts[record["status"]] += 1
        if record["status"] == "failed":
            lines[f"failed: {plan.describe(cell)}: {record['reason']}"] += 1
        elif record["status"] == "skipped":
            lines[f"skipped: {plan.variant_of(cell).title}: {record['reason']}"] += 1
    console.out.print(
        f"{console.counted(len(plan.cells), 'cell')}: {counts['ok']} done, "
        f"{counts['missing']} missing, {counts['skipped']} skipped, {counts['failed']} failed."
    )
    for line, times in lines.items():
        console.out.print(console.one_line(line) + (f" ({times} cells)" if times > 1 else ""))
    return counts
