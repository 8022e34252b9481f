"""The options that an experiment has, with their types and defaults."""

import re
from dataclasses import asdict, dataclass, field, fields, replace
from typing import Any

from frequencyct import options
from frequencyct.errors import InputError, require
from frequencyct.experiments import devices
from frequencyct.experiments.config import (
    overrides,
    view,
)
from frequencyct.experiments.config.grids import Values
from frequencyct.experiments.config.selection import FOLDERS, Selection, Split
from frequencyct.experiments.config.variants import RowAxes
from frequencyct.experiments.store.plan import Dose
from frequencyct.metrics import PROTOCOLS
from frequencyct.registry import KINDS, METHOD, METRIC, NOISE_MODEL, Registry
from frequencyct.scan_set import FitScope
from frequencyct.simulate import Simulation

_PLUGINS = {kind.group: kind for kind in (METHOD, METRIC, NOISE_MODEL)}
_OF_TABLES = re.compile(r"method|budget|noise|dataset|dose|(methods|simulation|noise_models)\..*")


@dataclass(frozen=True)
class Axes:
    """The options that a comma sweeps, besides those that make rows and ``simulation.*``."""

    dose: list[Dose] = field(default_factory=lambda: [0.25, 0.1])
    dataset: list[str] = field(default_factory=lambda: [FOLDERS])
    seed: list[int] = field(default_factory=lambda: [0])
    table: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class SweepSettings:
    """The options of a sweep that take one value. docs/sweeps.md explains each."""

    protocol: str = "paper"
    device: str = "auto"
    split: Split = "test"
    fit_scope: FitScope = "training-set"
    shards: int | None = None
    cpu_partition: str | None = None
    time_limit_min: float | None = None

    def __post_init__(self) -> None:
        options.require_known("protocol", self.protocol, PROTOCOLS)
        devices.check_device_name(self.device)
        require(self.shards is None or 1 <= self.shards <= 1000, "shards must be from 1 to 1000")
        limit = self.time_limit_min
        require(limit is None or limit > 0, "time_limit_min must be above 0, or null for no limit")


def default_values() -> dict[str, Any]:
    """The top-level options that have a default, with that default."""
    found = asdict(Axes()) | asdict(RowAxes(method=[])) | asdict(SweepSettings())
    return {name: value for name, value in found.items() if value != []}


def owner(name: str, registry: Registry) -> Any:
    """The dataclass that has this option as a field, if one of its values can be a list or path."""
    group, *rest = name.split(".")
    dataset = registry.datasets.get(rest[0]) if group == "datasets" and rest else None
    if dataset and rest[-1] in options.declared(dataset):
        return dataset
    kinds = {"dataset": Selection, "datasets": Selection, "figure": view.Figure}
    return (
        registry.find(_PLUGINS[group], rest[0]) if group in _PLUGINS and rest else kinds.get(group)
    )


def option_names() -> list[str]:
    """Every option's dotted name. Those of methods and named datasets stand as patterns."""
    groups = {"dataset.": Selection, "simulation.": Simulation}
    names = [prefix + option.name for prefix, kind in groups.items() for option in fields(kind)]
    names += [option.name for kind in (Axes, RowAxes, SweepSettings) for option in fields(kind)]
    patterns = [f"{kind.group}.{kind.noun.upper().replace(' ', '_')}.FIELD" for kind in KINDS]
    return [*names, *view.NAMES, "experiment", "metrics", *patterns]


def check_names(values: Values, registry: Registry) -> None:
    """Raise `InputError` at a name that is no option."""
    known = option_names()
    for name in values:
        if name.partition(".")[0] in _PLUGINS and name.count(".") == 2:
            owner(name, registry)
        elif name not in known and not re.fullmatch(r"datasets\.[^.]+\.\w+", name):
            remedy = f" Paths are options: --{name} DIR." if name in ("data", "out") else ""
            if overrides.is_for_hydra(name):
                remedy = " Hydra's own options go on the command line."
            raise InputError(options.unknown("option", name, known) + remedy)


def axes_of(values: Values) -> Axes:
    """The doses, datasets, seeds and tables among ``values``, checked."""
    axes = options.build(Axes, fields_in(values, Axes), "")
    return replace(axes, table=[re.sub(r"^table(?=\d+$)", "", name) for name in axes.table])


def is_table_option(name: str) -> bool:
    """Whether each table can have its own value of this option."""
    return bool(_OF_TABLES.fullmatch(name))


def table_options(values: Values) -> Values:
    """Those of ``values`` that each table can set for itself."""
    return {name: found for name, found in values.items() if is_table_option(name)}


def fields_in(values: Values, kind: type[Axes | SweepSettings]) -> Values:
    """Those of ``values`` that are fields of ``kind``."""
    return {option.name: values[option.name] for option in fields(kind) if option.name in values}
