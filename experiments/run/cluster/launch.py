"""Launching a sweep's shards, by default as the jobs of a Hydra multirun."""

import math
import os
import shutil
import time
import uuid
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import hydra
import joblib
import torch
from hydra.core.global_hydra import GlobalHydra
from hydra.errors import HydraException
from omegaconf import DictConfig, OmegaConf

from frequencyct.errors import InputError, require
from frequencyct.experiments import devices
from frequencyct.experiments.config.overrides import CONFIG_MODULE
from frequencyct.experiments.config.schema import SweepSettings
from frequencyct.experiments.run import progress
from frequencyct.experiments.run.cluster import sharding, supervisor
from frequencyct.experiments.run.cluster.snapshot import Snapshot
from frequencyct.experiments.run.cluster.supervisor import Order
from frequencyct.experiments.run.worker import Worker
from frequencyct.experiments.store.plan import Cell, Fit, Job, Plan
from frequencyct.experiments.store.store import Store
from frequencyct.registry import Registry

_DEFAULT_SHARDS = 64  # For a scheduler, whose number of workers is unknown.


@dataclass(frozen=True)
class Run:
    """What every launch of one sweep needs. ``cost`` gives a job's expected seconds."""

    store: Store
    plan: Plan
    registry: Registry
    cost: Callable[[Job], float]


class Launcher:
    """Any of Hydra's launchers, such as ``basic`` or ``joblib``.

    ``overrides`` are Hydra's own, and ``config`` has the launcher's options under them.
    """

    def __init__(
        self, overrides: Sequence[str], config: dict[str, Any], settings: SweepSettings, debug: bool
    ) -> None:
        self.overrides, self.config = list(overrides), config
        self.settings, self.debug, self.kind = settings, debug, kind_of(config)
        require(
            self.kind == "basic" or not debug, "--debug runs in this process: drop hydra/launcher"
        )
        if self.kind in ("basic", "joblib"):
            devices.choose_device(settings.device)

    @property
    def on_cpu(self) -> bool:
        """Whether the jobs get no GPU."""
        return self.settings.device == "cpu" or not torch.cuda.is_available()

    def run(self, run: Run, fits: Sequence[Fit], cells: Sequence[Cell]) -> list[str]:
        """The fits, and then the cells. Returns the IDs of any jobs that it left in a queue."""
        for jobs in list[Sequence[Job]](filter(None, (fits, cells))):
            orders = self._orders(run, jobs)
            shards = [order.jobs for order in orders]
            with progress.watching(run.store, run.plan, shards, not self.debug):
                if self.debug:
                    worker = Worker(
                        run.store, run.plan, run.registry, self.settings.device, debug=True
                    )
                    for job in (job for order in orders for job in order.jobs):
                        worker.run(job)
                    continue
                with self._prepared(run, orders) as folder:
                    self._launch(folder, len(orders))
        return []

    def _launch(self, folder: Path, count: int) -> None:
        """Run the ``count`` shards that ``folder`` describes, and wait for them."""
        overrides = [f"shard=range({count})", *self.overrides]
        if self._shares_gpus:  # joblib shares the cores among n_jobs, even with fewer shards.
            overrides.append(f"hydra.launcher.n_jobs={count}")
        with hydra.initialize_config_module(CONFIG_MODULE, "frequencyct", version_base="1.3"):
            runner = GlobalHydra.instance().hydra
            assert runner is not None
            runner.multirun("shard", partial(_supervise, folder), overrides)

    @property
    def _shares_gpus(self) -> bool:
        return self.kind == "joblib" and not self.on_cpu

    def _shard_count(self, gpus: int) -> int:
        if self.kind != "joblib":
            return self.settings.shards or (1 if self.kind == "basic" else _DEFAULT_SHARDS)
        workers: int = joblib.effective_n_jobs(self.config["n_jobs"])
        if self.on_cpu:
            return self.settings.shards or workers
        # With more shards than workers, two could meet on one GPU while another idles.
        return gpus if self.config["n_jobs"] == -1 else workers

    def _orders(self, run: Run, jobs: Sequence[Job]) -> list[Order]:
        names = [self.settings.device]
        if self._shares_gpus and ":" not in self.settings.device:
            names = [f"cuda:{k}" for k in range(torch.cuda.device_count())]
        count = self._shard_count(len(names))
        cost = run.cost if count > 1 else lambda job: 1.0
        shards = sharding.balanced(jobs, sharding.by_slice(run.plan), cost, count)
        sharing = math.ceil(len(shards) / len(names)) if self._shares_gpus else 1
        how = sharing, self.settings.time_limit_min
        return [Order(shard, names[k % len(names)], *how) for k, shard in enumerate(shards)]

    @contextmanager
    def _prepared(self, run: Run, orders: list[Order]) -> Iterator[Path]:
        """A new folder that tells each shard what to do. An error in the block stops them all."""
        name = f"{time.strftime('%Y%m%d-%H%M%S')}-{uuid.uuid4().hex[:6]}"
        folder = run.store.root.absolute() / "launches" / name
        # Without PYTHONSAFEPATH a job's current folder could hide the installed package.
        os.environ.update(FREQUENCYCT_LAUNCH=str(folder), PYTHONSAFEPATH="1")
        try:
            supervisor.write(folder, run.plan, Snapshot.take(run.registry, run.plan), orders)
            yield folder
        except BaseException:
            with suppress(OSError):
                (folder / supervisor.STOP).touch()
            raise
        finally:
            if self.kind == "basic":  # No job is left, and Hydra's files name our folders.
                shutil.rmtree(folder, ignore_errors=True)


def _supervise(folder: Path, config: DictConfig) -> None:
    """One of Hydra's jobs. It may run in another process."""
    supervisor.supervise(folder, config.shard)


def kind_of(config: dict[str, Any]) -> str:
    """The launcher's kind, such as ``basic``, ``joblib`` or ``slurm``."""
    return str(config.get("_target_", "Basic")).rpartition(".")[2].removesuffix("Launcher").lower()


def config_of(overrides: list[str]) -> dict[str, Any]:
    """The launcher's options. It checks Hydra's own overrides, so that a mistake costs no work."""
    return dict(hydra_config(overrides).launcher.items_ex(resolve=False)) if overrides else {}


def hydra_yaml(overrides: list[str]) -> str:
    """Hydra's own options under these overrides, as ``--cfg hydra`` prints them."""
    return OmegaConf.to_yaml({"hydra": hydra_config(overrides)})


def hydra_config(overrides: list[str]) -> Any:
    """The ``hydra`` section of a shard's config under these overrides."""
    try:
        with hydra.initialize_config_module(CONFIG_MODULE, "frequencyct", version_base="1.3"):
            return hydra.compose("shard", overrides, return_hydra_config=True).hydra
    except HydraException as error:
        cause = str(error).partition("Config search path")[0]
        raise InputError(" ".join(cause.split())) from None
