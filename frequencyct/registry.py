"""The methods that a run can name: built-ins, installed plugins and plugin files."""

from __future__ import annotations

import importlib
import importlib.util
import inspect
import pkgutil
import re
import sys
import typing
from collections.abc import Callable, Iterable, Mapping
from functools import cache, partial
from importlib.machinery import SourceFileLoader
from importlib.metadata import entry_points
from pathlib import Path
from types import ModuleType
from typing import Any

from frequencyct import keys, options
from frequencyct.denoiser import Budget, Denoiser, TrainedOn
from frequencyct.errors import InputError, require
from frequencyct.scan_set import FitScope

ENTRY_POINTS = "frequencyct.denoisers"

_BUILT_IN = ("frequencyct.baselines", "frequencyct.methods")


class Registry:
    """Methods by name.

    Attributes:
        methods: Each name's class.
        broken: For each plugin that failed to import, why. It stops no other method.
    """

    def __init__(self, plugins: Iterable[Path] = ()) -> None:
        self.methods: dict[str, type[Denoiser]] = {}
        self.broken: dict[str, str] = {}
        self.from_files: list[str] = []
        for package in _BUILT_IN:
            for found in pkgutil.iter_modules(importlib.import_module(package).__path__):
                self._add(importlib.import_module(f"{package}.{found.name}"))
        for entry in entry_points(group=ENTRY_POINTS):
            self._add_plugin(entry.value, entry.load)
        for path in plugins:
            require(
                path.is_file() and path.suffix.lower() == ".py",
                f"--plugin {path} is not a Python file. Give the .py file that holds the method.",
            )
            self.from_files += self._add_plugin(path.name, partial(_import_file, path.resolve()))

    def __getitem__(self, name: str) -> type[Denoiser]:
        if name not in self.methods:
            unknown = options.unknown("method", name, self.methods)
            raise InputError(" ".join([unknown, *self.failures()]))
        return self.methods[name]

    def failures(self) -> list[str]:
        """A sentence for each plugin that is `broken`."""
        return [f"Plugin {plugin} failed to import: {why}" for plugin, why in self.broken.items()]

    def create(self, name: str, budget: Budget, fields: Mapping[str, Any]) -> Denoiser:
        """The method at a budget, with ``fields`` on top."""
        return build(self[name], budget, fields)

    def add_module(self, name: str) -> None:
        """A plugin's module that can be imported by its name."""
        self._add_plugin(name, partial(importlib.import_module, name))

    def _add_plugin(self, source: str, load: Callable[[], Any]) -> list[str]:
        try:
            loaded = load()
        except (Exception, SystemExit) as error:
            self.broken[source] = f"{type(error).__name__}: {error}"
            return []
        names = self._add(loaded)
        require(names, f"plugin {source} defines no Denoiser with a `name` and a `denoise`")
        return names

    def _add(self, source: ModuleType | type) -> list[str]:
        """Register a class, or the methods that a module itself defines."""
        candidates = [source] if inspect.isclass(source) else list(vars(source).values())
        methods = [
            item
            for item in candidates
            if inspect.isclass(item)
            and issubclass(item, Denoiser)
            and not inspect.isabstract(item)
            and hasattr(item, "name")
            and (item is source or item.__module__ == source.__name__)
        ]
        for method in methods:
            _check_contract(method)
            other = self.methods.setdefault(method.name, method)
            require(
                other is method,
                f"two methods are named {method.name!r}: {other.__qualname__} and "
                f"{method.__qualname__} in {inspect.getfile(method)}. Rename the second.",
            )
        return [method.name for method in methods]


def create(name: str, /, budget: Budget = "fast", **fields: Any) -> Denoiser:
    """A built-in or installed method, such as ``create("zsn2n", steps=500)``."""
    return Registry().create(name, budget, fields)


def build(method: type[Denoiser], budget: Budget, fields: Mapping[str, Any]) -> Denoiser:
    """An instance at a budget, with ``fields`` on top."""
    options.require_known("budget", budget, typing.get_args(Budget))
    values = {**method.budgets.get(budget, {}), **fields}
    return options.build(method, values, f"methods.{method.name}")


def _check_contract(method: type[Denoiser]) -> None:
    where = f"{method.__qualname__} in {inspect.getfile(method)}"
    require(
        isinstance(method.name, str) and re.fullmatch(r"[A-Za-z_][\w-]*", method.name, re.ASCII),
        f"{where}: a name is ASCII letters, digits, - and _, since it is typed in overrides",
    )
    require(
        "__dataclass_fields__" in vars(method) or not inspect.get_annotations(method),
        f"{where}: put @dataclass(frozen=True) above the class, so that its fields are options",
    )
    for name, kind in (("trained_on", TrainedOn), ("fit_scope", FitScope)):
        value, choices = getattr(method, name), typing.get_args(kind)
        require(value in choices, f"{where}: {options.unknown(name, value, choices)}")
    require(not isinstance(method.needs, str), f'{where}: needs is a tuple, such as ("cpu",)')


def _import_file(path: Path) -> ModuleType:
    module = _run_file(path)
    sys.modules[module.__name__] = module  # A copy in another folder may have taken the name.
    return module


@cache
def _run_file(path: Path) -> ModuleType:
    """Its module is named after its contents, so a stored fit still loads if the file moves."""
    name = f"frequencyct_plugin_{keys.digest(path)[:12]}"
    loader = SourceFileLoader(name, str(path))
    spec = importlib.util.spec_from_file_location(name, path, loader=loader)
    assert spec
    sys.path.append(str(path.parent))
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    loader.exec_module(module)
    return module
