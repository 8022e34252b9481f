"""What the user asked for: an experiment's tables under the overrides, checked and expanded."""

import re
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, fields, replace
from pathlib import Path
from typing import Any, NamedTuple

from frequencyct import options
from frequencyct.errors import InputError, require
from frequencyct.experiments import console, devices
from frequencyct.experiments.config import (
    composition,
    experiment_file,
    grids,
    overrides,
    view,
    yaml_file,
)
from frequencyct.experiments.config.experiment_file import Definition, FileOptions, TableDefinition
from frequencyct.experiments.config.grids import Values
from frequencyct.experiments.config.overrides import single, under
from frequencyct.experiments.config.paths import Paths
from frequencyct.experiments.config.selection import FOLDERS, Selection, Split
from frequencyct.experiments.config.tuned import Tuned
from frequencyct.experiments.config.variants import RowAxes, Wanted, combinations, halved, rows
from frequencyct.experiments.store.plan import Dose, TableLayout, Variant
from frequencyct.metrics import PROTOCOLS
from frequencyct.registry import Registry
from frequencyct.scan_set import FitScope
from frequencyct.simulate import Simulation
from frequencyct.simulate.lowdose import with_preset

_OF_TABLES = re.compile(r"method|budget|noise|dataset|dose|(methods|simulation)\..*")
_NOISE = ("photons", "electronic_variance", "projector")  # A real scan has no use for these.


@dataclass(frozen=True)
class Axes:
    """The options that a comma sweeps, besides those that make rows and ``simulation.*``."""

    dose: list[Dose] = field(default_factory=lambda: [0.25, 0.1])
    dataset: list[str] = field(default_factory=lambda: [FOLDERS])
    seed: list[int] = field(default_factory=lambda: [0])
    table: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Settings:
    """The options that take one value."""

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


class Asked(NamedTuple):
    """A column. ``simulation`` has the fields that were set, and ``label`` those that are swept."""

    dataset: str
    dose: Dose
    simulation: dict[str, Any]
    label: str


@dataclass(frozen=True)
class Grid:
    """A table: each of its rows meets each of its columns.

    ``halves`` has, by the identity of each row that is checked, the same with half its steps.
    """

    name: str
    title: str
    layout: TableLayout
    columns: list[Asked]
    rows: list[Wanted]
    halves: dict[str, Variant]


class Composed(NamedTuple):
    """An experiment's options after every file and override, before they are expanded.

    ``parts`` has those of each chosen table, and ``values`` those of the whole experiment.
    """

    definition: Definition
    values: Values
    parts: dict[str, list[Values]]


@dataclass(frozen=True)
class Experiment:
    """``selections`` has each dataset's options by its name, and every dataset's under ""."""

    name: str
    settings: Settings
    view: dict[str, Any]
    selections: dict[str, dict[str, Any]]
    seeds: list[int]
    tables: list[Grid]
    composed: Composed = field(compare=False, repr=False)

    @property
    def variants(self) -> list[Variant]:
        """The method and settings of every row of every table."""
        return [row.variant for table in self.tables for row in table.rows]


def default_values() -> dict[str, Any]:
    """The top-level options that have a default, with that default."""
    found = asdict(Axes()) | asdict(RowAxes(method=[])) | asdict(Settings())
    return {name: value for name, value in found.items() if value != []}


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
    composed = _overridden(arguments, registry, definition, tuned.values() if tuned else {})
    values = composed.values
    shown = single({key: values[key] for key in view.NAMES if key in values})
    view.build(shown)
    experiment = Experiment(
        definition.name,
        options.build(Settings, single(_named(values, Settings)), ""),
        shown,
        _selections(values),
        list(dict.fromkeys(_axes(values).seed)),
        [_grid(name, parts, definition, registry) for name, parts in composed.parts.items()],
        composed,
    )
    if tuned:
        tuned.require_budget([variant.budget for variant in experiment.variants])
    return experiment


def _overridden(
    arguments: Sequence[str], registry: Registry, definition: Definition, tuned: Values
) -> Composed:
    """Lay the user's files, the tuned settings and the command line on the built-in experiment."""
    variables = definition.variables - {name.partition(".")[0] for name in _option_names()}

    def options_of(values: Values) -> Values:
        skipped = {*variables, "experiment"}
        return {name: found for name, found in values.items() if name.split(".")[0] not in skipped}

    built_in = _values(definition.base_options, registry)
    written = _values(options_of(definition.options), registry)
    typed = overrides.parse(text for text in arguments if "${" not in text)
    typed = options_of(typed | _values(definition.interpolated, registry))
    (written if "method" in written else built_in)["method"] += _unlisted(definition, registry)
    values = built_in | tuned | written | typed
    _check_names(values, registry)

    chosen = _axes(values).table
    for name in chosen:
        options.require_known("table", name, definition.tables)
    parts, keeps = {}, {}
    for name, table in definition.tables.items():
        if name in chosen or not chosen:
            # The top of a file gives defaults to its own tables, and overrides a built-in's.
            set_here = definition.inherited.get(name, written)
            beneath = {option: found for option, found in written.items() if option in set_here}
            shared = {"dataset": [FOLDERS]} | _of_tables(built_in | beneath | tuned)
            parts[name] = _parts(name, table, shared, registry)
            keeps[name] = [*table.keeps, *(beneath.keys() - typed.keys())]
    changes = _of_tables(written | typed if definition.inherited else typed)
    for option in changes.keys() - {"method", "dataset", "dose"}:
        if 0 < len(only := grids.varying(parts, option)) < len(parts):
            console.err.print(f"{option} changes only table {', '.join(only)}, which varies it.")
    return Composed(definition, values, grids.overridden(parts, changes, keeps))


def _unlisted(definition: Definition, registry: Registry) -> list[str]:
    """The variants and plugins that no list of rows names. They join the experiment's rows."""
    tables = definition.tables.values()
    places = [definition.options, *(part for t in tables for part in (t.options, *t.parts))]
    groups = [definition.variants, *(table.variants for table in tables)]
    used = {name for place in places for name in place.get("method") or ()}
    used |= {variant["method"] for group in groups for variant in group.values()}
    for name in (name for group in groups for name in group if name in registry.methods):
        raise InputError(f"variant {name} has a method's name. Give it another.")
    return [name for name in (*definition.variants, *registry.from_files) if name not in used]


def owner(name: str, registry: Registry) -> Any:
    """The dataclass that has this option as a field, if one of its values can be a list or path."""
    group, *rest = name.split(".")
    kinds = {"dataset": Selection, "datasets": Selection, "figure": view.Figure}
    return registry[rest[0]] if group == "methods" and rest else kinds.get(group)


def _values(written: FileOptions, registry: Registry) -> Values:
    """A list from a file is one value if its option takes such a list, and else a sweep."""
    values = {}
    for name, item in written.items():
        kind, option, value = owner(name, registry), name.split(".")[-1], yaml_file.typed(item)
        whole = not isinstance(value, list) or options.converted(kind, option, value)
        require(whole or value, f"{name} has no value")
        listed = [value] if whole else value
        if "." not in name:  # So that ["${dose}", 1] adds a dose to a sweep of doses.
            listed = experiment_file.spliced(listed)
        values[name] = [_placed(kind, option, entry, item) for entry in listed]
    return values


def _placed(kind: Any, option: str, value: Any, written: Any) -> Any:
    """``value``, but a path starts from the folder of the file that it was ``written`` in."""
    (converted,) = options.converted(kind, option, value) or [None]
    if not isinstance(converted, Path):
        return value
    return str(next(composition.texts(written)).folder / converted.expanduser())


def _parts(name: str, table: TableDefinition, shared: Values, registry: Registry) -> list[Values]:
    parts: list[Values] = []
    for written in table.parts or [{}]:
        part = _values(table.options | written, registry)
        _check_names(part, registry)
        for option in part.keys() - _of_tables(part).keys():
            raise InputError(f"table {name}: {option} is for the whole experiment. Move it up.")
        # A table of variants has no axis of methods, so `method=` leaves it alone.
        parts.append(shared | ({"method": []} if table.variants else {}) | part)
    return parts


def variant_options(
    variants: dict[str, FileOptions], registry: Registry
) -> dict[str, dict[str, Any]]:
    """Named variants with their options typed, and their paths started from their files."""
    return {
        name: {
            option: _placed(registry[written["method"]], option, yaml_file.typed(item), item)
            for option, item in written.items()
        }
        for name, written in variants.items()
    }


def _grid(name: str, parts: list[Values], definition: Definition, registry: Registry) -> Grid:
    table = definition.tables[name]
    named = variant_options(definition.variants | table.variants, registry)
    columns, wanted = list[Asked](), list[Wanted]()
    for part in parts:
        columns += [column for column in _columns(part) if column not in columns]
        listed = part | {"method": [*part["method"], *table.variants]}
        wanted += [row for row in rows(listed, named, registry) if row not in wanted]
    if len({row.variant.budget for row in wanted}) > 1:
        wanted = list(map(_with_budget, wanted))
    layout = _layout(table.layout, columns)
    require(
        not table.converged or layout in ("methods", "ablation", "combined"),
        f"table {name}: `converged` compares PSNR, so it cannot go with the layout {layout}",
    )
    checked = [row.variant for row in wanted if table.converged]
    halves = {full.identity: half for full in checked if (half := halved(registry, full))}
    return Grid(name, table.title, layout, columns, wanted, halves)


def _layout(layout: TableLayout, columns: list[Asked]) -> TableLayout:
    """Scans with no reference get the scores that need none."""
    doses = {column.dose for column in columns}
    require(
        layout != "task" or not doses & {"real", "measured"},
        "lesions are inserted before projection, so a task needs a simulated dose such as 0.1",
    )
    if layout in ("cost", "regions") or "measured" not in doses:
        return layout
    require(len(doses) == 1, "dose=measured has no reference. Give other doses their own table.")
    return "regions"


def _with_budget(row: Wanted) -> Wanted:
    label, varying = (
        f"{text} budget={row.variant.budget}".strip() for text in (row.variant.label, row.varying)
    )
    return Wanted(row.variant._replace(label=label), row.fixed, varying)


def _columns(part: Values) -> list[Asked]:
    axes, swept, columns = _axes(part), under(part, "simulation"), []
    for dataset in axes.dataset:
        for chosen in combinations(swept):
            settings = with_preset(chosen)
            simulation = options.build(Simulation, settings, "simulation")
            for dose in axes.dose:
                if not isinstance(dose, str):
                    simulation.count_model(dose)
                names = [
                    name for name in settings if not isinstance(dose, str) or name not in _NOISE
                ]
                given = {name: getattr(simulation, name) for name in names}
                several = {k: v for k, v in given.items() if len(swept.get(k, ())) > 1}
                label = overrides.spell_all(several)
                columns.append(Asked(dataset, dose, given, label))
    return columns


def _selections(values: Values) -> dict[str, dict[str, Any]]:
    names = [name.split(".")[1] for name in values if name.startswith("datasets.")]
    groups = {"": "dataset"} | {name: f"datasets.{name}" for name in names}
    selections = {}
    for name, group in groups.items():
        chosen = single(under(values, group))
        built = options.build(Selection, chosen, group)
        selections[name] = {option: getattr(built, option) for option in chosen}
    return selections


def _option_names() -> list[str]:
    groups = {"dataset.": Selection, "simulation.": Simulation}
    names = [prefix + option.name for prefix, kind in groups.items() for option in fields(kind)]
    names += [option.name for kind in (Axes, RowAxes, Settings) for option in fields(kind)]
    return [*names, *view.NAMES, "experiment", "methods.METHOD.FIELD", "datasets.DATASET.FIELD"]


def _check_names(values: Values, registry: Registry) -> None:
    known = _option_names()
    for name in values:
        if match := re.fullmatch(r"methods\.([^.]+)\.([^.]+)", name):
            registry[match[1]]
        elif name not in known and not re.fullmatch(r"datasets\.[^.]+\.\w+", name):
            remedy = f" Paths are options: --{name} DIR." if name in ("data", "out") else ""
            if overrides.is_for_hydra(name):
                remedy = " Hydra's own options go on the command line."
            raise InputError(options.unknown("option", name, known) + remedy)


def _axes(values: Values) -> Axes:
    axes = options.build(Axes, _named(values, Axes), "")
    return replace(axes, table=[re.sub(r"^table(?=\d+$)", "", name) for name in axes.table])


def is_table_option(name: str) -> bool:
    """Whether each table can have its own value of this option."""
    return bool(_OF_TABLES.fullmatch(name))


def _of_tables(values: Values) -> Values:
    return {name: found for name, found in values.items() if is_table_option(name)}


def _named(values: Values, kind: type[Axes | Settings]) -> Values:
    return {option.name: values[option.name] for option in fields(kind) if option.name in values}
