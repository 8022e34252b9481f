"""An experiment's YAML file, built in or a user's own. docs/experiments.md gives the format."""

import re
from dataclasses import dataclass, field, replace
from importlib.resources import files
from pathlib import Path
from typing import Any, get_args

from frequencyct import options
from frequencyct.errors import InputError, require
from frequencyct.experiments.config import overrides, yaml_file
from frequencyct.experiments.config.paths import Paths
from frequencyct.experiments.config.yaml_file import Bare, as_mapping, as_text, typed
from frequencyct.experiments.store.plan import TableLayout

Raw = dict[str, Any]
"""Options by their dotted names. A list may be a sweep, or one value."""

_BUILT_IN = Path(str(files(overrides.CONFIG_MODULE))) / "experiment"
_LISTS, _FILES = (
    ("data", "low_dose", "plugins"),
    ("slices", "settings", "out", "geometry", "regions"),
)
_TAKEN = ("statistics", "reproduction", "comparison", "all")


@dataclass(frozen=True)
class TableDefinition:
    """Each of ``parts`` goes on top of ``options``, and adds its own columns and rows.

    Overrides leave the options that it ``keeps`` alone. With ``converged``, it ranks only the fits
    that half as many steps would have served as well.
    """

    title: str = ""
    layout: TableLayout = "methods"
    options: Raw = field(default_factory=dict)
    parts: list[Raw] = field(default_factory=list)
    variants: dict[str, Raw] = field(default_factory=dict)
    keeps: list[str] = field(default_factory=list)
    converged: bool = False


@dataclass(frozen=True)
class Definition:
    """``base`` names the built-in experiment that it changes."""

    name: str
    folder: Path = Path()
    base: str | None = None
    options: Raw = field(default_factory=dict)
    variants: dict[str, Raw] = field(default_factory=dict)
    tables: dict[str, TableDefinition] = field(default_factory=dict)
    paths: Paths = field(default_factory=Paths)


def built_in(name: str) -> Definition:
    """One that starts from another adds options to that one, and to its tables."""
    options.require_known("experiment", name, [path.stem for path in _BUILT_IN.glob("*.yaml")])
    own = read(_BUILT_IN / f"{name}.yaml")
    if not own.base:
        return own
    base = built_in(own.base)
    tables = {
        key: replace(table, options=table.options | own.tables.get(key, TableDefinition()).options)
        for key, table in base.tables.items()
    }
    return replace(own, options=base.options | own.options, tables=tables)


def read(path: Path) -> Definition:
    require(path.is_file(), f"--experiment {path} is no file. For a built-in: experiment=NAME.")
    with yaml_file.opened(path, "--experiment") as content:
        return _definition(path, content)


def _definition(path: Path, content: dict[str, Any]) -> Definition:
    def places(name: str) -> list[Path]:
        given = content.pop(name, None) or []
        texts = [as_text(one, name) for one in (given if isinstance(given, list) else [given])]
        require(name in _LISTS or len(texts) < 2, f"{name} takes one path")
        return [path.parent / Path(text).expanduser() for text in texts]

    paths: dict[str, Any] = {name: places(name) for name in _LISTS}
    paths |= {name: next(iter(places(name)), None) for name in _FILES}
    base = as_text(content.pop("experiment", ""), "experiment") or None
    variants = _variants(content.pop("variants", ""))
    tables = {
        name: _table(name, as_mapping(own, f"table {name}"))
        for name, own in as_mapping(content.pop("tables", ""), "tables").items()
    }
    return Definition(
        path.stem, path.parent, base, _flat(content), variants, tables, Paths(**paths)
    )


def _table(name: str, content: dict[str, Any]) -> TableDefinition:
    require(
        re.fullmatch(r"(?!table\d+$)[a-z0-9][a-z0-9_-]{0,63}", name) and name not in _TAKEN,
        f"table {name!r}: its name is that of its files, so give a number, or small letters, "
        f"digits, - and _, but not tableN, {', '.join(_TAKEN)}",
    )
    title = as_text(content.pop("title", ""), "title")
    layout: Any = as_text(content.pop("layout", "methods"), "layout")
    options.require_known("layout", layout, get_args(TableLayout))
    parts = content.pop("parts", None) or []
    require(isinstance(parts, list), f"table {name}: parts must be a list")
    variants = _variants(content.pop("variants", ""))
    flat = [_flat(as_mapping(part, f"a part of table {name}")) for part in parts]
    keeps = _names(content.pop("keeps", []), "keeps") or []
    converged = typed(content.pop("converged", Bare("false")))
    require(isinstance(converged, bool), f"table {name}: converged must be true or false")
    own = _flat(content)
    for option in keeps:
        options.require_known(
            "option to keep", option, {key for one in (own, *flat) for key in one}
        )
    return TableDefinition(title, layout, own, flat, variants, keeps, converged)


def _variants(content: Any) -> dict[str, Raw]:
    variants = {}
    for name, own in as_mapping(content, "variants").items():
        fields = as_mapping(own, f"variant {name}")
        require(name.strip(), "a variant has an empty name")
        require(
            "method" in fields, f"variant {name} needs `method:`, and then that method's options"
        )
        variants[name] = {key: typed(item) for key, item in fields.items()}
        variants[name]["method"] = as_text(fields["method"], f"variant {name}'s method")
    return variants


def _flat(content: dict[str, Any], prefix: str = "") -> Raw:
    found: Raw = {}
    for key, item in content.items():
        name = prefix + key
        if isinstance(item, dict) and not re.fullmatch(r"methods\.[^.]+\..+", name):
            more = _flat(item, f"{name}.")
        else:
            require(item != "" or not isinstance(item, Bare), f"{name} has no value")
            more = {
                name: _names(item, name)
                if overrides.takes_names(name) or name == "method"
                else typed(item)
            }
        for twice in found.keys() & more.keys():
            raise InputError(f"{twice} is given twice. Keep one.")
        found |= more
    return found


def _names(item: Any, option: str) -> Any:
    if isinstance(item, Bare):
        return None if item in ("null", "~") else [part.strip() for part in item.split(",")]
    return [as_text(one, option) for one in (item if isinstance(item, list) else [item])]
