"""``frequencyct report``: the tables and figures again, from the store alone."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from frequencyct import options
from frequencyct.experiments import console
from frequencyct.experiments.commands import status
from frequencyct.experiments.config import metrics, overrides, scan_files, view
from frequencyct.experiments.planning.plugins import Plugins
from frequencyct.experiments.report import writing
from frequencyct.experiments.report.results import Results
from frequencyct.experiments.store.plan import Plan, PlannedMetric
from frequencyct.experiments.store.store import Store
from frequencyct.registry import METRIC, Registry


def report(
    out: Path,
    arguments: Sequence[str],
    regions: Path | None = None,
    plugins: Sequence[Path] = (),
    study: str | None = None,
) -> bool:
    """Returns whether no cell, metric or plugin has failed.

    The overrides go on top of the sweep's, and are not kept. A ``study`` that is named gets a
    folder of its own, and leaves the latest one's files alone.
    """
    typed = overrides.parse(arguments)
    of_metrics = {name: typed.pop(name) for name in list(typed) if metrics.is_option(name)}
    chosen = overrides.single(typed)
    for name in chosen:
        options.require_known("option of report", name, ["protocol", "metrics", *view.NAMES])
    protocol = chosen.pop("protocol", None)
    store, registry = Store.open(out), Registry(plugins)
    for failure in registry.failures():
        console.err.print(failure)
    plan = store.studies.plan(name := store.studies.find(study))
    drawn = {"figures": True} if any(option.startswith("figure.") for option in chosen) else {}
    plan = replace(
        plan,
        view=plan.view | drawn | chosen,
        metrics=_metrics(plan, of_metrics, Plugins(registry, store)),
        regions=scan_files.regions(regions) if regions else plan.regions,
    )
    writing.check(plan)
    results = Results(store, plan, protocol and str(protocol), registry)
    writing.write(results, name, out / "studies" / name if study else None)
    broken = any(path.name in registry.broken for path in plugins)
    return not (status.show(store, plan)["failed"] or results.scorer.failures or broken)


def _metrics(plan: Plan, typed: dict[str, list[object]], plugins: Plugins) -> list[PlannedMetric]:
    """One of the sweep's own whose plugin is not at hand keeps the scores that are stored."""
    stored, found = {metric.name: metric for metric in plan.metrics}, []
    for name, fields in metrics.chosen(typed, list(stored)).items():
        if name in stored and not fields and name not in plugins.registry.classes(METRIC):
            found.append(stored[name])
        else:
            found.append(
                plugins.metric(name, (stored[name].overrides if name in stored else {}) | fields)
            )
    return found
