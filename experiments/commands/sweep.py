"""``frequencyct sweep``: check, plan, run the missing cells, write the tables."""

import shlex
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from frequencyct import options
from frequencyct.errors import require
from frequencyct.experiments import console, devices
from frequencyct.experiments.commands import status
from frequencyct.experiments.commands.session import Session, check_room, pending
from frequencyct.experiments.config.paths import Paths
from frequencyct.experiments.planning import estimate
from frequencyct.experiments.planning.planner import Planner
from frequencyct.experiments.report import writing
from frequencyct.experiments.report.results import Results
from frequencyct.experiments.run.cluster import sharding
from frequencyct.experiments.store.plan import Plan


def sweep(
    arguments: Sequence[str],
    paths: Paths,
    redo: Sequence[str] = (),
    *,
    debug: bool = False,
    dry_run: bool = False,
    detach: bool = False,
    shard: str | None = None,
) -> bool:
    """Returns whether all went well. `InputError` comes only before anything is written."""
    part = sharding.parse(shard) if shard is not None else None
    session = Session(arguments, paths, debug, detach)
    experiment, launcher = session.experiment, session.launcher
    require(not part or launcher.kind == "basic", "--shard runs here: drop hydra/launcher")
    methods = {variant.method for variant in experiment.variants}
    for name in redo:
        require(name in methods, "--redo: " + options.unknown("method", name, methods))
    planner = session.planner(session.paths.out or Path("runs") / experiment.name)
    plan = planner.plan(calibrate=False)
    writing.check(plan)
    _tell_cost(session, planner, plan, redo, dry_run)
    if dry_run:
        return session.plugins_fine
    if planner.calibrations.pending:
        plan = planner.plan()
    store, share, out = planner.store, None, shlex.quote(str(planner.store.out))
    if part:
        share = sharding.share(
            plan, *part, estimate.Estimator(None, plan, session.registry, None).cost
        )
    if queued := session.run(planner, plan, redo, share):
        console.out.print(
            f"Submitted. Follow it with `frequencyct status {out}`, and then write the tables with "
            f"`frequencyct report {out}`. To end it: scancel {' '.join(queued)}"
        )
        return session.plugins_fine
    results = Results(store, plan, registry=session.registry)
    if share is None or all(store.cells.record(c.key)["status"] != "missing" for c in plan.cells):
        try:
            writing.write(results, store.studies.name_of(plan))
        except OSError as error:
            console.err.print(f"Cannot write the tables: {error}. Finished work is kept.")
            return False
    counts = status.show(store, plan)
    if earlier := len(store.studies.all()) - 1:
        console.out.print(
            f"Other studies in this store: {earlier}. See `frequencyct status {out}`."
        )
    if share is not None:
        counts = Counter(store.cells.record(c.key)["status"] for c in plan.cells if c.key in share)
    amiss = counts["failed"] or counts["missing"] or results.scorer.failures
    return session.plugins_fine and not amiss


def _tell_cost(
    session: Session, planner: Planner, plan: Plan, redo: Sequence[str], dry_run: bool
) -> None:
    """In a dry run, before a task, and before ``published`` on a CPU, which can take years."""
    launcher, store = session.launcher, planner.store
    slow = launcher.on_cpu and any(variant.budget == "published" for variant in plan.variants)
    if not (dry_run or slow or any(table.traits.lesions for table in plan.tables)):
        return
    cells, fits = pending(store, plan, redo)
    device = devices.choose_device("cpu" if launcher.on_cpu else "auto")
    estimator = estimate.Estimator(store, plan, session.registry, device)
    cost = estimator.of(cells, fits)
    where = console.out if dry_run else console.err
    if dry_run:
        estimate.show(estimator, cells, fits, cost)
    if dry_run or cells:
        where.print(estimate.summary(plan, cost, device))
    if slow and cells:
        where.print("budget=published is meant for GPUs. budget=fast takes seconds a slice.")
    if dry_run:
        for name in sorted(planner.calibrations.pending):
            where.print(f"{name}'s photon count will be fitted first, which takes about a minute.")
        check_room(store, plan, cells, fits)
