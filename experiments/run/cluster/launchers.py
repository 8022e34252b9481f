"""Choosing the launcher that ``hydra/launcher=`` asks for."""

from frequencyct.errors import require
from frequencyct.experiments.config.schema import SweepSettings
from frequencyct.experiments.run.cluster.arrays import ArrayLauncher
from frequencyct.experiments.run.cluster.launch import Launcher, config_of, kind_of
from frequencyct.experiments.run.cluster.submission import SubmititLauncher


def launcher_for(
    overrides: list[str], settings: SweepSettings, debug: bool, detach: bool
) -> Launcher:
    """The launcher under Hydra's own ``overrides``. A mistake in them raises `InputError`."""
    config = config_of(overrides)
    if (kind := kind_of(config)) == "slurm":
        return ArrayLauncher(overrides, config, settings, debug, detach)
    for name, given in (("--detach", detach), ("cpu_partition", settings.cpu_partition)):
        require(not given, f"{name} needs hydra/launcher=submitit_slurm")
    return (SubmititLauncher if kind == "local" else Launcher)(overrides, config, settings, debug)
