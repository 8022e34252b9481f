"""Shards of fits or cells, as the jobs of one Hydra multirun."""

import json
import os
import shutil
import time
import uuid
from collections.abc import Sequence
from itertools import groupby
from pathlib import Path

import hydra
from hydra.core.global_hydra import GlobalHydra
from hydra.errors import HydraException
from omegaconf import DictConfig

from frequencyct.errors import InputError, require
from frequencyct.experiments import measure
from frequencyct.experiments.experiment import Settings
from frequencyct.experiments.overrides import CONFIG_MODULE
from frequencyct.experiments.plan import Cell, Fit, Job, Plan
from frequencyct.experiments.store import Store, write_json
from frequencyct.experiments.worker import Worker
from frequencyct.registry import Registry

_DEFAULT_SHARDS = 64


class Launcher:
    """Checks Hydra's own overrides when it is made, so that a mistake costs no work."""

    def __init__(self, hydra_overrides: Sequence[str], settings: Settings, debug: bool) -> None:
        self.overrides, self.settings, self.debug = list(hydra_overrides), settings, debug
        self.in_process = True
        if self.overrides:
            try:
                with hydra.initialize_config_module(CONFIG_MODULE, version_base="1.3"):
                    config = hydra.compose("shard", self.overrides, return_hydra_config=True)
            except HydraException as error:
                cause = str(error).partition("Config search path")[0]
                raise InputError(" ".join(cause.split())) from None
            self.in_process = config.hydra.launcher._target_.endswith(".BasicLauncher")
        require(self.in_process or not debug, "--debug runs in this process: drop hydra/launcher")
        if self.in_process:
            measure.choose_device(settings.device)

    def shards(self, plan: Plan, jobs: Sequence[Job]) -> list[list[Job]]:
        """Deal out single fits, or the cells of whole slices, so that each is projected once."""

        def group(job: Job) -> int | str:
            return plan.scans[job.scan].slice if isinstance(job, Cell) else job.key

        groups = [list(own) for _, own in groupby(jobs, group)]
        count = min(
            self.settings.shards or (1 if self.in_process else _DEFAULT_SHARDS), len(groups)
        )
        return [[job for own in groups[first::count] for job in own] for first in range(count)]

    def run(
        self, store: Store, plan: Plan, shards: list[list[Job]], plugins: Sequence[Path]
    ) -> None:
        # Each launch keeps its own copy of the plan, which a later sweep cannot change under it.
        name = f"{time.strftime('%Y%m%d-%H%M%S')}-{uuid.uuid4().hex[:6]}"
        folder = store.root.absolute() / "launches" / name
        job = {
            "plan": plan.to_json(),
            "shards": shards,
            "fits": isinstance(shards[0][0], Fit),
            "plugins": [str(path.resolve()) for path in plugins],
            "device": self.settings.device,
            "debug": self.debug,
        }
        write_json(folder / "launch.json", job)
        # Without PYTHONSAFEPATH a worker's current folder could hide the installed package.
        os.environ.update(FREQUENCYCT_LAUNCH=str(folder), PYTHONSAFEPATH="1")
        try:
            with hydra.initialize_config_module(CONFIG_MODULE, "frequencyct", version_base="1.3"):
                runner = GlobalHydra.instance().hydra
                assert runner is not None
                runner.multirun("shard", work, [f"shard=range({len(shards)})", *self.overrides])
        finally:
            if self.in_process:  # No job is left to read it, and Hydra's files name our folders.
                shutil.rmtree(folder)


def work(config: DictConfig) -> None:
    """One job. It may run in another process, or on another machine."""
    folder = Path(config.launch)
    job = json.loads((folder / "launch.json").read_bytes())
    # A plugin that this machine cannot find or import fails its own cells, and no others.
    registry = Registry(filter(Path.is_file, map(Path, job["plugins"])))
    store, plan = Store(folder.parents[2]), Plan.from_json(job["plan"])
    worker = Worker(store, plan, registry, job["device"], job["debug"])
    worker.run([(Fit if job["fits"] else Cell)(*one) for one in job["shards"][config.shard]])
