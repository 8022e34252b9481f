"""An experiment's YAML file, built in or a user's own. docs/experiments.md gives the format.

YAML's own types would read the patient 007 as 7, and leave 5e5 as text. So values are typed as
overrides are, and names are not typed at all.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from importlib.resources import files
from pathlib import Path
from typing import Any, get_args

import yaml

from frequencyct import options
from frequencyct.errors import InputError, require
from frequencyct.experiments import overrides
from frequencyct.experiments.paths import Paths
from frequencyct.experiments.plan import TableLayout

Raw = dict[str, Any]
"""Options by their dotted names. A list may be a sweep, or one value."""

_BUILT_IN = Path(str(files(overrides.CONFIG_MODULE))) / "experiment"
_MAX_BYTES = 2**20
_MAX_NODES = 100_000  # Aliases can make a small file huge.
_LISTS, _FILES = ("data", "low_dose", "plugins"), ("slices", "settings", "out")
_TAKEN = ("statistics", "reproduction", "comparison", "all")


@dataclass(frozen=True)
class TableDefinition:
    """Each of ``parts`` goes on top of ``options``, and adds its own columns and rows."""

    title: str = ""
    layout: TableLayout = "methods"
    options: Raw = field(default_factory=dict)
    parts: list[Raw] = field(default_factory=list)
    variants: dict[str, Raw] = field(default_factory=dict)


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


class _Bare(str):
    """A scalar without quotes."""


def built_in(name: str) -> Definition:
    options.require_known("experiment", name, [path.stem for path in _BUILT_IN.glob("*.yaml")])
    return read(_BUILT_IN / f"{name}.yaml")


def read(path: Path) -> Definition:
    require(path.is_file(), f"--experiment {path} is no file. For a built-in: experiment=NAME.")
    require(path.stat().st_size <= _MAX_BYTES, f"--experiment {path} is over 1 MB: is it YAML?")
    try:
        with path.open("rb") as file:
            node = yaml.compose(file, yaml.BaseLoader)
        require(node, "it is empty")
        return _definition(path, _mapping(_tree(node, iter(range(_MAX_NODES))), "the file"))
    except RecursionError:
        raise InputError(f"--experiment {path} is nested too deeply, or holds itself") from None
    except yaml.reader.ReaderError as error:
        raise InputError(f"--experiment {path}: {error.reason}. Save it as UTF-8 text.") from None
    except (yaml.YAMLError, InputError) as error:
        raise InputError(f"--experiment {path}: {' '.join(str(error).split())}") from None


def _tree(node: Any, budget: Iterator[int]) -> Any:
    require(next(budget, None) is not None, f"it holds over {_MAX_NODES:,} values")
    if isinstance(node, yaml.ScalarNode):
        return node.value if node.style else _Bare(node.value)
    if isinstance(node, yaml.SequenceNode):
        return [_tree(item, budget) for item in node.value]
    found: dict[str, Any] = {}
    for key, item in node.value:
        line = f"line {key.start_mark.line + 1}"
        require(isinstance(key.value, str), f"{line}: a name must be text")
        require(key.value not in found, f"{line}: {key.value} is given twice. Keep one.")
        found[key.value] = _tree(item, budget)
    merged = found.pop("<<", [])
    for other in merged if isinstance(merged, list) else [merged]:
        found = _mapping(other, "<<") | found
    return found


def _definition(path: Path, content: dict[str, Any]) -> Definition:
    def places(name: str) -> list[Path]:
        given = content.pop(name, None) or []
        texts = [_text(one, name) for one in (given if isinstance(given, list) else [given])]
        require(name in _LISTS or len(texts) < 2, f"{name} takes one path")
        return [path.parent / Path(text).expanduser() for text in texts]

    paths: dict[str, Any] = {name: places(name) for name in _LISTS}
    paths |= {name: next(iter(places(name)), None) for name in _FILES}
    base = _text(content.pop("experiment", ""), "experiment") or None
    variants = _variants(content.pop("variants", ""))
    tables = {
        name: _table(name, _mapping(own, f"table {name}"))
        for name, own in _mapping(content.pop("tables", ""), "tables").items()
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
    title = _text(content.pop("title", ""), "title")
    layout: Any = _text(content.pop("layout", "methods"), "layout")
    options.require_known("layout", layout, get_args(TableLayout))
    parts = content.pop("parts", None) or []
    require(isinstance(parts, list), f"table {name}: parts must be a list")
    variants = _variants(content.pop("variants", ""))
    flat = [_flat(_mapping(part, f"a part of table {name}")) for part in parts]
    return TableDefinition(title, layout, _flat(content), flat, variants)


def _variants(content: Any) -> dict[str, Raw]:
    variants = {}
    for name, own in _mapping(content, "variants").items():
        fields = _mapping(own, f"variant {name}")
        require(name.strip(), "a variant has an empty name")
        require(
            "method" in fields, f"variant {name} needs `method:`, and then that method's options"
        )
        variants[name] = {key: _typed(item) for key, item in fields.items()}
        variants[name]["method"] = _text(fields["method"], f"variant {name}'s method")
    return variants


def _flat(content: dict[str, Any], prefix: str = "") -> Raw:
    found: Raw = {}
    for key, item in content.items():
        name = prefix + key
        if isinstance(item, dict) and not re.fullmatch(r"methods\.[^.]+\..+", name):
            more = _flat(item, f"{name}.")
        else:
            require(item != "" or not isinstance(item, _Bare), f"{name} has no value")
            more = {
                name: _names(item, name)
                if overrides.takes_names(name) or name == "method"
                else _typed(item)
            }
        for twice in found.keys() & more.keys():
            raise InputError(f"{twice} is given twice. Keep one.")
        found |= more
    return found


def _names(item: Any, option: str) -> Any:
    if isinstance(item, _Bare):
        return None if item in ("null", "~") else [part.strip() for part in item.split(",")]
    return [_text(one, option) for one in (item if isinstance(item, list) else [item])]


def _typed(item: Any) -> Any:
    if isinstance(item, list):
        return [_typed(one) for one in item]
    if isinstance(item, dict):
        return {key: _typed(one) for key, one in item.items()}
    if not isinstance(item, _Bare):
        return item
    if item in ("", "~"):
        return None
    try:
        (values,) = overrides.parse([f"value={item}"]).values()
    except InputError:  # Text that an override would need quotes for.
        return str(item)
    return values[0] if len(values) == 1 else values


def _mapping(item: Any, what: str) -> dict[str, Any]:
    require(
        isinstance(item, dict) or item == "",
        f"{what} must hold lines such as `name: value`, with a space after the colon",
    )
    return dict(item)


def _text(item: Any, what: str) -> str:
    require(isinstance(item, str), f"{what} must be text")
    return str(item)
