"""An experiment as its YAML files define it. docs/experiments.md gives the format."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, get_args

from frequencyct import options
from frequencyct.errors import InputError, require
from frequencyct.experiments.config import composition, overrides, yaml_file
from frequencyct.experiments.config.composition import BUILT_INS, as_typed, merged, nested
from frequencyct.experiments.config.paths import Paths
from frequencyct.experiments.config.selection import FOLDERS
from frequencyct.experiments.config.yaml_file import Text, as_mapping, as_text, typed
from frequencyct.experiments.store.plan import TableLayout
from frequencyct.io.slice_pairs import holds_pairs

FileOptions = dict[str, Any]
"""Options by their dotted names, as a file has them. A list may be a sweep, or one value."""

_PATH_LISTS = "data", "low_dose", "plugins"
_PATHS = *_PATH_LISTS, "slices", "settings", "out", "geometry", "regions"
_RESERVED_TABLES = "statistics", "reproduction", "comparison", "all"


@dataclass(frozen=True)
class TableDefinition:
    """One entry of ``tables``. Each of ``parts`` goes on top of ``options``.

    Overrides leave the options that it ``keeps`` alone. With ``converged``, it ranks only the fits
    that half as many steps would have served as well.
    """

    title: str = ""
    layout: TableLayout = "methods"
    options: FileOptions = field(default_factory=dict)
    parts: list[FileOptions] = field(default_factory=list)
    variants: dict[str, FileOptions] = field(default_factory=dict)
    keeps: list[str] = field(default_factory=list)
    converged: bool = False


@dataclass(frozen=True)
class Definition:
    """A built-in experiment with the user's files on top, and every interpolation filled in.

    Attributes:
        base, base_options: The built-in experiment's name and options.
        options: Those at the top of the user's files.
        inherited: The tables that come from the built-in, each with the options that the user's
            files set in it. The rest of ``options`` act as overrides on these tables.
        interpolated: The overrides of the command line that held an interpolation.
        variables: The top-level keys that interpolations refer to. They need not be options.
        paths: Those of the command line, and the files' where it has none.
    """

    name: str
    base: str
    base_options: FileOptions
    options: FileOptions
    variants: dict[str, FileOptions]
    tables: dict[str, TableDefinition]
    inherited: dict[str, set[str]]
    interpolated: FileOptions
    variables: set[str]
    paths: Paths


def read(arguments: Sequence[str], paths: Paths, defaults: dict[str, Any]) -> Definition:
    """Read ``paths.experiment``, if any. Interpolations see the overrides and ``defaults`` too."""
    command_line = _command_line(arguments, paths)
    if not (file := paths.experiment):
        return _definition([], command_line, paths, defaults)
    require(file.is_file(), f"--experiment {file} is no file. For a built-in: experiment=NAME.")
    with yaml_file.opened(file, "--experiment") as content:
        return _definition(composition.layers(file, content), command_line, paths, defaults)


def _command_line(arguments: Sequence[str], paths: Paths) -> dict[str, Any]:
    """The overrides and paths as a file would have them."""
    found: dict[str, Any] = {}
    for argument in arguments:
        name, _, text = argument.lstrip("+").partition("=")
        found[name] = Text(text)
        if "${" not in text and "range(" not in text:  # A range can be long.
            (values,) = overrides.parse([argument]).values()
            if len(values) > 1 or isinstance(values[0], str | list | dict):
                found[name] = _as_written(values if len(values) > 1 else values[0])
    return found | _absolute({name: getattr(paths, name) for name in _PATHS})


def _absolute(paths: dict[str, Any]) -> dict[str, Any]:
    """So that a path means the same in whichever file it is interpolated."""
    found = {}
    for name, given in paths.items():
        listed = [given] if isinstance(given, Path) else given or ()
        if texts := [_as_written(composition.escaped(str(path.absolute()))) for path in listed]:
            found[name] = texts if len(texts) > 1 else texts[0]
    return found


def _as_written(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _as_written(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_as_written(item) for item in value]
    return Text(overrides.spell(value), quoted=isinstance(value, str))


def _definition(
    layers: list[Any], command_line: dict[str, Any], paths: Paths, defaults: dict[str, Any]
) -> Definition:
    extended = [layer for layer in layers if isinstance(layer, str)]
    require(
        all(name == layers[0] for name in extended),
        "defaults can name one built-in experiment, and it must come first: [paper, base, _self_]",
    )
    content = merged(
        {"experiment": Text(extended[0])} if extended else {},
        *(layer for layer in layers if not isinstance(layer, str)),
    )
    trees = content, *(nested({name: item}) for name, item in command_line.items())
    present = {name for name in _PATHS if name in command_line or typed(content.get(name))}
    named = command_line.get("experiment") or content.get("experiment")
    require(not isinstance(named, list), "experiment takes one value. Run the command for each.")
    named = composition.Resolver(*trees, given=command_line).resolve(named, "experiment")
    base = as_text(named or ("folder" if "data" in present else "demo"), "experiment")
    built_in = _built_in(base, present)

    beneath = _as_written(defaults | {"experiment": base})
    resolver = composition.Resolver(beneath, built_in, *trees, given=command_line)
    file_paths: dict[str, Any] = {}
    for name in (name for name in _PATHS if name in content and name not in command_line):
        file_paths[name] = _paths(name, resolver.resolve(content[name], name))
        resolver.add(_absolute({name: file_paths[name]}))
    paths = paths.over(Paths(**file_paths))
    if base == "folder" and paths.data and all(map(holds_pairs, paths.data)):
        built_in["dose"] = Text("real")
    content = resolver.resolve({key: item for key, item in content.items() if key not in _PATHS})
    interpolated = {
        name: item
        for name, item in command_line.items()
        if name not in _PATHS and isinstance(item, Text) and "${" in item
    }

    variants = _variants(content.pop("variants", ""))
    if not content.pop("experiment", None) and variants:
        content.setdefault("method", [Text("fbp")])
    tables, inherited = as_mapping(content.pop("tables", ""), "tables"), built_in.pop("tables")
    if tables and not extended:
        inherited = {}
    return Definition(
        name=paths.experiment.stem if paths.experiment else base,
        base=base,
        base_options=_flat(built_in),
        options=_flat(content),
        variants=variants,
        tables={name: _table(name, table) for name, table in merged(inherited, tables).items()},
        inherited={name: set(_flat(as_mapping(tables.get(name, ""), name))) for name in inherited},
        interpolated=_flat(resolver.resolve(nested(interpolated))),
        variables=composition.referenced([layers, command_line]) - set(_PATHS),
        paths=paths,
    )


def _built_in(name: str, paths: set[str]) -> dict[str, Any]:
    """A built-in experiment's content. Its doses and datasets suit the ``paths`` that are given."""
    require(
        not name.endswith((".yaml", ".yml")),
        f"`experiment` names a built-in. Run a file with --experiment {name}, or extend it with "
        f"`defaults: [{name}, _self_]`.",
    )
    options.require_known("experiment", name, BUILT_INS)
    with yaml_file.opened(BUILT_INS[name], "experiment") as content:
        found = merged(*composition.layers(BUILT_INS[name], content))
    if name == "folder" and paths & {"geometry", "low_dose"}:
        found["dose"] = Text("measured" if "geometry" in paths else "real")
    if name == "task" and "data" not in paths:
        found["dataset"] = [Text(entry.replace(FOLDERS, "demo")) for entry in found["dataset"]]
    return found


def _paths(name: str, given: Any) -> list[Path] | Path | None:
    """Each path starts from the folder of the file that it was written in."""
    listed = given if isinstance(given, list) else [given] * (typed(given) is not None)
    found = [Path(as_text(text, name)).expanduser() for text in listed]
    found = [text.folder / path for text, path in zip(listed, found, strict=True)]
    require(name in _PATH_LISTS or len(found) < 2, f"{name} takes one path")
    return found if name in _PATH_LISTS else next(iter(found), None)


def _table(name: str, written: Any) -> TableDefinition:
    content = as_mapping(written, f"table {name}")
    require(
        re.fullmatch(r"(?!table\d+$)[a-z0-9][a-z0-9_-]{0,63}", name)
        and name not in _RESERVED_TABLES,
        f"table {name!r}: its name is that of its files, so give a number, or small letters, "
        f"digits, - and _, but not tableN, {', '.join(_RESERVED_TABLES)}",
    )
    title = as_text(content.pop("title", ""), "title")
    layout: Any = as_text(content.pop("layout", "methods"), "layout")
    options.require_known("layout", layout, get_args(TableLayout))
    listed = content.pop("parts", None) or []
    require(isinstance(listed, list), f"table {name}: parts must be a list")
    parts = [_flat(nested(as_mapping(part, f"a part of table {name}"))) for part in listed]
    variants = _variants(content.pop("variants", ""))
    keeps = _names(content.pop("keeps", []), "keeps") or []
    converged = typed(content.pop("converged", False))
    require(isinstance(converged, bool), f"table {name}: converged must be true or false")
    shared = _flat(content)
    for option in keeps:
        options.require_known("option to keep", option, set(shared).union(*parts))
    return TableDefinition(title, layout, shared, parts, variants, keeps, converged)


def _variants(content: Any) -> dict[str, FileOptions]:
    variants = {}
    for name, written in as_mapping(content, "variants").items():
        fields = as_mapping(written, f"variant {name}")
        require(name.strip(), "a variant has an empty name")
        require(
            "method" in fields, f"variant {name} needs `method:`, and then that method's options"
        )
        variants[name] = fields | {"method": as_text(fields["method"], f"variant {name}'s method")}
    return variants


def _flat(content: dict[str, Any], prefix: str = "") -> FileOptions:
    found: FileOptions = {}
    for key, item in content.items():
        name = prefix + as_typed(key)
        if isinstance(item, dict) and not re.fullmatch(r"methods\.[^.]+\..+", name):
            found |= _flat(item, f"{name}.")
        elif item == "" and not item.quoted:
            raise InputError(f"{name} has no value")
        else:
            is_name = overrides.takes_names(name) or name == "method"
            found[name] = _names(item, name) if is_name else item
    return found


def _names(item: Any, option: str) -> list[str] | None:
    if isinstance(item, Text) and not item.quoted:
        return None if item in ("null", "~") else [part.strip() for part in item.split(",")]
    return [as_text(entry, option) for entry in spliced(spliced([item]))]


def spliced(items: list[Any]) -> list[Any]:
    """``items``, with each list among them replaced by its entries."""
    return [entry for item in items for entry in (item if isinstance(item, list) else [item])]
