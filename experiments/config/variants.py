"""A table's rows: methods with their settings."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from itertools import product
from typing import Any, Literal, NamedTuple

from frequencyct import keys, options
from frequencyct.denoiser import Budget
from frequencyct.errors import InputError, require
from frequencyct.experiments.config.grids import Values
from frequencyct.experiments.config.overrides import spell_all, under
from frequencyct.experiments.store.plan import Variant
from frequencyct.registry import Registry
from frequencyct.sources import code_key

_MAX_COMBINATIONS = 10_000


@dataclass(frozen=True)
class RowAxes:
    """The options that make rows, besides ``methods.*``."""

    method: list[str]
    budget: list[Budget] = field(default_factory=lambda: ["fast"])
    noise: list[Literal["estimated", "oracle"]] = field(default_factory=lambda: ["estimated"])


class RowSpec(NamedTuple):
    """A row. ``fixed`` and ``varying`` spell its options that have one value, and several."""

    variant: Variant
    fixed: str = ""
    varying: str = ""


def rows(values: Values, named: Mapping[str, dict[str, Any]], registry: Registry) -> list[RowSpec]:
    """The rows of one part of a table. ``method`` may hold the names of ``named`` variants."""
    given = {name: values[name] for name in options.declared(RowAxes) if name in values}
    axes, found = options.build(RowAxes, given, ""), {}
    # Methods outside the sweep are built too, so that a mistyped field of theirs is an error.
    mentioned = [name.split(".")[1] for name in values if name.startswith("methods.")]
    for name in dict.fromkeys(axes.method + mentioned):
        preset = dict(named.get(name, {}))
        method = preset.pop("method", name)
        if method not in registry.methods and named:
            options.require_known("method", method, [*registry.methods, *named])
        budgets = [preset.pop("budget")] if "budget" in preset else axes.budget
        swept = {k: v for k, v in under(values, f"methods.{method}").items() if k not in preset}
        for chosen, budget, noise in product(combinations(swept), budgets, axes.noise):
            try:
                made = variant(registry, method, budget, noise, chosen | preset)
            except InputError as error:
                raise InputError(f"variant {name}: {error}" if name in named else error) from None
            shown = _shown(registry, method, chosen)
            several = {k: value for k, value in shown.items() if len(swept[k]) > 1}
            single = {k: value for k, value in shown.items() if k not in several}
            made = _labelled(made, shown, name if name in named else "")
            if name in axes.method:
                found[name, made.identity] = RowSpec(made, spell_all(single), spell_all(several))
    return list(found.values())


def variant(
    registry: Registry, name: str, budget: Budget, noise: str, chosen: dict[str, Any]
) -> Variant:
    """The method ``name`` at this budget, with the ``chosen`` options on top."""
    method = registry.create(name, budget, chosen)
    made = Variant(
        method=name,
        label="",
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
    return _labelled(made, _shown(registry, name, chosen))


def halved(registry: Registry, full: Variant) -> Variant | None:
    """A method that trains on a set, with each of its counts of steps halved."""
    counts = {k: v for k, v in full.fields.items() if k.endswith("steps") and isinstance(v, int)}
    if full.fit_scope == "scan" or not counts:
        return None
    halves = {name: math.ceil(count / 2) for name, count in counts.items()}
    made = variant(registry, full.method, full.budget, full.noise, full.overrides | halves)
    return made._replace(label=f"{full.label} (half the steps)".strip(), name=full.name)


def _labelled(made: Variant, shown: dict[str, Any], name: str = "") -> Variant:
    words = name, spell_all(shown), "(true noise model)" * (made.noise == "oracle")
    return made._replace(label=" ".join(filter(None, words)), name=name)


def combinations(values: Values) -> Iterator[dict[str, Any]]:
    """Every way to choose one value of each option."""
    require(
        math.prod(map(len, values.values())) <= _MAX_COMBINATIONS,
        f"{', '.join(values)} make over {_MAX_COMBINATIONS:,} combinations. Sweep fewer values.",
    )
    return (dict(zip(values, chosen, strict=True)) for chosen in product(*values.values()))


def _shown(registry: Registry, name: str, chosen: dict[str, Any]) -> dict[str, Any]:
    """What a row's name spells. ``trained_on`` has a column of its own."""
    kind = registry[name]
    shown = [key for key in options.declared(kind) if key in chosen and key != "trained_on"]
    return {key: options.converted(kind, key, chosen[key])[0] for key in shown}
