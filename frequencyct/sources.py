"""The source files that a method's results depend on."""

import ast
import hashlib
import inspect
import sys
from collections.abc import Iterator
from functools import cache
from importlib.util import find_spec, resolve_name
from itertools import product
from pathlib import Path
from typing import NamedTuple

from frequencyct import keys
from frequencyct.denoiser import Denoiser
from frequencyct.errors import require


class SourceFile(NamedTuple):
    path: Path
    content: bytes


def code_key(method: type[Denoiser]) -> str:
    """Hashes the method's `source_files`, and the core's version."""
    hashes = (hashlib.sha256(file.content).hexdigest() for file in source_files(method).values())
    return keys.digest(sorted(keys.digest({"sha256": one}) for one in hashes), keys.NUMERICS)


@cache
def source_files(method: type[Denoiser]) -> dict[str, SourceFile]:
    """The method's file and the local modules that it imports, by name. Each is read once."""
    files: dict[str, Path] = {}
    for kind in method.__mro__:
        if issubclass(kind, Denoiser) and kind.__module__ != Denoiser.__module__:
            _collect(kind.__module__, Path(inspect.getfile(kind)), files)
    for name, path in files.items():
        spec = None if "." in name or name in sys.modules else find_spec(name)
        loaded = getattr(sys.modules.get(name), "__file__", None) or (spec and spec.origin) or path
        require(
            Path(loaded).exists() and Path(loaded).samefile(path),
            f"method {method.name} imports {name} and gets {loaded}, not its own {path}. "
            "Rename its own module.",
        )
    return {name: SourceFile(path, path.read_bytes()) for name, path in files.items()}


def _collect(module: str, path: Path, files: dict[str, Path]) -> None:
    """Add ``module``, and what it imports from its own folder or package, or from loose code."""
    if module in files:
        return
    files[module] = path
    package = module if path.name == "__init__.py" else module.rpartition(".")[0]
    parts = package.split(".") if package else []
    # A built-in's own package is frequencyct.baselines, say: the core has a version instead.
    own = parts[:2] if parts[:1] == ["frequencyct"] else []
    home = path.parents[len(parts) - len(own)]
    for name in _imports(path, package):
        names = name.split(".")
        if names[: len(own)] != own or not _is_local(names[0], module):
            continue
        roots = [home] if own else [home, *_loose_roots(names[0])]
        for root, depth in product(roots, range(len(own) + 1, len(names) + 1)):
            stem = root.joinpath(*names[len(own) : depth])
            for file in (stem / "__init__.py", stem.with_suffix(".py")):
                if file.is_file():
                    _collect(".".join(names[:depth]), file, files)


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
    return [Path(place).parent for place in places if place and not _installed(place)]


def _installed(file: str) -> bool:
    return bool({"site-packages", "dist-packages"} & set(Path(file).parts))


def _is_local(top: str, importer: str) -> bool:
    """An installed package's neighbours are other libraries. A plugin file's are its own."""
    own = importer.partition(".")[0]
    installed = _installed(getattr(sys.modules.get(own), "__file__", None) or "")
    return top == own or not (installed or top == "frequencyct")


def _imports(path: Path, package: str) -> Iterator[str]:
    """Every name that the file may import, inside functions too."""
    for node in ast.walk(ast.parse(path.read_bytes())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and (package or not node.level):
            base = resolve_name("." * node.level + (node.module or ""), package)
            yield from (f"{base}.{alias.name}" for alias in node.names)
