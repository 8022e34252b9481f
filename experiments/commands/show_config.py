"""``frequencyct sweep --cfg``: print what was composed, and run nothing."""

import sys
from collections.abc import Sequence
from contextlib import redirect_stdout

from frequencyct import options
from frequencyct.experiments import console
from frequencyct.experiments.config import overrides, printing
from frequencyct.experiments.config.experiment import compose, define
from frequencyct.experiments.config.paths import Paths
from frequencyct.experiments.config.tuned import Tuned
from frequencyct.experiments.run.cluster import launch
from frequencyct.registry import Registry


def show_config(part: str, arguments: Sequence[str], paths: Paths) -> None:
    """Print the experiment (``job``), Hydra's own options (``hydra``) or ``all``, as YAML."""
    options.require_known("--cfg", part, ("job", "hydra", "all"))
    for_hydra = [text for text in arguments if overrides.is_for_hydra(text)]
    arguments = [text for text in arguments if text not in for_hydra]
    with redirect_stdout(sys.stderr):  # A plugin may print as it is imported.
        definition = define(arguments, paths)
        paths = definition.paths
        tuned = Tuned.read(paths.settings) if paths.settings else None
        registry = Registry(paths.plugins)
        for failure in registry.failures():
            console.err.print(failure)
        experiment = compose(arguments, registry, paths, definition, tuned)
    texts = {
        "hydra": launch.hydra_yaml(for_hydra),
        "job": printing.to_yaml(experiment.composed, registry),
    }
    sys.stdout.write("".join(text for name, text in texts.items() if part in (name, "all")))
