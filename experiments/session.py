"""What `sweep` and `tune` share: checking the input, then running whatever a plan lacks."""

from collections.abc import Sequence
from pathlib import Path

from frequencyct.errors import InputError, require
from frequencyct.experiments import console, datasets, overrides, progress
from frequencyct.experiments.console import counted
from frequencyct.experiments.experiment import compose
from frequencyct.experiments.launch import Launcher
from frequencyct.experiments.plan import Cell, Fit, Job, Plan
from frequencyct.experiments.planning import Planner, scope
from frequencyct.experiments.store import Store
from frequencyct.experiments.tuned import Tuned
from frequencyct.io import Catalog
from frequencyct.registry import Registry


class Session:
    """Making one checks the overrides. Nothing is written before `run`."""

    def __init__(
        self,
        arguments: Sequence[str],
        data: Sequence[Path],
        plugins: Sequence[Path],
        debug: bool,
        tuned: Tuned | None = None,
    ) -> None:
        self.data, self.plugins, self.debug = data, plugins, debug
        self.registry = Registry(plugins)
        for failure in self.registry.failures():
            console.err.print(failure)
        self.plugins_fine = not any(path.name in self.registry.broken for path in plugins)
        ours = [text for text in arguments if not overrides.is_for_hydra(text)]
        self.experiment = compose(ours, self.registry, bool(data), tuned)
        hydras = [text for text in arguments if text not in ours]
        self.launcher = Launcher(hydras, self.experiment.settings, debug)

    def planner(self, out: Path) -> Planner:
        store = Store(out)
        store.check()
        return Planner(self.experiment, self._datasets(), store)

    def run(self, planner: Planner, plan: Plan, redo: Sequence[str] = ()) -> None:
        """The missing fits, then the missing cells. `InputError` comes only before any work."""
        store = planner.store

        def pending(job: Job) -> bool:
            """A skipped one is tried again too: its cause may be mended."""
            again = plan.variants[job.variant].method in redo
            return again or store.shelf(job).record(job.key)["status"] != "ok"

        cells: list[Cell] = list(filter(pending, {cell.key: cell for cell in plan.cells}.values()))
        needed = (plan.fits[cell.fit] for cell in cells if cell.fit is not None)
        fits: list[Fit] = list(filter(pending, {fit.key: fit for fit in needed}.values()))
        planner.check_room(plan, cells, fits)
        try:
            store.create()
            planner.slices.store(store)
            store.write_plan(plan)
        except OSError as error:
            raise InputError(
                f"cannot write to {store.out}: {error.strerror}. Change --out."
            ) from None
        first = f", after {counted(len(fits), 'fit')}" if fits else ""
        console.err.print(f"{counted(len(plan.cells), 'cell')}, {len(cells):,} to run{first}.")
        for cell in cells:
            store.cells.forget(cell.key)
        for fit in fits:
            store.fits.forget(fit.key)
            if plan.variants[fit.variant].method in redo:
                store.fits.checkpoint(fit.key).unlink(missing_ok=True)
        self._launch(store, plan, fits)
        self._launch(store, plan, cells)

    def _launch(self, store: Store, plan: Plan, jobs: Sequence[Job]) -> None:
        if not jobs:
            return
        shards = self.launcher.shards(plan, jobs)
        try:
            with progress.watching(store, plan, shards, bar=not self.debug):
                self.launcher.run(store, plan, shards, self.plugins)
        except Exception as error:
            if self.debug:
                raise
            console.err.print(f"The sweep stopped early: {type(error).__name__}: {error}")

    def _datasets(self) -> list[datasets.Dataset]:
        experiment, split = self.experiment, self.experiment.settings.split
        if experiment.demo_data:
            require(not self.data, "experiment=demo brings its own slice: drop it, or drop --data")
            return [datasets.demo(split)]
        require(
            self.data, f"experiment={experiment.name} needs slices: give a folder with --data DIR"
        )
        trains = any(scope(experiment, v) == "training-set" for v in experiment.variants)
        found = datasets.from_folders(self.data, split, trains)
        for dataset in found:
            _announce(dataset.name, dataset.split, dataset.catalog)
            if dataset.training:
                _announce(dataset.name, "train", dataset.training)
            elif trains:
                line = f"{dataset.name}: no train/ beside a test/, so methods fit on each scan."
                console.err.print(console.one_line(line))
        return found


def _announce(name: str, split: str | None, catalog: Catalog) -> None:
    patients = counted(len({one.patient for one in catalog.series}), "patient")
    line = f"{name}: found {counted(sum(map(len, catalog.series)), 'slice')} of {patients}"
    line += f" in {split}/." if split else "."
    if left_out := catalog.left_out_summary():
        line += f" Left out {catalog.left_out.total()} ({left_out})."
    console.err.print(console.one_line(line))
