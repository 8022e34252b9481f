"""``frequencyct status``: which cells are not done, and why."""

from collections import Counter
from pathlib import Path

from frequencyct.experiments import console, load
from frequencyct.experiments.report.results import Results
from frequencyct.experiments.run.cluster import slurm


def status(folder: Path) -> Counter[str]:
    """Print the state of the sweep in ``folder`` and of its SLURM jobs. Returns `show`'s counts."""
    counts = show(results := load(folder))
    if arrays := slurm.still_queued(results.store):
        console.out.print(f"SLURM jobs that have not ended: {' '.join(arrays)}")
    if counts["missing"]:
        for reason in slurm.stop_reasons(*results.store.root.glob("launches/*")):
            console.out.print(reason)
    return counts


def show(results: Results) -> Counter[str]:
    """Print the count of each status, every failure, and each reason for skipping."""
    plan, counts, lines = results.plan, Counter[str](), Counter[str]()
    for cell, (status, reason) in zip(plan.cells, results.outcomes(), strict=True):
        counts[status] += 1
        if status == "failed":
            lines[f"failed: {plan.describe(cell)}: {reason}"] += 1
        elif status == "skipped":
            lines[f"skipped: {plan.variant_of(cell).title}: {reason}"] += 1
    console.out.print(
        f"{console.counted(len(plan.cells), 'cell')}: {counts['ok']} done, "
        f"{counts['missing']} missing, {counts['skipped']} skipped, {counts['failed']} failed."
    )
    for line, times in lines.items():
        console.out.print(console.one_line(line) + (f" ({times} cells)" if times > 1 else ""))
    return counts
