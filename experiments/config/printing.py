"""A composed experiment as one YAML file, which makes the same sweep from any folder."""

from dataclasses import fields
from pathlib import Path
from typing import Any

from frequencyct import options
from frequencyct.experiments.config import composition, yaml_file
from frequencyct.experiments.config.composition import GROUPS_WITH_VALUES
from frequencyct.experiments.config.experiment_file import FileOptions, TableDefinition
from frequencyct.experiments.config.grids import Values
from frequencyct.experiments.config.layering import Composed, variant_options
from frequencyct.experiments.config.schema import default_values, is_table_option, owner
from frequencyct.registry import Registry


def to_yaml(composed: Composed, registry: Registry) -> str:
    """Each table is written as the overrides have left it, and tuned settings are written in."""
    definition = composed.definition
    defaults = {k: v if isinstance(v, list) else [v] for k, v in default_values().items()}
    tables = {name: [defaults | part for part in parts] for name, parts in composed.parts.items()}
    every_part = [part for parts in tables.values() for part in parts]
    top = {
        option: values
        for option, values in (defaults | composed.values).items()
        if option != "table" and _belongs_at_top(option, values, every_part)
    }
    paths = {
        field.name: given
        for field in fields(definition.paths)
        if field.name not in ("experiment", "settings")
        and (given := getattr(definition.paths, field.name))
    }
    content = {"experiment": definition.base} | paths | _options(top, registry)
    if definition.variants:
        content["variants"] = _variants(definition.variants, registry)
    if definition.variants or registry.from_files:
        del top["method"]  # Those that no list names would join it, so each table lists its rows.
    content["tables"] = {
        name: _table(definition.tables[name], parts, top, registry)
        for name, parts in tables.items()
    }
    return yaml_file.dump(_portable(content))


def _belongs_at_top(option: str, values: list[Any], parts: list[Values]) -> bool:
    """Whether every table has this option. One that orders rows or columns stays in the tables."""
    if "." not in option or not is_table_option(option):
        return True
    group = option.rpartition(".")[0] + "."
    swept = {k for part in parts for k, v in part.items() if k.startswith(group) and len(v) > 1}
    return all(option in part for part in parts) and (option not in swept or len(swept) == 1)


def _table(
    table: TableDefinition, parts: list[Values], top: Values, registry: Registry
) -> dict[str, Any]:
    def differing(part: Values) -> Values:
        inherited: Values = top | ({"method": []} if table.variants else {})
        changed = {k: v for k, v in part.items() if k in table.keeps or inherited.get(k) != v}
        return {option: values for option, values in changed.items() if is_table_option(option)}

    written = [_options(differing(part), registry) for part in parts]
    about = {
        "title": table.title,
        "layout": table.layout,
        "converged": table.converged,
        "keeps": table.keeps,
        "variants": _variants(table.variants, registry),
    }
    about = {key: value for key, value in about.items() if value}
    return about | (written[0] if len(written) == 1 else {"parts": written})


def _options(values: Values, registry: Registry) -> dict[str, Any]:
    """Nested as Hydra prints them. The `GROUPS_WITH_VALUES` keep their dots."""
    tree: dict[str, Any] = {}
    for name, found in values.items():
        *groups, key = [name] if name.partition(".")[0] in GROUPS_WITH_VALUES else name.split(".")
        listed = [_path_or(value, owner(name, registry), key) for value in found]
        node = tree
        for group in groups:
            node = node.setdefault(group, {})
        node[key] = listed[0] if len(listed) == 1 else listed
    return tree


def _variants(variants: dict[str, FileOptions], registry: Registry) -> dict[str, Any]:
    return {
        name: {key: _path_or(item, registry[given["method"]], key) for key, item in given.items()}
        for name, given in variant_options(variants, registry).items()
    }


def _path_or(value: Any, kind: Any, option: str) -> Any:
    """``value`` as a `Path` if that field of ``kind`` is one."""
    (converted,) = options.converted(kind, option, value) or [None]
    return converted if isinstance(converted, Path) else value


def _portable(item: Any) -> Any:
    """With absolute paths, and with no text that would be read as an interpolation."""
    if isinstance(item, dict):
        return {key: _portable(entry) for key, entry in item.items()}
    if isinstance(item, list | tuple):
        return [_portable(entry) for entry in item]
    if isinstance(item, Path):
        item = str(item.absolute())
    return composition.escaped(item) if isinstance(item, str) else item
