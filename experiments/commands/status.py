"""``frequencyct status``: which cells are not done and why, and which studies a store holds."""

import time
from collections import Counter
from pathlib import Path

from frequencyct.errors import one_line
from frequencyct.experiments import console
from frequencyct.experiments.run.cluster import slurm
from frequencyct.experiments.store.plan import Job, Plan
from frequencyct.experiments.store.store import Store


def status(out: Path, study: str | None) -> bool:
    """Returns whether no cell of that study, by default the latest, has failed."""
    store = Store.open(out)
    plan = store.studies.plan(name := store.studies.find(study))
    counts = show(store, plan)
    if counts["missing"]:
        for records, jobs in ((store.fits, plan.fits), (store.cells, plan.cells)):
            by_key: dict[str, Job] = {job.key: job for job in jobs}
            for key, seconds in records.running(by_key).items():
                running = f"{plan.describe(by_key[key])}, for {console.duration(seconds)}"
                console.out.print(console.one_line(f"running: {running}"))
        for reason in slurm.stop_reasons(*store.root.glob("launches/*")):
            console.out.print(reason)
    if arrays := slurm.still_queued(store):
        console.out.print(f"SLURM jobs that have not ended: {' '.join(arrays)}")
    if len(studies := store.studies.all()) > 1:
        console.out.print(f"That is study {name}. `status` and `report` take any with --study:")
        for other in studies:
            started = time.strftime("%Y-%m-%d %H:%M", time.localtime(other.started))
            console.out.print(console.one_line(f"  {other.name}  {started}  {other.summary}"))
    return not counts["failed"]


def show(store: Store, plan: Plan) -> Counter[str]:
    """Print the count of each status, every failure, and each reason for skipping."""
    counts, lines = Counter[str](), Counter[str]()
    for cell in plan.cells:
        record = store.cells.record(cell.key)
        counts[record["status"]] += 1
        if record["status"] == "failed":
            lines[f"failed: {plan.describe(cell)}: {one_line(record['reason'])}"] += 1
        elif record["status"] == "skipped":
            lines[f"skipped: {plan.variant_of(cell).title}: {one_line(record['reason'])}"] += 1
    console.out.print(
        f"{console.counted(len(plan.cells), 'cell')}: {counts['ok']} done, "
        f"{counts['missing']} missing, {counts['skipped']} skipped, {counts['failed']} failed."
    )
    for line, times in lines.items():
        console.out.print(console.one_line(line) + (f" ({times} cells)" if times > 1 else ""))
    return counts
