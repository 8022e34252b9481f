"""Shards as submitit's jobs, with the options of Hydra's two submitit launchers.

The launchers' own code is not used. It cannot submit without waiting, its wait ends at the first
fault, and on a cluster without ``sacct`` that wait may never end.
"""

import os
import sys
import time
from contextlib import suppress
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

import submitit
import torch
from hydra_plugins.hydra_submitit_launcher.config import BaseQueueConf
from omegaconf import OmegaConf

from frequencyct.experiments import console
from frequencyct.experiments.run.cluster import slurm, supervisor
from frequencyct.experiments.run.cluster.launch import Launcher, hydra_config

# AutoExecutor takes these as they are. Any other option needs the executor's name before it.
_GENERAL = {option.name for option in fields(BaseQueueConf)}


class SubmititLauncher(Launcher):
    """``hydra/launcher=submitit_local``, and what SLURM's launcher shares with it."""

    def _launch(self, folder: Path, count: int) -> None:
        jobs = self._submit(folder, count, self._options())
        while not all(job.done() for job in jobs):
            time.sleep(0.2)
        for reason in slurm.stop_reasons(folder):
            console.err.print(reason)

    def _options(self) -> dict[str, Any]:
        """The launcher's options, resolved. Its folder is that of the launch being prepared."""
        options: Any = OmegaConf.to_container(hydra_config(self.overrides).launcher, resolve=True)
        return {name: value for name, value in options.items() if name != "_target_"}

    def _submit(self, folder: Path, count: int, options: dict[str, Any]) -> list[submitit.Job[Any]]:
        """Submit ``count`` shards as one array, and return at once."""
        named = {
            name if name in _GENERAL else f"{self.kind}_{name}": value
            for name, value in options.items()
        }
        logs, timeouts = named.pop("submitit_folder"), f"{self.kind}_max_num_timeout"
        limit = {timeouts: named.pop(timeouts)} if timeouts in named else {}
        executor = submitit.AutoExecutor(logs, self.kind, **limit)
        executor.update_parameters(**named)
        hydra_job, shards = hydra_config(self.overrides).job, []
        for number in range(count):
            hydra_job.num = hydra_job.id = number
            environment = {name: str(value) for name, value in hydra_job.env_set.items()}
            shards.append(ShardTask(folder, number, environment))
        return executor.submit_array(shards)


@dataclass
class ShardTask(submitit.helpers.Checkpointable):
    """What one task runs. After a requeue it runs again, and the store says what is left."""

    folder: Path
    number: int
    environment: dict[str, str]

    def __call__(self) -> None:
        os.environ.update(self.environment)
        if "OMP_NUM_THREADS" not in os.environ and "SLURM_JOB_ID" in os.environ:
            torch.set_num_threads(int(os.environ.get("SLURM_CPUS_ON_NODE", 1)))
        try:
            succeeded = supervisor.supervise(self.folder, self.number)
        except Exception as error:
            with suppress(OSError):  # The cause may be a full disk.
                (self.folder / f"shard{self.number}.stopped").write_text(str(error), "utf-8")
            sys.exit(f"This shard stopped early: {error}")
        if not succeeded:
            sys.exit("Some of this shard's work failed: see `frequencyct status`.")
