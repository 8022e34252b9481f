"""What the user asked for: an experiment's tables under the overrides, checked and expanded."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import Any, NamedTuple

from frequencyct import options
from frequencyct.errors import InputError, require
from frequencyct.experiments import console, devices
from frequencyct.experiments.config import experiment_file, grids, overrides, view
from frequencyct.experiments.config.experiment_file import Definition, Raw, TableDefinition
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


@dataclass(frozen=True)
class Experiment:
    """``selections`` has each dataset's options by its name, and every dataset's under ""."""

    name: str
    settings: Settings
    view: dict[str, Any]
    selections: dict[str, dict[str, Any]]
    seeds: list[int]
    tables: list[Grid]

    @property
    def variants(self) -> list[Variant]:
        return [row.variant for table in self.tables for row in table.rows]


def compose(
    arguments: Sequence[str],
    registry: Registry,
    paths: Paths,
    own: Definition | None = None,
    tuned: Tuned | None = None,
) -> Experiment:
    """What these overrides ask for, on top of a user's ``own`` file. Raises at any mistake."""
    typed = overrides.parse(arguments)
    default = (own and own.base) or ("folder" if paths.data else "demo")
    (name,) = single({"experiment": typed.pop("experiment", [default])}).values()
    base = experiment_file.built_in(name)
    own = own or Definition(base.name, base=name)
    tables, defaults = own.tables or base.tables, _values(base.options, registry, base.folder)
    written = _values(own.options, registry, own.folder)
    if paths.low_dose and name == "folder":
        defaults["dose"] = ["real"]
    if paths.geometry and name == "folder":
        defaults["dose"] = ["measured"]
    if name == "task" and not paths.data:
        defaults["dataset"] = [one.replace(FOLDERS, "demo") for one in defaults["dataset"]]
    if own.variants and not own.base:
        written.setdefault("method", ["fbp"])
    (written if "method" in written else defaults)["method"] += _extras(own, registry)
    if own.tables:
        defaults, written = defaults | written, {}
    settings = tuned.values() if tuned else {}
    typed = written | typed
    values = defaults | settings | typed
    _check_names(values, registry)

    axes = _axes(values)
    for table in axes.table:
        options.require_known("table", table, tables)
    chosen = {key: one for key, one in tables.items() if key in (axes.table or tables)}
    shared = {"dataset": [FOLDERS]} | _of_tables(defaults | settings)
    parts = {key: _parts(key, one, shared, registry, own.folder) for key, one in chosen.items()}
    for option in _of_tables(typed).keys() - {"method", "dataset", "dose"}:
        if 0 < len(only := grids.varying(parts, option)) < len(parts):
            console.err.print(f"{option} changes only table {', '.join(only)}, which varies it.")
    parts = grids.overridden(
        parts, _of_tables(typed), {key: one.keeps for key, one in chosen.items()}
    )
    shown = single({key: values[key] for key in view.NAMES if key in values})
    view.build(shown)
    experiment = Experiment(
        own.name,
        options.build(Settings, single(_named(values, Settings)), ""),
        shown,
        _selections(values),
        list(dict.fromkeys(axes.seed)),
        [_grid(key, one, parts[key], own, registry) for key, one in chosen.items()],
    )
    if tuned:
        tuned.require_budget([variant.budget for variant in experiment.variants])
    return experiment


def _extras(own: Definition, registry: Registry) -> list[str]:
    """The variants and plugins that no list of rows names. They join the experiment's rows."""
    raws = [own.options, *(raw for one in own.tables.values() for raw in (one.options, *one.parts))]
    groups = [own.variants, *(one.variants for one in own.tables.values())]
    used = {name for raw in raws for name in raw.get("method") or ()}
    used |= {variant["method"] for group in groups for variant in group.values()}
    for name in (name for group in groups for name in group if name in registry.methods):
        raise InputError(f"variant {name} has a method's name. Give it another.")
    return [name for name in (*own.variants, *registry.from_files) if name not in used]


def _values(raw: Raw, registry: Registry, folder: Path) -> Values:
    """A list from a file is one value if its option takes such a list, and else a sweep."""
    kinds: dict[str, Any] = {"dataset": Selection, "datasets": Selection, "figure": view.Figure}
    values = {}
    for name, item in raw.items():
        (group, *middle), option = name.split("."), name.rpartition(".")[2]
        kind = registry[middle[0]] if group == "methods" and middle else kinds.get(group)
        whole = not isinstance(item, list) or (kind and options.converted(kind, option, item))
        require(whole or item, f"{name} has no value")
        values[name] = [_placed(kind, option, one, folder) for one in ([item] if whole else item)]
    return values


def _placed(kind: Any, option: str, value: Any, folder: Path) -> Any:
    """A path in a file starts from that file's folder."""
    (made,) = (kind and options.converted(kind, option, value)) or [None]
    return str(folder / made.expanduser()) if isinstance(made, Path) else value


def _parts(
    name: str, table: TableDefinition, shared: Values, registry: Registry, folder: Path
) -> list[Values]:
    parts: list[Values] = []
    for raw in table.parts or [{}]:
        own = _values(table.options | raw, registry, folder)
        _check_names(own, registry)
        for option in own.keys() - _of_tables(own).keys():
            raise InputError(f"table {name}: {option} is for the whole experiment. Move it up.")
        # A table of variants has no axis of methods, so `method=` leaves it alone.
        parts.append(shared | ({"method": []} if table.variants else {}) | own)
    return parts


def _grid(
    name: str, table: TableDefinition, parts: list[Values], own: Definition, registry: Registry
) -> Grid:
    named = {
        title: {k: _placed(registry[one["method"]], k, v, own.folder) for k, v in one.items()}
        for title, one in (own.variants | table.variants).items()
    }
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
    halves = {one.identity: half for one in checked if (half := halved(registry, one))}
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


def _check_names(values: Values, registry: Registry) -> None:
    groups = {"dataset.": Selection, "simulation.": Simulation}
    known = [prefix + option.name for prefix, kind in groups.items() for option in fields(kind)]
    known += [option.name for kind in (Axes, RowAxes, Settings) for option in fields(kind)]
    for name in values:
        if match := re.fullmatch(r"methods\.([^.]+)\.([^.]+)", name):
            registry[match[1]]
        elif name not in (*known, *view.NAMES) and not re.fullmatch(r"datasets\.[^.]+\.\w+", name):
            mend = f" Paths are options: --{name} DIR." if name in ("data", "out") else ""
            others = ["experiment", "methods.METHOD.FIELD", "datasets.DATASET.FIELD"]
            raise InputError(options.unknown("option", name, [*known, *view.NAMES, *others]) + mend)


def _axes(values: Values) -> Axes:
    axes = options.build(Axes, _named(values, Axes), "")
    return replace(axes, table=[re.sub(r"^table(?=\d+$)", "", name) for name in axes.table])


def _of_tables(values: Values) -> Values:
    return {name: found for name, found in values.items() if _OF_TABLES.fullmatch(name)}


def _named(values: Values, kind: type[Axes | Settings]) -> Values:
    return {option.name: values[option.name] for option in fields(kind) if option.name in values}
