"""``frequencyct sweep``: check, plan, run the missing cells, write the tables."""

from collections.abc import Sequence
from pathlib import Path

import torch

from frequencyct import options
from frequencyct.errors import require
from frequencyct.experiments import console, estimate, measure, report
from frequencyct.experiments.paths import Paths
from frequencyct.experiments.plan import Plan
from frequencyct.experiments.planning import Planner
from frequencyct.experiments.results import Results
from frequencyct.experiments.session import Session, check_room, pending


def sweep(
    arguments: Sequence[str],
    paths: Paths,
    redo: Sequence[str] = (),
    debug: bool = False,
    dry_run: bool = False,
) -> bool:
    """Returns whether all went well. `InputError` comes only before anything is written."""
    session = Session(arguments, paths, debug)
    experiment = session.experiment
    methods = {variant.method for variant in experiment.variants}
    for name in redo:
        require(name in methods, "--redo: " + options.unknown("method", name, methods))
    planner = session.planner(session.paths.out or Path("runs") / experiment.name)
    plan = planner.plan(calibrate=False)
    report.check(plan)
    _tell_cost(session, planner, plan, redo, dry_run)
    if dry_run:
        return session.plugins_fine
    if planner.calibrations.pending:
        plan = planner.plan()
    session.run(planner, plan, redo)
    results = Results(planner.store, plan)
    report.write(results)
    counts = report.show_status(results)
    return session.plugins_fine and not (counts["failed"] or counts["missing"])


def _tell_cost(
    session: Session, planner: Planner, plan: Plan, redo: Sequence[str], dry_run: bool
) -> None:
    """Always in a dry run; and before ``published`` on a CPU, which can take years."""
    settings, store = session.experiment.settings, planner.store
    here = session.launcher.in_process
    device = measure.choose_device(settings.device if here else "auto")
    slow = (here and device == torch.device("cpu")) or settings.device == "cpu"
    slow &= any(variant.budget == "published" for variant in plan.variants)
    if not (dry_run or slow):
        return
    cells, fits = pending(store, plan, redo)
    cost = estimate.Estimator(store, plan, session.registry, device).of(cells, fits)
    where = console.out if dry_run else console.err
    if dry_run:
        estimate.show(store, plan, cells, fits, cost)
    if dry_run or cells:
        where.print(estimate.summary(plan, cost, device))
    if slow and cells:
        where.print("budget=published is meant for GPUs. budget=fast takes seconds a slice.")
    if dry_run:
        for name in sorted(planner.calibrations.pending):
            where.print(f"{name}'s photon count will be fitted first, which takes about a minute.")
        check_room(store, plan, cells, fits)
