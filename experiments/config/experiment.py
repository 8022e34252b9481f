"""What the user asked for: an experiment's tables under the overrides, checked and expanded."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import product
from typing import Any, NamedTuple

from frequencyct import options
from frequencyct.errors import InputError, require
from frequencyct.experiments.config import (
    experiment_file,
    metrics,
    overrides,
    view,
)
from frequencyct.experiments.config.experiment_file import Definition
from frequencyct.experiments.config.grids import Values
from frequencyct.experiments.config.layering import Composed, layered, variant_options
from frequencyct.experiments.config.overrides import single, under
from frequencyct.experiments.config.paths import Paths
from frequencyct.experiments.config.schema import SweepSettings, axes_of, default_values, fields_in
from frequencyct.experiments.config.selection import Selection
from frequencyct.experiments.config.tuned import Tuned
from frequencyct.experiments.config.variants import RowSpec, combinations, halved, rows
from frequencyct.experiments.store.plan import LAYOUTS, Dose, TableLayout, Variant
from frequencyct.registry import METRIC, NOISE_MODEL, Registry
from frequencyct.simulate import Simulation
from frequencyct.simulate.lowdose import SHARED_WITH_NOISE_MODELS, with_preset

# A real scan has no use for these.
_NOISE = ("photons", "electronic_variance", "projector", "noise_model")


class ColumnSpec(NamedTuple):
    """A column of a table, as it was asked for.

    ``simulation`` has the fields that were set, and ``label`` spells those that are swept.
    ``noise_fields`` are the options of its noise model.
    """

    dataset: str
    dose: Dose
    simulation: dict[str, Any]
    label: str
    noise_fields: dict[str, Any]


@dataclass(frozen=True)
class TableSpec:
    """A table: each of its rows meets each of its columns.

    ``halves`` has, by the identity of each row that is checked, the same with half its steps.
    """

    name: str
    title: str
    layout: TableLayout
    columns: list[ColumnSpec]
    rows: list[RowSpec]
    halves: dict[str, Variant]


@dataclass(frozen=True)
class Experiment:
    """Everything that the user asked for, checked, with its sweeps expanded into tables.

    ``selections`` has each dataset's options by its name, and every dataset's under "".
    ``metrics`` has each chosen metric's options by its name.
    """

    name: str
    settings: SweepSettings
    view: dict[str, Any]
    selections: dict[str, dict[str, Any]]
    metrics: dict[str, dict[str, Any]]
    seeds: list[int]
    tables: list[TableSpec]
    composed: Composed = field(compare=False, repr=False)

    @property
    def variants(self) -> list[Variant]:
        """The method and settings of every row of every table."""
        return [row.variant for table in self.tables for row in table.rows]


def define(arguments: Sequence[str], paths: Paths) -> Definition:
    """Read the experiment's files. They can name plugins, so this comes before `compose`."""
    defaults = {
        name: value[0] if isinstance(value, list) and len(value) == 1 else value
        for name, value in default_values().items()
    }
    return experiment_file.read(arguments, paths, defaults)


def compose(
    arguments: Sequence[str],
    registry: Registry,
    paths: Paths,
    definition: Definition | None = None,
    tuned: Tuned | None = None,
) -> Experiment:
    """The experiment that these overrides ask for. Any mistake raises `InputError`."""
    definition = definition or define(arguments, paths)
    composed = layered(arguments, registry, definition, tuned.values() if tuned else {})
    values = composed.values
    shown = single({key: values[key] for key in view.NAMES if key in values})
    view.build(shown)
    experiment = Experiment(
        definition.name,
        options.build(SweepSettings, single(fields_in(values, SweepSettings)), ""),
        shown,
        _selections(values, registry),
        metrics.chosen(values),
        list(dict.fromkeys(axes_of(values).seed)),
        [_table(name, parts, definition, registry) for name, parts in composed.parts.items()],
        composed,
    )
    for name, fields in experiment.metrics.items():
        registry.build(METRIC, name, fields)
    if tuned:
        tuned.require_budget([variant.budget for variant in experiment.variants])
    return experiment


def _table(name: str, parts: list[Values], definition: Definition, registry: Registry) -> TableSpec:
    table = definition.tables[name]
    named = variant_options(definition.variants | table.variants, registry)
    columns, table_rows = list[ColumnSpec](), list[RowSpec]()
    for part in parts:
        columns += [column for column in _columns(part, registry) if column not in columns]
        listed = part | {"method": [*part["method"], *table.variants]}
        table_rows += [row for row in rows(listed, named, registry) if row not in table_rows]
    if len({row.variant.budget for row in table_rows}) > 1:
        table_rows = list(map(_with_budget, table_rows))
    layout = _layout(table.layout, columns)
    require(
        not table.converged or (LAYOUTS[layout].scores and not LAYOUTS[layout].transposed),
        f"table {name}: `converged` compares PSNR, so it cannot go with the layout {layout}",
    )
    checked = [row.variant for row in table_rows if table.converged]
    halves = {full.identity: half for full in checked if (half := halved(registry, full))}
    return TableSpec(name, table.title, layout, columns, table_rows, halves)


def _layout(layout: TableLayout, columns: list[ColumnSpec]) -> TableLayout:
    """Scans with no reference get the scores that need none."""
    doses = {column.dose for column in columns}
    require(
        not LAYOUTS[layout].lesions or not doses & {"real", "measured"},
        "lesions are inserted before projection, so a task needs a simulated dose such as 0.1",
    )
    if not LAYOUTS[layout].scores or "measured" not in doses:
        return layout
    require(len(doses) == 1, "dose=measured has no reference. Give other doses their own table.")
    return "regions"


def _with_budget(row: RowSpec) -> RowSpec:
    label, varying = (
        f"{text} budget={row.variant.budget}".strip() for text in (row.variant.label, row.varying)
    )
    return RowSpec(row.variant._replace(label=label), row.fixed, varying)


def _columns(part: Values, registry: Registry) -> list[ColumnSpec]:
    axes, swept, columns = axes_of(part), under(part, "simulation"), []
    for dataset, chosen in product(axes.dataset, list(combinations(swept))):
        settings = with_preset(chosen)
        simulation = options.build(Simulation, settings, "simulation")
        given = {name: getattr(simulation, name) for name in settings}
        of_model = under(part, f"noise_models.{simulation.noise_model}")
        for name in of_model.keys() & SHARED_WITH_NOISE_MODELS:
            raise InputError(f"a noise model's {name} is the scanner's. Give simulation.{name}.")
        several = {name for name, values in (swept | of_model).items() if len(values) > 1}
        for fields, dose in product(list(combinations(of_model)), axes.dose):
            registry.build(NOISE_MODEL, simulation.noise_model, fields)
            if isinstance(dose, str):
                used, fields = {k: v for k, v in given.items() if k not in _NOISE}, {}
            else:
                used = given
                simulation.count_model(dose)
            label = overrides.spell_all({k: v for k, v in (used | fields).items() if k in several})
            columns.append(ColumnSpec(dataset, dose, used, label, fields))
    return columns


def _selections(values: Values, registry: Registry) -> dict[str, dict[str, Any]]:
    names = [name.split(".")[1] for name in values if name.startswith("datasets.")]
    groups = {"": "dataset"} | {name: f"datasets.{name}" for name in names}
    selections = {}
    for name, group in groups.items():
        chosen = single(under(values, group))
        # The fields of a dataset's class are checked when it is built.
        declared = options.declared(registry.datasets.get(name)) if name else {}
        usual = {option: value for option, value in chosen.items() if option not in declared}
        built = options.build(Selection, usual, group)
        selections[name] = chosen | {option: getattr(built, option) for option in usual}
    return selections
