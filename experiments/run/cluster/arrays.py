"""A sweep as SLURM job arrays."""

import re
from collections.abc import Sequence
from contextlib import nullcontext
from pathlib import Path
from typing import Any

from frequencyct.errors import require
from frequencyct.experiments import console
from frequencyct.experiments.config.schema import SweepSettings
from frequencyct.experiments.run import progress
from frequencyct.experiments.run.cluster import gpu_requests, slurm
from frequencyct.experiments.run.cluster.launch import Run
from frequencyct.experiments.run.cluster.submission import SubmititLauncher
from frequencyct.experiments.store.files import write_json
from frequencyct.experiments.store.plan import Cell, Fit, Job

_REQUEUES = 500  # Timeouts of one task. At Hydra's hour each, that is three weeks.


class ArrayLauncher(SubmititLauncher):
    """``hydra/launcher=submitit_slurm``. By default a task has one GPU if its partition has any."""

    def __init__(
        self,
        overrides: Sequence[str],
        config: dict[str, Any],
        settings: SweepSettings,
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
        given = gpu_requests.sbatch_options(self._options())
        self._gpus = slurm.has_gpus(given.get("partition")) or settings.device.startswith("cuda")
        if gpu_requests.mention_gpus(given) or re.search(r"\.(gres|gpus_per_\w+)=", typed):
            self._gpus = gpu_requests.ask_for_gpus(given)
        elif self._gpus and settings.device != "cpu":
            self.overrides.append("hydra.launcher.gres='gpu:1'")

    @property
    def on_cpu(self) -> bool:
        """Whether the jobs get no GPU."""
        return self.settings.device == "cpu" or not self._gpus

    def run(self, run: Run, fits: Sequence[Fit], cells: Sequence[Cell]) -> list[str]:
        """Everything is submitted at once. Cells that need a fit wait for the fits' arrays."""
        if earlier := slurm.still_queued(run.store):
            console.err.print(
                "Warning: jobs of an earlier sweep here are still queued, and will do some of the "
                f"same work. To end them: scancel {' '.join(earlier)}"
            )
        arrays, shards = dict[str, Path](), list[list[Job]]()
        try:
            for jobs in list[Sequence[Job]]((fits, cells)):
                after = list(arrays)
                for cpu in (False, True):
                    if chosen := [job for job in jobs if self._for_cpu(run, job) == cpu]:
                        shards += self._submit_array(run, chosen, cpu, after, arrays)
            if self.detach or not arrays:
                return list(arrays)
            with progress.watching(run.store, run.plan, shards, bar=True):
                slurm.wait(arrays)
        except BaseException:
            slurm.cancel(arrays)
            raise
        for reason in slurm.stop_reasons(*arrays.values()):
            console.err.print(reason)
        return []

    def _for_cpu(self, run: Run, job: Job) -> bool:
        return bool(self.settings.cpu_partition) and "cpu" in run.plan.variants[job.variant].needs

    def _shard_count(self, gpus: int) -> int:
        return min(super()._shard_count(gpus), slurm.array_limit())

    def _submit_array(
        self, run: Run, jobs: list[Job], cpu: bool, after: list[str], arrays: dict[str, Path]
    ) -> list[list[Job]]:
        """Submit one array, whose ID and folder join ``arrays``. Returns its shards."""
        device = "cpu" if cpu else self.settings.device
        if device == "auto" and self._gpus:
            device = "cuda"  # A task whose GPU does not work must fail, not train on one CPU core.
        orders = [order._replace(device=device) for order in self._orders(run, jobs)]
        needs_fits = any(isinstance(job, Cell) and job.fit is not None for job in jobs)
        with (
            self._prepared(run, orders) as folder,
            gpu_requests.environment_without_gpus() if cpu else nullcontext(),
        ):
            options = self._array_options(cpu, after if needs_fits else [])
            array = self._submit(folder, len(orders), options)[0].job_id.partition("_")[0]
            arrays[array] = folder
            write_json(folder / "array.json", array)
        what = console.counted(len(jobs), "cell" if isinstance(jobs[0], Cell) else "fit")
        tasks = console.counted(len(orders), "task")
        console.err.print(f"SLURM job {array}: {what} in {tasks}. Logs are in {folder}.")
        return [order.jobs for order in orders]

    def _array_options(self, cpu: bool, after: list[str]) -> dict[str, Any]:
        options = self._options()
        extra = options["additional_parameters"]
        if "no-requeue" not in gpu_requests.sbatch_options(options):
            extra.setdefault("requeue", True)  # A site with JobRequeue=0 would refuse a requeue.
        if after:
            conditions = extra.get("dependency"), f"afterany:{':'.join(after)}"
            extra["dependency"] = ",".join(filter(None, conditions))
        if cpu:
            return gpu_requests.without_gpus(options) | {"partition": self.settings.cpu_partition}
        return options
