"""A plan's scans, fits and cells, and the keys that name them."""

from collections import defaultdict
from collections.abc import Mapping
from itertools import product
from typing import Any, get_args

from frequencyct import keys
from frequencyct.experiments.config.experiment import Experiment
from frequencyct.experiments.planning.columns import SliceGroup
from frequencyct.experiments.planning.slices import Slices
from frequencyct.experiments.store.plan import Cell, Fit, Plan, PlannedScan, Variant
from frequencyct.scan_set import FitScope
from frequencyct.sources import package_key

Needed = Mapping[SliceGroup, Mapping[int, Mapping[int, None]]]
"""For each group of slices and each of its conditions, the variants that tables ask for."""

# Beside the core and the method's own files, this is the code that makes a cell.
_HARNESS = (
    "simulate",
    "experiments.store.acquisitions",
    "experiments.store.scans",
    "experiments.run.worker",
)


def scope(experiment: Experiment, variant: Variant, has_training: bool = True) -> FitScope:
    """What the variant is fitted on: the narrower of its own wish and the sweep's."""
    scopes: tuple[str, ...] = get_args(FitScope)
    narrower: Any = min(variant.fit_scope, experiment.settings.fit_scope, key=scopes.index)
    return "scan" if narrower == "training-set" and not has_training else narrower


def add_jobs(plan: Plan, experiment: Experiment, slices: Slices, needed: Needed) -> None:
    """Fill in the plan's scans, fits and cells."""
    for source, read in zip(slices.sources, slices.read, strict=True):
        draws = product(read, needed[source.group], experiment.seeds)
        for place, condition, seed in draws:
            names = source.kind.keys(plan.slices[place], plan.conditions[condition], seed)
            plan.scans.append(PlannedScan(place, condition, seed, *names))
    _add_cells(plan, experiment, slices, needed)


def _add_cells(plan: Plan, experiment: Experiment, slices: Slices, needed: Needed) -> None:
    variants, sources = plan.variants, slices.sources
    harness = [package_key(f"frequencyct.{name}") for name in _HARNESS]
    recipes = [keys.digest(v.method, v.fields, v.noise, v.code, v.files, harness) for v in variants]
    training: dict[SliceGroup, list[int]] = defaultdict(list)
    for source, chosen in zip(sources, slices.chosen, strict=True):
        training[source.group] += [] if source.scored else chosen
    for some in training.values():
        some.sort(key=lambda s: plan.slices[s].key)  # So that no file's name changes a fit.
    places: dict[tuple[object, ...], int] = {}

    def seen(scan: int, stacked: bool) -> list[object]:
        near = plan.stack(scan).items() if stacked else ()
        return [(plan.scans[k].key, plan.scans[k].noisy, mm) for k, mm in ((scan, 0), *near)]

    def fit_for(number: int, draw: tuple[int, int], v: int) -> int | None:
        group, variant = sources[number].group, variants[v]
        kind = scope(experiment, variant, bool(training[group]))
        if kind == "scan":
            return None
        place = number if kind == "volume" else group, draw, v
        if place not in places:
            fitted_on = slices.chosen[number] if kind == "volume" else training[group]
            scans = [plan.scan_of(s, *draw) for s in fitted_on]
            key = keys.digest([seen(k, variant.fits_on_stacks) for k in scans], recipes[v])
            places[place] = len(plan.fits)
            plan.fits.append(Fit(scans, v, key, kind))
        return places[place]

    for number, source in enumerate(sources):
        chosen, wanted = slices.chosen[number], needed[source.group]
        for s, condition, seed in product(chosen * source.scored, wanted, experiment.seeds):
            scan = plan.scan_of(s, condition, seed)
            for v in wanted[condition]:
                fit = fit_for(number, (condition, seed), v)
                parts = [*seen(scan, "stack" in variants[v].needs), recipes[v]]
                parts += [] if fit is None else [plan.fits[fit].key]
                plan.cells.append(Cell(scan, v, keys.digest(*parts), fit))
