"""The source files that a plugin's results depend on."""

import ast
import hashlib
import sys
from collections.abc import Iterator
from functools import cache
from importlib.util import find_spec, resolve_name
from pathlib import Path
from typing import Any, NamedTuple

from frequencyct import keys
from frequencyct.errors import require


class SourceFile(NamedTuple):
    """A Python file that a plugin depends on, and the bytes that it held when it was read."""

    path: Path
    content: bytes


COPIES: dict[str, bytes] = {}
"""By its path, the source of each module that this process runs from a copy."""

_SIBLINGS = "baselines", "simulate", "experiments"
_METHODS = "frequencyct.baselines", "frequencyct.methods"


def code_key(plugin: type) -> str:
    """Hashes all of the code that a method, metric or noise model may run, but for libraries.

    That is its `source_files` and the core. A user's plugin may create any built-in method by its
    name, so its key covers those too. A built-in metric uses only its own package.
    """
    if plugin.__module__.startswith("frequencyct.metrics"):
        return package_key("frequencyct.metrics")
    files = source_files(plugin).values()
    hashes = sorted(hashlib.sha256(file.content).hexdigest() for file in files)
    methods = () if is_built_in(plugin.__module__) else _METHODS
    return keys.digest(hashes, core_key(), *map(package_key, methods))


def core_key() -> str:
    """Hashes the core's code, without the methods."""
    return package_key("frequencyct", but="methods")


@cache
def package_key(name: str, but: str = "") -> str:
    """Hashes a module, or every module in and below a package ``but`` those of one folder."""
    origin = _origin(name)
    assert origin
    files = origin.parent.rglob("*.py") if origin.name == "__init__.py" else [origin]
    named = {file.relative_to(origin.parent).as_posix(): file for file in files}
    # A wheel puts these three in the core's folder. Each has a key of its own.
    others = (but, *_SIBLINGS * (name == "frequencyct"))
    return keys.digest({n: file for n, file in named.items() if n.partition("/")[0] not in others})


def is_built_in(module: str) -> bool:
    """Whether the module of that name is the project's own."""
    return module.partition(".")[0] == "frequencyct"


def is_project_file(path: Path) -> bool:
    """Whether a path is one of the project's modules, or a folder of them."""
    return (path.suffix == ".py" or path.is_dir()) and any(map(path.is_relative_to, _folders()))


@cache
def _folders() -> list[Path]:
    names = ("frequencyct", *(f"frequencyct.{name}" for name in _SIBLINGS))
    return [origin.parent.resolve() for name in names if (origin := _origin(name))]


def is_library(file: str) -> bool:
    """Whether a file belongs to an installed library."""
    return bool({"site-packages", "dist-packages"} & set(Path(file).parts))


def source_files(plugin: type) -> dict[str, SourceFile]:
    """The class's file and the local modules that it imports, by name. Each is read once."""
    return _source_files(plugin)


@cache
def _source_files(plugin: Any) -> dict[str, SourceFile]:
    files: dict[str, Path] = {}
    for kind in plugin.__mro__:
        file = getattr(sys.modules.get(kind.__module__), "__file__", None)
        if file and (kind is plugin or not _is_shared(kind.__module__)):
            _collect(kind.__module__, Path(file), files)
    for name, path in files.items():
        spec = None if "." in name or name in sys.modules else find_spec(name)
        loaded = getattr(sys.modules.get(name), "__file__", None) or (spec and spec.origin) or path
        require(
            Path(loaded).resolve() == path.resolve(),
            f"{plugin.name} imports {name} and gets {loaded}, not its own {path}. "
            "Rename its own module.",
        )
    return {name: SourceFile(path, _source(path)) for name, path in files.items()}


def _collect(module: str, path: Path, files: dict[str, Path]) -> None:
    """Add ``module``, and what it imports from its own folder or package, or from loose code."""
    if module in files:
        return
    files[module] = path
    package = module if path.name == "__init__.py" else module.rpartition(".")[0]
    home = path.parents[package.count(".") + bool(package)]
    for name in _imports(path, package):
        names = name.split(".")
        if _is_shared(name) or not _is_local(names[0], module):
            continue
        roots = [home, *_loose_roots(names[0])]
        for depth in range(1, len(names) + 1):
            imported = ".".join(names[:depth])
            if is_built_in(name):
                found = [_origin(imported) if depth > 2 else None]
            else:
                stems = [root.joinpath(*names[:depth]) for root in roots]
                found = [stem / "__init__.py" for stem in stems]
                found += [stem.with_suffix(".py") for stem in stems]
            for file in found:
                if file and file.is_file():
                    _collect(imported, file, files)


def _source(path: Path) -> bytes:
    return COPIES[str(path)] if str(path) in COPIES else path.read_bytes()


def _is_shared(module: str) -> bool:
    """Whether it is of the core, which every key covers whole, or of Python itself."""
    return (is_built_in(module) and not module.startswith(_METHODS)) or module in ("abc", "typing")


def _origin(module: str) -> Path | None:
    """The file of one of the project's modules, which is not imported. A function has none."""
    names = module.split(".")
    spec = find_spec(".".join(names[:2]))
    assert spec and spec.origin
    stem = Path(spec.origin).parent.joinpath(*names[2:])
    files = (stem / "__init__.py", stem.with_suffix(".py")) if names[2:] else [Path(spec.origin)]
    return next(filter(Path.is_file, files), None)


def _loose_roots(top: str) -> list[Path]:
    """Where ``top`` is imported from, unless it is an installed library or the standard one.

    That is code reached through ``sys.path``, PYTHONPATH or an editable install.
    """
    if top in sys.stdlib_module_names or top in ("frequencyct", "__main__"):
        return []
    spec = getattr(sys.modules[top], "__spec__", None) if top in sys.modules else find_spec(top)
    if spec is None:
        return []
    places = spec.submodule_search_locations or [spec.origin or ""]
    return [Path(place).parent for place in places if place and not is_library(place)]


def _is_local(top: str, importer: str) -> bool:
    """An installed package's neighbours are other libraries. A plugin file's are its own."""
    package = importer.partition(".")[0]
    installed = is_library(getattr(sys.modules.get(package), "__file__", None) or "")
    return top in (package, "frequencyct") or not installed


def _imports(path: Path, package: str) -> Iterator[str]:
    """Every name that the file may import, inside functions too."""
    for node in ast.walk(ast.parse(_source(path))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and (package or not node.level):
            base = resolve_name("." * node.level + (node.module or ""), package)
            yield from (f"{base}.{alias.name}" for alias in node.names)
