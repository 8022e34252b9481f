"""A sweep as SLURM job arrays."""

from collections.abc import Sequence
from typing import Any

from frequencyct.errors import require
from frequencyct.experiments import console
from frequencyct.experiments.config.experiment import Settings
from frequencyct.experiments.run import progress
from frequencyct.experiments.run.cluster import slurm
from frequencyct.experiments.run.cluster.launch import Launcher, Run
from frequencyct.experiments.store.plan import Cell, Fit, Job
from frequencyct.experiments.store.store import write_json

_REQUEUES = 500  # Timeouts of one task. At Hydra's hour each, that is three weeks.
_OF_GPUS = ("gres", "gpus_per_node", "gpus_per_task", "cpus_per_gpu", "mem_per_gpu", "constraint")


class ArrayLauncher(Launcher):
    """By default tasks are requeued, and each has one GPU if its partition has any."""

    def __init__(
        self,
        overrides: Sequence[str],
        config: dict[str, Any],
        settings: Settings,
        debug: bool,
        detach: bool,
    ) -> None:
        super().__init__(overrides, config, settings, debug)
        slurm.require_installed()
        require(
            config["nodes"] == config["tasks_per_node"] == 1,
            "a shard is one task on one node. For more workers, raise shards=.",
        )
        if settings.cpu_partition:
            slurm.has_gpus(settings.cpu_partition)  # It must be there.
        self.detach, typed = detach, " ".join(overrides)
        if "max_num_timeout" not in typed:
            self.overrides.append(f"hydra.launcher.max_num_timeout={_REQUEUES}")
        self._gpus = slurm.has_gpus(config["partition"]) or settings.device.startswith("cuda")
        if "gres" in typed or "gpus_per" in typed or ".gpus=" in typed:
            extra = config["additional_parameters"]
            counted = config["gpus_per_node"] or config["gpus_per_task"]
            self._gpus = bool(counted) or "gpu" in f"{config['gres']} {extra}"
        elif self._gpus and settings.device != "cpu":
            self.overrides.append("hydra.launcher.gres='gpu:1'")

    @property
    def on_cpu(self) -> bool:
        return self.settings.device == "cpu" or not self._gpus

    def run(self, run: Run, fits: Sequence[Fit], cells: Sequence[Cell]) -> list[str]:
        """Everything is submitted at once. Cells that need a fit wait for the fits' arrays."""
        if earlier := slurm.still_queued(run.store):
            console.err.print(
                "Warning: jobs of an earlier sweep here are still queued, and will do some of the "
                f"same work. To end them: scancel {' '.join(earlier)}"
            )
        arrays, shards = list[str](), list[list[Job]]()
        try:
            for jobs in list[Sequence[Job]]((fits, cells)):
                after = arrays.copy()
                for cpu in (False, True):
                    if own := [job for job in jobs if self._for_cpu(run, job) == cpu]:
                        shards += self._submit(run, own, cpu, after, arrays)
            if self.detach or not arrays:
                return arrays
            with progress.watching(run.store, run.plan, shards, bar=True):
                slurm.wait(arrays)
        except BaseException:
            slurm.cancel(arrays)
            raise
        return []

    def _for_cpu(self, run: Run, job: Job) -> bool:
        return bool(self.settings.cpu_partition) and "cpu" in run.plan.variants[job.variant].needs

    def _shard_count(self, gpus: int) -> int:
        return min(super()._shard_count(gpus), slurm.array_limit())

    def _submit(
        self, run: Run, jobs: list[Job], cpu: bool, after: list[str], arrays: list[str]
    ) -> list[list[Job]]:
        """One array, whose ID joins ``arrays``. Returns its shards."""
        orders, more = self._orders(run, jobs), []
        if after and any(isinstance(job, Cell) and job.fit is not None for job in jobs):
            dependency = f"'afterany:{':'.join(after)}'"
            more.append(f"++hydra.launcher.additional_parameters.dependency={dependency}")
        if cpu:
            orders = [order._replace(device="cpu") for order in orders]
            more += [f"hydra.launcher.{name}=null" for name in _OF_GPUS]
            more.append(f"hydra.launcher.partition='{self.settings.cpu_partition}'")
        with self._launched(run, orders, more) as (folder, submitted):
            arrays.append(submitted[0].job_id.partition("_")[0])
            write_json(folder / "array.json", arrays[-1])
        what = console.counted(len(jobs), "cell" if isinstance(jobs[0], Cell) else "fit")
        tasks = console.counted(len(orders), "task")
        console.err.print(f"SLURM job {arrays[-1]}: {what} in {tasks}. Logs are in {folder}.")
        return [order.jobs for order in orders]
