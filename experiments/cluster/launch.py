"""Shards of fits or cells, as the jobs of Hydra multiruns."""

import math
import os
import shutil
import sys
import time
import uuid
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from unittest import mock

import hydra
import joblib
import submitit
import torch
from hydra.core.global_hydra import GlobalHydra
from hydra.errors import HydraException
from omegaconf import DictConfig

from frequencyct.errors import InputError, require
from frequencyct.experiments import console, measure, progress
from frequencyct.experiments.cluster import sharding, slurm, supervisor
from frequencyct.experiments.cluster.snapshot import Snapshot
from frequencyct.experiments.cluster.supervisor import Order
from frequencyct.experiments.experiment import Settings
from frequencyct.experiments.overrides import CONFIG_MODULE
from frequencyct.experiments.plan import Cell, Fit, Job, Plan
from frequencyct.experiments.store import Store, write_json
from frequencyct.experiments.worker import Worker
from frequencyct.registry import Registry

_DEFAULT_SHARDS = 64
_REQUEUES = 500  # Timeouts of one job. At Hydra's hour each, that is three weeks.
_DEPENDENCY = "hydra.launcher.additional_parameters.dependency"
_GPU_OPTIONS = ("gres", "gpus_per_node", "gpus_per_task")
_NO_GPU = (*_GPU_OPTIONS, "cpus_per_gpu", "mem_per_gpu", "constraint")


@dataclass(frozen=True)
class Run:
    """What every launch of one sweep needs. ``cost`` gives a job's expected seconds."""

    store: Store
    plan: Plan
    registry: Registry
    cost: Callable[[Job], float]


class Launcher:
    """Checks Hydra's own overrides when it is made, so that a mistake costs no work.

    Attributes:
        kind: The launcher's class, such as ``BasicLauncher``.
        arrays: The SLURM arrays that it has submitted.
    """

    def __init__(
        self, overrides: Sequence[str], settings: Settings, debug: bool, detach: bool = False
    ) -> None:
        self.overrides, self.settings = list(overrides), settings
        self.debug, self.detach, self.arrays = debug, detach, list[str]()
        self.config = _launcher_config(self.overrides)
        self.kind = self.config.get("_target_", "BasicLauncher").rpartition(".")[2]
        on_slurm = self.kind == "SlurmLauncher"
        require(
            self.kind == "BasicLauncher" or not debug,
            "--debug runs in this process: drop hydra/launcher",
        )
        for name, given in (("--detach", detach), ("cpu_partition", settings.cpu_partition)):
            require(on_slurm or not given, f"{name} needs hydra/launcher=submitit_slurm")
        if self.kind in ("BasicLauncher", "JoblibLauncher"):
            measure.choose_device(settings.device)
        self._slurm = self._slurm_defaults() if on_slurm else []

    @property
    def on_cpu(self) -> bool:
        """Whether it is known that the jobs get no GPU."""
        if self.kind == "SlurmLauncher":
            return self.settings.device == "cpu" or not self._asks_for_gpus
        return self.settings.device == "cpu" or not torch.cuda.is_available()

    def run(self, run: Run, fits: Sequence[Fit], cells: Sequence[Cell]) -> None:
        """The fits, and then the cells."""
        if self.kind == "SlurmLauncher":
            self._run_on_slurm(run, fits, cells)
            return
        for jobs in list[Sequence[Job]](filter(None, (fits, cells))):
            orders = self._orders(run, jobs)
            with progress.watching(run.store, run.plan, [o.jobs for o in orders], not self.debug):
                if self.debug:
                    worker = Worker(
                        run.store, run.plan, run.registry, self.settings.device, debug=True
                    )
                    for job in (job for order in orders for job in order.jobs):
                        worker.run(job)
                    continue
                with self._launched(run, orders, []) as (_, submitted):
                    while not all(job.done() for job in submitted):
                        time.sleep(0.2)

    def _run_on_slurm(self, run: Run, fits: Sequence[Fit], cells: Sequence[Cell]) -> None:
        """Everything is submitted at once. Cells that need a fit wait for the fits' arrays."""
        plan, settings, shards = run.plan, self.settings, list[list[Job]]()
        if earlier := slurm.still_queued(run.store):
            console.err.print(
                f"Warning: jobs of an earlier sweep here are still queued, and will do some of the "
                f"same work. To end them: scancel {' '.join(earlier)}"
            )

        def for_cpu(job: Job) -> bool:
            return bool(settings.cpu_partition) and "cpu" in plan.variants[job.variant].needs

        try:
            for jobs in list[Sequence[Job]]((fits, cells)):
                after = ":".join(self.arrays)
                for cpu in (False, True):
                    if not (own := [job for job in jobs if for_cpu(job) == cpu]):
                        continue
                    orders, more = self._orders(run, own), self._slurm.copy()
                    if after and any(isinstance(job, Cell) and job.fit is not None for job in own):
                        more.append(f"++{_DEPENDENCY}='afterany:{after}'")
                    if cpu:
                        orders = [order._replace(device="cpu") for order in orders]
                        more += [f"hydra.launcher.{name}=null" for name in _NO_GPU]
                        more.append(f"hydra.launcher.partition='{settings.cpu_partition}'")
                    with self._launched(run, orders, more) as (folder, submitted):
                        self.arrays.append(submitted[0].job_id.partition("_")[0])
                        write_json(folder / "array.json", self.arrays[-1])
                    shards += [order.jobs for order in orders]
                    what = "fits" if jobs is fits else "cells"
                    console.err.print(
                        f"SLURM job {self.arrays[-1]}: {len(own):,} {what} in "
                        f"{console.counted(len(orders), 'task')}. Logs are in {folder}."
                    )
            if shards and not self.detach:
                with progress.watching(run.store, plan, shards, bar=True):
                    slurm.wait(self.arrays)
        except BaseException:
            slurm.cancel(self.arrays)
            self.arrays = []
            raise

    def _orders(self, run: Run, jobs: Sequence[Job]) -> list[Order]:
        count, devices = self.settings.shards, [self.settings.device]
        if self.kind == "JoblibLauncher":
            gpus = [f"cuda:{k}" for k in range(torch.cuda.device_count())]
            devices = gpus if gpus and self.settings.device in ("auto", "cuda") else devices
            workers = self.config["n_jobs"]
            if self.on_cpu:
                count = count or joblib.effective_n_jobs(workers)
            else:  # With more shards than workers, two could meet on one GPU while another idles.
                count = len(devices) if workers == -1 else joblib.effective_n_jobs(workers)
        elif self.kind == "SlurmLauncher":
            count = min(count or _DEFAULT_SHARDS, slurm.array_limit())
        else:
            count = count or (1 if self.kind == "BasicLauncher" else _DEFAULT_SHARDS)
        cost = run.cost if count > 1 else lambda job: 1.0
        shards = sharding.balanced(jobs, sharding.by_slice(run.plan), cost, count)
        shared = self.kind == "JoblibLauncher" and not self.on_cpu
        sharing = math.ceil(len(shards) / len(devices)) if shared else 1
        return [Order(own, devices[k % len(devices)], sharing) for k, own in enumerate(shards)]

    @contextmanager
    def _launched(
        self, run: Run, orders: list[Order], more: Sequence[str]
    ) -> Iterator[tuple[Path, list[submitit.Job[Any]]]]:
        """The launch's folder, and submitit's jobs. Other launchers have ended by then."""
        name = f"{time.strftime('%Y%m%d-%H%M%S')}-{uuid.uuid4().hex[:6]}"
        folder = run.store.root.absolute() / "launches" / name
        methods = {run.plan.variants[job.variant].method for one in orders for job in one.jobs}
        submitted, submit = list[submitit.Job[Any]](), submitit.AutoExecutor.map_array

        def without_waiting(*arguments: Any) -> list[Any]:
            """Hydra's own wait ends at the first fault, and without sacct may never end."""
            submitted.extend(submit(*arguments))
            return []

        # Without PYTHONSAFEPATH a job's current folder could hide the installed package.
        os.environ.update(FREQUENCYCT_LAUNCH=str(folder), PYTHONSAFEPATH="1")
        try:
            supervisor.write(folder, run.plan, Snapshot.take(run.registry, methods), orders)
            with (
                hydra.initialize_config_module(CONFIG_MODULE, "frequencyct", version_base="1.3"),
                mock.patch.object(submitit.AutoExecutor, "map_array", without_waiting),
            ):
                runner = GlobalHydra.instance().hydra
                assert runner is not None
                runner.multirun(
                    "shard", work, [f"shard=range({len(orders)})", *self.overrides, *more]
                )
            yield folder, submitted
        except BaseException:
            with suppress(OSError):
                (folder / supervisor.STOP).touch()
            raise
        finally:
            if self.kind == "BasicLauncher":  # No job is left, and Hydra's files name our folders.
                shutil.rmtree(folder, ignore_errors=True)

    @property
    def _asks_for_gpus(self) -> bool:
        ours = any("gres" in text for text in self._slurm)
        return (
            ours or "gpu" in str(self.config["gres"]) or any(map(self.config.get, _GPU_OPTIONS[1:]))
        )

    def _slurm_defaults(self) -> list[str]:
        """Requeues, and one GPU a task where there are any. A user's own choice stands."""
        slurm.require_installed()
        config, device = self.config, self.settings.device
        require(
            config["nodes"] == config["tasks_per_node"] == 1,
            "a shard is one task on one node. For more workers, raise shards=.",
        )
        if self.settings.cpu_partition:
            slurm.has_gpus(self.settings.cpu_partition)
        wanted = slurm.has_gpus(config["partition"]) or device.startswith("cuda")
        typed = " ".join(self.overrides)
        defaults = [f"hydra.launcher.max_num_timeout={_REQUEUES}"] * (
            "max_num_timeout" not in typed
        )
        if wanted and device != "cpu" and not any(name in typed for name in ("gres", "gpus")):
            defaults.append("hydra.launcher.gres='gpu:1'")
        return defaults


def work(config: DictConfig) -> None:
    """One of Hydra's jobs. It may run in another process, or on another machine."""
    folder = Path(config.launch)
    if "SUBMITIT_EXECUTOR" not in os.environ:
        supervisor.supervise(folder, config.shard)
        return
    if "OMP_NUM_THREADS" not in os.environ and "SLURM_JOB_ID" in os.environ:
        torch.set_num_threads(int(os.environ.get("SLURM_CPUS_ON_NODE", 1)))
    # Hydra would keep an exception as a result, and the scheduler would call the job completed.
    try:
        fine = supervisor.supervise(folder, config.shard)
    except Exception as error:
        sys.exit(f"This shard stopped early: {error}")
    if not fine:
        sys.exit("Some of this shard's work failed: see `frequencyct status`.")


def _launcher_config(overrides: list[str]) -> dict[str, Any]:
    if not overrides:
        return {}
    try:
        with hydra.initialize_config_module(CONFIG_MODULE, version_base="1.3"):
            config = hydra.compose("shard", overrides, return_hydra_config=True)
    except HydraException as error:
        cause = str(error).partition("Config search path")[0]
        raise InputError(" ".join(cause.split())) from None
    return dict(config.hydra.launcher.items_ex(resolve=False))
