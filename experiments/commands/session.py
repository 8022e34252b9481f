"""What `sweep`, `tune` and `calibrate` share: checking the input, then running what is missing."""

from collections.abc import Sequence
from itertools import chain
from pathlib import Path

from frequencyct.errors import InputError
from frequencyct.experiments import console
from frequencyct.experiments.config import overrides, scan_files
from frequencyct.experiments.config.experiment import compose, define
from frequencyct.experiments.config.paths import Paths
from frequencyct.experiments.config.tuned import Tuned
from frequencyct.experiments.console import counted
from frequencyct.experiments.datasets.dataset import GENERATED, SelectedDataset
from frequencyct.experiments.datasets.gather import gather
from frequencyct.experiments.planning import disk
from frequencyct.experiments.planning.estimate import Estimator
from frequencyct.experiments.planning.jobs import scope
from frequencyct.experiments.planning.planner import Planner
from frequencyct.experiments.run.cluster.launch import Run
from frequencyct.experiments.run.cluster.launchers import launcher_for
from frequencyct.experiments.store import signing
from frequencyct.experiments.store.plan import Cell, Fit, Job, Plan
from frequencyct.experiments.store.store import Store
from frequencyct.registry import Registry


class Session:
    """Making one checks the overrides. Nothing is written before `run`."""

    def __init__(
        self, arguments: Sequence[str], paths: Paths, debug: bool = False, detach: bool = False
    ) -> None:
        self.arguments = [text for text in arguments if not overrides.is_for_hydra(text)]
        definition = define(self.arguments, paths)
        self.paths, self.debug = definition.paths, debug
        tuned = Tuned.read(self.paths.settings) if self.paths.settings else None
        self.registry = Registry(self.paths.plugins)
        for failure in self.registry.failures():
            console.err.print(failure)
        self.plugins_fine = not any(
            path.name in self.registry.broken for path in self.paths.plugins
        )
        self.experiment = compose(self.arguments, self.registry, self.paths, definition, tuned)
        hydras = [text for text in arguments if text not in self.arguments]
        self.launcher = launcher_for(hydras, self.experiment.settings, debug, detach)

    def datasets(self) -> dict[str, list[SelectedDataset]]:
        experiment = self.experiment
        names = {column.dataset: None for table in experiment.tables for column in table.columns}
        chosen = experiment.settings.split, experiment.selections
        found = gather(list(names), self.paths, *chosen, self.registry)
        self.plugins_fine &= not any(dataset.failed for dataset in chain(*found.values()))
        return found

    def planner(self, out: Path) -> Planner:
        store = Store(out)
        store.check()
        regions = scan_files.regions(self.paths.regions) if self.paths.regions else {}
        planner = Planner(self.experiment, self.datasets(), store, self.registry, regions)
        lines = [f"{name} is absent: {why}" for (name, _), why in planner.absent.items() if why]
        if any(scope(self.experiment, v) == "training-set" for v in self.experiment.variants):
            untrained = {source.dataset for source in planner.sources} - set(GENERATED)
            untrained -= {source.dataset for source in planner.sources if not source.scored}
            lines += [
                f"{name}: no training patients, so methods fit on each scan."
                for name in sorted(untrained)
            ]
        for line in dict.fromkeys(lines):
            console.err.print(console.one_line(line))
        return planner

    def run(
        self,
        planner: Planner,
        plan: Plan,
        redo: Sequence[str] = (),
        only: set[str] | None = None,
        as_study: bool = True,
    ) -> list[str]:
        """The missing fits, then the missing cells; or just those with a key in ``only``.

        Returns the IDs of any jobs that are left in a queue. `InputError` comes before any work.
        """
        store = planner.store
        cells, fits = pending(store, plan, redo, only)
        check_room(store, plan, cells, fits)
        try:
            store.create()
            planner.calibrations.save()
            planner.slices.store(store)
            if as_study:
                store.studies.add(plan)
            signing.secret()
        except OSError as error:
            raise InputError(
                f"cannot write to {store.out}: {error.strerror}. Change --out."
            ) from None
        first = f", after {counted(len(fits), 'fit')}" if fits else ""
        console.err.print(f"{counted(len(plan.cells), 'cell')}, {len(cells):,} to run{first}.")
        for job in list[Job]([*fits, *cells]):
            again = plan.variants[job.variant].method in redo
            store.records(job).forget(job.key, again or _is_untrusted(store, job))
        cost = Estimator(store, plan, self.registry, None).cost
        try:
            return self.launcher.run(Run(store, plan, self.registry, cost), fits, cells)
        except Exception as error:
            if self.debug:
                raise
            console.err.print(
                f"The sweep stopped early: {str(error).strip() or type(error).__name__}"
            )
            return []


def pending(
    store: Store, plan: Plan, redo: Sequence[str], only: set[str] | None = None
) -> tuple[list[Cell], list[Fit]]:
    """What is still to run, with each plugin's jobs together, after those of the built-ins.

    A skipped job is tried again, since its cause may be mended. So is a fit of another user's.
    """

    def undone(job: Job) -> bool:
        if only is not None and job.key not in only:
            return False
        again = plan.variants[job.variant].method in redo
        unfinished = store.records(job).record(job.key)["status"] != "ok"
        return again or unfinished or _is_untrusted(store, job)

    def by_plugin(job: Job) -> str:
        return plan.variants[job.variant].files

    cells: list[Cell] = list(filter(undone, {cell.key: cell for cell in plan.cells}.values()))
    needed = (plan.fits[cell.fit] for cell in cells if cell.fit is not None)
    fits: list[Fit] = list(filter(undone, {fit.key: fit for fit in needed}.values()))
    return sorted(cells, key=by_plugin), sorted(fits, key=by_plugin)


def _is_untrusted(store: Store, job: Job) -> bool:
    """Whether it is a finished fit whose model this user's own runs did not write."""
    finished = isinstance(job, Fit) and store.fits.record(job.key)["status"] == "ok"
    return finished and not store.fits.model(job.key)


def check_room(store: Store, plan: Plan, cells: Sequence[Cell], fits: Sequence[Fit]) -> None:
    """Refuse a run that the disk cannot hold, or whose sinograms cannot be simulated."""
    for scan in disk.unprojected(store, plan, cells, fits):
        scan.require_installed()
    disk.require_space(store, disk.needed(store, plan, cells, fits))
