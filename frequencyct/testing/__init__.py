"""The checks that any plugin should pass. From pytest: ``frequencyct.testing.check(MyPlugin)``."""

import warnings
from collections.abc import Callable
from typing import Any

from frequencyct import options, registry
from frequencyct.dataset import Dataset
from frequencyct.denoiser import Budget, Denoiser
from frequencyct.metrics import Metric
from frequencyct.noise_model import NoiseModel
from frequencyct.testing import datasets, methods, metrics, noise_models
from frequencyct.testing.scans import CASES, make_scan
from frequencyct.testing.verdicts import Finding

__all__ = ["CASES", "Finding", "check", "findings", "instance", "make_scan"]

_CHECKS: dict[type, Callable[[Any], list[Finding]]] = {
    Denoiser: methods.findings,
    Metric: metrics.findings,
    NoiseModel: noise_models.findings,
    Dataset: datasets.findings,
}


def check(plugin: Any, /, budget: Budget = "smoke", **fields: Any) -> list[Finding]:
    """Raise `AssertionError` with every failure, and warn of every notice.

    ``plugin`` is a method, metric, noise model or dataset: an instance, a class or a name. A name
    or a class is built with ``fields``, and a method at ``budget``.
    """
    if isinstance(plugin, str):
        plugin = registry.Registry().of_any_kind(plugin)
    if isinstance(plugin, type):
        plugin = instance(plugin, budget, fields)
    found = findings(plugin)
    for finding in found:
        if finding.status in ("notice", "skipped"):
            warnings.warn(f"{plugin.name}: {finding}", stacklevel=2)
    if failures := [str(finding) for finding in found if finding.status == "failed"]:
        raise AssertionError("\n".join([f"{plugin.name} fails:", *failures]))
    return found


def instance(plugin: type[Any], budget: Budget, fields: dict[str, Any]) -> Any:
    """The class with these options. Only a method has a budget."""
    if issubclass(plugin, Denoiser):
        return registry.build(plugin, budget, fields)
    return options.build(plugin, fields, f"{registry.kind_of(plugin).group}.{plugin.name}")


def findings(plugin: object) -> list[Finding]:
    """The outcome of each check that the plugin's kind has."""
    return _CHECKS[registry.kind_of(type(plugin)).base](plugin)
