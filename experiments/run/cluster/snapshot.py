"""Plugins' code as it was when a sweep began, so that later edits cannot reach its jobs."""

from __future__ import annotations

import sys
from importlib.abc import MetaPathFinder
from importlib.machinery import ModuleSpec, SourceFileLoader
from importlib.util import decode_source, spec_from_file_location
from types import CodeType
from typing import Any, NamedTuple

from frequencyct.experiments.store.plan import Plan
from frequencyct.registry import METHOD, NOISE_MODEL, Registry
from frequencyct.sources import COPIES, is_built_in, source_files


class Snapshot(NamedTuple):
    """A module keeps its own path, so that it still finds the files that lie beside it.

    Attributes:
        homes: Each plugin's module, by ``GROUP.NAME``, such as ``methods.mine``.
        modules: The path and source of those, and of the local modules that they import.
        search: ``sys.path``, to which a plugin may have added.
    """

    homes: dict[str, str]
    modules: dict[str, tuple[str, str]]
    search: list[str]

    @classmethod
    def take(cls, registry: Registry, plan: Plan) -> Snapshot:
        """Of the plan's methods and noise models."""
        used = [(METHOD, variant.method) for variant in plan.variants]
        used += [(NOISE_MODEL, c.noise_model.name) for c in plan.conditions if c.noise_model]
        classes = {f"{kind.group}.{name}": registry.find(kind, name) for kind, name in used}
        plugins = {name: kind for name, kind in classes.items() if not is_built_in(kind.__module__)}
        modules = {
            module: (str(file.path), decode_source(file.content))
            for plugin in plugins.values()
            for module, file in source_files(plugin).items()
            if not is_built_in(module)
        }
        homes = {name: plugin.__module__ for name, plugin in plugins.items()}
        return cls(homes, modules, sys.path.copy() if homes else [])

    def install(self) -> None:
        sys.path += [folder for folder in self.search if folder not in sys.path]
        sys.meta_path.insert(0, _Finder(self.modules))
        COPIES.update((path, source.encode()) for path, source in self.modules.values())


class _Finder(MetaPathFinder):
    def __init__(self, modules: dict[str, tuple[str, str]]) -> None:
        self._modules = modules

    def find_spec(self, name: str, *_: Any, **__: Any) -> ModuleSpec | None:
        if name not in self._modules:
            return None
        path, source = self._modules[name]
        return spec_from_file_location(name, path, loader=_Loader(name, path, source))


class _Loader(SourceFileLoader):
    def __init__(self, name: str, path: str, source: str) -> None:
        super().__init__(name, path)
        self._source = source

    def get_code(self, name: str) -> CodeType:
        return compile(self._source, self.path, "exec", dont_inherit=True)
