"""``frequencyct sweep``: check, plan, run the missing cells, write the tables."""

from collections.abc import Sequence
from pathlib import Path

from frequencyct import options
from frequencyct.errors import InputError, require
from frequencyct.experiments import console, datasets, overrides, progress, report
from frequencyct.experiments.console import counted
from frequencyct.experiments.experiment import Experiment, compose
from frequencyct.experiments.launch import Launcher
from frequencyct.experiments.plan import Cell, Plan
from frequencyct.experiments.planning import Planner
from frequencyct.experiments.results import Results
from frequencyct.experiments.store import Store
from frequencyct.registry import Registry


def sweep(
    arguments: Sequence[str],
    data: Sequence[Path] = (),
    out: Path | None = None,
    plugins: Sequence[Path] = (),
    redo: Sequence[str] = (),
    debug: bool = False,
) -> bool:
    """Returns whether all went well. `InputError` comes only before anything is written."""
    registry = Registry(plugins)
    for failure in registry.failures():
        console.err.print(failure)
    ours = [text for text in arguments if not overrides.is_for_hydra(text)]
    experiment = compose(ours, registry, has_data=bool(data))
    launcher = Launcher([t for t in arguments if t not in ours], experiment.settings, debug)
    methods = {variant.method for variant in experiment.variants}
    for name in redo:
        require(name in methods, "--redo: " + options.unknown("method", name, methods))
    store = Store(out or Path("runs") / experiment.name)
    store.check()
    planner = Planner(experiment, _datasets(experiment, data), store)
    plan = planner.plan()
    to_run = _to_run(store, plan, redo)
    planner.check_room(plan, to_run)

    try:
        store.create()
        planner.store_references(plan)
        store.write_plan(plan)
    except OSError as error:
        raise InputError(f"cannot write to {store.out}: {error.strerror}. Change --out.") from None
    console.err.print(f"{counted(len(plan.cells), 'cell')}, {len(to_run):,} to run.")
    if to_run:
        for cell in to_run:
            store.forget(cell.key)
        shards = launcher.shards(plan, to_run)
        try:
            with progress.watching(store, plan, shards, bar=not debug):
                launcher.run(store, plan, shards, plugins)
        except Exception as error:
            if debug:
                raise
            console.err.print(f"The sweep stopped early: {type(error).__name__}: {error}")
    report.write(Results(store, plan))
    counts = report.show_status(store, plan)
    broken_files = any(path.name in registry.broken for path in plugins)
    return not (counts["failed"] or counts["missing"] or broken_files)


def _datasets(experiment: Experiment, data: Sequence[Path]) -> list[datasets.Dataset]:
    split = experiment.settings.split
    if experiment.demo_data:
        require(not data, "experiment=demo brings its own slices: drop it, or drop --data")
        return [datasets.demo(split)]
    require(data, f"experiment={experiment.name} needs slices: give a folder with --data DIR")
    found = datasets.from_folders(data, split)
    for dataset in found:
        series, left_out = dataset.catalog.series, dataset.catalog.left_out_summary()
        patients = counted(len({one.patient for one in series}), "patient")
        line = f"{dataset.name}: found {counted(sum(map(len, series)), 'slice')} of {patients}"
        line += f" in {dataset.split}/." if dataset.split else "."
        if left_out:
            line += f" Left out {dataset.catalog.left_out.total()} ({left_out})."
        console.err.print(console.one_line(line))
    return found


def _to_run(store: Store, plan: Plan, redo: Sequence[str]) -> list[Cell]:
    """Each cell that is not done, once. A skipped one is tried too: its cause may be mended."""
    return [
        cell
        for cell in {cell.key: cell for cell in plan.cells}.values()
        if plan.variants[cell.variant].method in redo
        or store.read_record(cell.key)["status"] != "ok"
    ]
