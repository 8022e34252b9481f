"""What the user asked for: an experiment's defaults and the overrides, checked and expanded."""

import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, field, fields
from itertools import product
from typing import Any, Literal

import hydra
from hydra.core.global_hydra import GlobalHydra

from frequencyct import keys, options
from frequencyct.denoiser import Budget, FitScope
from frequencyct.errors import InputError, require
from frequencyct.experiments import measure, overrides
from frequencyct.experiments.datasets import Selection
from frequencyct.experiments.plan import Condition, Variant
from frequencyct.experiments.splits import Split
from frequencyct.experiments.tuned import Tuned
from frequencyct.metrics import PROTOCOLS
from frequencyct.registry import Registry
from frequencyct.simulate import Simulation
from frequencyct.sources import code_key

Values = dict[str, list[Any]]

_MAX_COMBINATIONS = 10_000


@dataclass(frozen=True)
class Axes:
    """The options that a comma sweeps, besides ``simulation.*`` and ``methods.*``."""

    method: list[str]
    dose: list[float]
    seed: list[int] = field(default_factory=lambda: [0])
    budget: list[Budget] = field(default_factory=lambda: ["fast"])
    noise: list[Literal["estimated", "oracle"]] = field(default_factory=lambda: ["estimated"])


@dataclass(frozen=True)
class Settings:
    """The options that take one value."""

    protocol: str = "paper"
    device: str = "auto"
    split: Split = "test"
    fit_scope: FitScope = "training-set"
    shards: int | None = None

    def __post_init__(self) -> None:
        options.require_known("protocol", self.protocol, PROTOCOLS)
        measure.check_device_name(self.device)
        require(self.shards is None or 1 <= self.shards <= 1000, "shards must be from 1 to 1000")


@dataclass(frozen=True)
class Experiment:
    """Every slice meets every condition, seed and variant."""

    name: str
    demo_data: bool
    settings: Settings
    selection: Selection
    conditions: list[Condition]
    seeds: list[int]
    variants: list[Variant]


def compose(
    arguments: Sequence[str], registry: Registry, has_data: bool, tuned: Tuned | None = None
) -> Experiment:
    """The experiment that these overrides ask for. Raises `InputError` at any mistake."""
    typed = overrides.parse(arguments)
    default = "folder" if has_data else "demo"
    (name,) = overrides.single({"experiment": typed.pop("experiment", [default])}).values()
    with hydra.initialize_config_module(overrides.CONFIG_MODULE, version_base="1.3"):
        known = GlobalHydra.instance().config_loader().get_group_options("experiment")
        options.require_known("experiment", name, known)
        config = hydra.compose("sweep", [f"experiment={name}"])
    values = overrides.parse(config.overrides)
    values["method"] += registry.from_files
    values |= (tuned.values() if tuned else {}) | typed
    _check_names(values, registry)

    axes = options.build(Axes, _named(values, Axes), "")
    if tuned:
        tuned.require_budget(axes.budget)
    return Experiment(
        name,
        config.data == "demo",
        options.build(Settings, overrides.single(_named(values, Settings)), ""),
        options.build(Selection, overrides.single(_under(values, "dataset")), "dataset"),
        _conditions(axes.dose, _under(values, "simulation")),
        list(dict.fromkeys(axes.seed)),
        _variants(axes, values, registry),
    )


def _check_names(values: Values, registry: Registry) -> None:
    groups = {"": Axes, "dataset.": Selection, "simulation.": Simulation}
    known = [prefix + option.name for prefix, kind in groups.items() for option in fields(kind)]
    known += [option.name for option in fields(Settings)]
    for name in values:
        if match := re.fullmatch(r"methods\.([^.]+)\.([^.]+)", name):
            registry[match[1]]
        elif name not in known:
            mend = f" Paths are options: --{name} DIR." if name in ("data", "out") else ""
            choices = [*known, "experiment", "methods.METHOD.FIELD"]
            raise InputError(options.unknown("option", name, choices) + mend)


def _conditions(doses: list[float], values: Values) -> list[Condition]:
    conditions = {}
    for chosen in _combinations(values):
        simulation = options.build(Simulation, chosen, "simulation")
        swept = {name: getattr(simulation, name) for name in chosen if len(values[name]) > 1}
        for dose in doses:
            simulation.count_model(dose)
            conditions[simulation, dose] = Condition(
                dose, asdict(simulation), overrides.spell_all(swept)
            )
    return list(conditions.values())


def _variants(axes: Axes, values: Values, registry: Registry) -> list[Variant]:
    variants = {}
    # Methods outside the sweep are built too, so that a mistyped field of theirs is an error.
    mentioned = [name.split(".")[1] for name in values if name.startswith("methods.")]
    for name in dict.fromkeys(axes.method + mentioned):
        choices = _combinations(_under(values, f"methods.{name}"))
        for chosen, budget, noise in product(choices, axes.budget, axes.noise):
            one = variant(registry, name, budget, noise, chosen, len(set(axes.budget)) > 1)
            if name in axes.method:
                variants[keys.digest(name, one.fields, budget, noise)] = one
    return list(variants.values())


def variant(
    registry: Registry,
    name: str,
    budget: Budget,
    noise: str,
    chosen: dict[str, Any],
    show_budget: bool = False,
) -> Variant:
    method = registry.create(name, budget, chosen)
    label = {option: getattr(method, option) for option in chosen if option != "trained_on"}
    label |= {"budget": budget} if show_budget else {}
    return Variant(
        method=name,
        label=f"{overrides.spell_all(label)} {'(true noise model)' * (noise == 'oracle')}".strip(),
        budget=budget,
        noise=noise,
        overrides=chosen,
        fields=keys.canonical(options.fields_of(method)),
        code=code_key(type(method)),
        trained_on=method.trained_on,
        control=method.control,
        fit_scope=method.fit_scope,
        needs=list(method.needs),
    )


def _combinations(values: Values) -> Iterator[dict[str, Any]]:
    require(
        math.prod(map(len, values.values())) <= _MAX_COMBINATIONS,
        f"{', '.join(values)} make over {_MAX_COMBINATIONS:,} combinations. Sweep fewer values.",
    )
    return (dict(zip(values, chosen, strict=True)) for chosen in product(*values.values()))


def _named(values: Values, kind: type[Axes | Settings]) -> Values:
    return {option.name: values[option.name] for option in fields(kind) if option.name in values}


def _under(values: Values, group: str) -> Values:
    split = ((name.rpartition("."), found) for name, found in values.items())
    return {name: found for (head, _, name), found in split if head == group}
