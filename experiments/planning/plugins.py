"""Methods, metrics and noise models as a plan names them: by their code, fields and files."""

from collections.abc import Callable, Mapping
from dataclasses import astuple
from functools import cache
from typing import Any

from frequencyct import keys, options
from frequencyct.experiments.config.overrides import spell_all
from frequencyct.experiments.store.plan import PlannedMetric, PlannedNoise, Variant
from frequencyct.experiments.store.plugin_files import PluginFiles
from frequencyct.experiments.store.store import Store
from frequencyct.metrics import Metric
from frequencyct.registry import METRIC, NOISE_MODEL, Registry
from frequencyct.simulate import Simulation
from frequencyct.sources import code_key


class Plugins:
    """Each plugin's files are checked once, so that all of one plan has the same version."""

    def __init__(self, registry: Registry, store: Store) -> None:
        self.registry = registry
        self._version: Callable[[type], str] = cache(
            lambda plugin: PluginFiles(store.root, plugin).version()
        )

    def variant(self, variant: Variant) -> Variant:
        """The variant with the version of its method's files."""
        return variant._replace(files=self._version(self.registry[variant.method]))

    def metric(self, name: str, overrides: Mapping[str, Any]) -> PlannedMetric:
        metric = self.registry.build(METRIC, name, overrides)
        return planned_metric(metric, overrides, self._version(type(metric)))

    def noise_model(
        self, simulation: Simulation, overrides: Mapping[str, Any], dose: float
    ) -> PlannedNoise | None:
        """None for the default one, which needs nothing but the simulation."""
        if (name := simulation.noise_model) == Simulation.noise_model:
            return None
        model = simulation.configured(self.registry.build(NOISE_MODEL, name, overrides))
        files, counts = self._version(type(model)), model.count_model(dose)
        return PlannedNoise(
            name,
            dict(overrides),
            spell_all(dict(overrides)),
            plugin_key(model, files),
            files,
            "photons" in options.fields_of(model),
            list(astuple(counts)) if counts else None,
        )


def planned_metric(
    metric: Metric, overrides: Mapping[str, Any] | None = None, files: str = ""
) -> PlannedMetric:
    traits = metric.name, metric.unit, metric.higher_is_better, metric.log_scale
    return PlannedMetric(*traits, plugin_key(metric, files), dict(overrides or {}), files)


def plugin_key(plugin: Any, files: str) -> str:
    """Hashes everything that a metric's or a noise model's output depends on, but its input."""
    return keys.digest(plugin.name, code_key(type(plugin)), options.fields_of(plugin), files)
