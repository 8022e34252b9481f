"""Which value of each option wins: the built-in's, the file's, the tuned or the typed."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from frequencyct import options
from frequencyct.errors import InputError, require
from frequencyct.experiments import console
from frequencyct.experiments.config import (
    composition,
    experiment_file,
    grids,
    overrides,
    yaml_file,
)
from frequencyct.experiments.config.experiment_file import Definition, FileOptions, TableDefinition
from frequencyct.experiments.config.grids import Values
from frequencyct.experiments.config.schema import (
    axes_of,
    check_names,
    option_names,
    owner,
    table_options,
)
from frequencyct.experiments.config.selection import FOLDERS
from frequencyct.registry import Registry


class Composed(NamedTuple):
    """An experiment's options after every file and override, before they are expanded.

    ``parts`` has those of each chosen table, and ``values`` those of the whole experiment.
    """

    definition: Definition
    values: Values
    parts: dict[str, list[Values]]


def layered(
    arguments: Sequence[str], registry: Registry, definition: Definition, tuned: Values
) -> Composed:
    """Lay the user's files, the tuned settings and the command line on the built-in experiment."""
    variables = definition.variables - {name.partition(".")[0] for name in option_names()}

    def options_of(values: Values) -> Values:
        skipped = {*variables, "experiment"}
        return {name: found for name, found in values.items() if name.split(".")[0] not in skipped}

    built_in = _values(definition.base_options, registry)
    written = _values(options_of(definition.options), registry)
    typed = overrides.parse(text for text in arguments if "${" not in text)
    typed = options_of(typed | _values(definition.interpolated, registry))
    (written if "method" in written else built_in)["method"] += _unlisted(definition, registry)
    values = built_in | tuned | written | typed
    check_names(values, registry)

    chosen = axes_of(values).table
    for name in chosen:
        options.require_known("table", name, definition.tables)
    parts, keeps = {}, {}
    for name, table in definition.tables.items():
        if name in chosen or not chosen:
            # The top of a file gives defaults to its own tables, and overrides a built-in's.
            set_here = definition.inherited.get(name, written)
            beneath = {option: found for option, found in written.items() if option in set_here}
            shared = {"dataset": [FOLDERS]} | table_options(built_in | beneath | tuned)
            parts[name] = _parts(name, table, shared, registry)
            keeps[name] = [*table.keeps, *(beneath.keys() - typed.keys())]
    changes = table_options(written | typed if definition.inherited else typed)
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
        check_names(part, registry)
        for option in part.keys() - table_options(part).keys():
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
