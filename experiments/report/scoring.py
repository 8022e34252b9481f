"""Scores from the stored images. No method runs for them, and no input file is read."""

import math
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import cache, cached_property, partial

from frequencyct.errors import one_line
from frequencyct.experiments.planning.plugins import planned_metric
from frequencyct.experiments.store.plan import Cell, Plan, PlannedMetric
from frequencyct.experiments.store.plugin_files import PluginFiles
from frequencyct.experiments.store.scans import Scans
from frequencyct.experiments.store.scores import BLANK, scores_of
from frequencyct.experiments.store.store import Record, Store
from frequencyct.metrics import Metric
from frequencyct.metrics.reference import STANDARD
from frequencyct.registry import METRIC, Registry


class Scorer:
    """Computes the scores that a cell's record lacks, and keeps them there.

    Attributes:
        chosen: The metrics that the study shows.
        metrics: Those, and PSNR, SSIM and RMSE, which the report always needs.
        failures: For each metric that gave no score for some cell, the first cause.
    """

    def __init__(
        self, store: Store, plan: Plan, scans: Scans, protocol: str, registry: Registry | None
    ) -> None:
        self._store, self._scans, self._protocol, self._registry = store, scans, protocol, registry
        standard = {metric.name: planned_metric(metric) for metric in STANDARD}
        self.chosen = [standard.get(m.name, m) for m in plan.metrics] or list(standard.values())
        self.metrics = list((standard | {metric.name: metric for metric in self.chosen}).values())
        self.failures: dict[str, str] = {}
        self._files: Callable[[type], PluginFiles] = cache(partial(PluginFiles, store.root))

    def scores(self, cell: Cell, record: Record) -> dict[str, float]:
        """The cell's scores by metric name, and its `BLANK` flag. An absent score is NaN."""
        known = record.get("scores", {}).get(self._protocol, {})
        lacking = [metric for metric in self.metrics if metric.key not in known]
        if lacking and record["status"] == "ok" and "scores" in record:
            known = known | self._computed(cell, lacking)
            record["scores"][self._protocol] = known
            with suppress(OSError):  # Keeping them only saves time: a store may be read-only.
                self._store.cells.write_record(cell.key, record)
        scores = {metric.name: known.get(metric.key, math.nan) for metric in self.metrics}
        return scores | {BLANK: known.get(BLANK, False)}

    def _computed(self, cell: Cell, lacking: list[PlannedMetric]) -> dict[str, float]:
        image = self._store.cells.array(cell.key, "image")
        reference = self._scans.reference(cell.scan, self._protocol)
        scores: dict[str, float] = {}
        for planned in lacking:
            if not (metric := self._available.get(planned.key)):
                self.failures[planned.name] = "its code is not at hand: give --plugin FILE"
                continue
            files = self._files(type(metric))
            try:
                with files.noting(metric, planned.files):
                    found = scores_of({planned.key: metric}, image, reference, self._protocol)
                scores |= found
            except (Exception, SystemExit) as error:
                self.failures.setdefault(planned.name, one_line(error))
        return scores

    @cached_property
    def _available(self) -> Mapping[str, Metric]:
        """The metrics that can be run, by their keys. An edited one has another key."""
        available = {planned_metric(metric).key: metric for metric in STANDARD}
        for planned in self.metrics:
            if self._registry and planned.name in self._registry.classes(METRIC):
                metric = self._registry.build(METRIC, planned.name, planned.overrides)
                available[planned_metric(metric, files=planned.files).key] = metric
        return available
