"""Everything that a run can name: built-ins, installed plugins and plugin files, of four kinds."""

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
from typing import Any, NamedTuple, TypeVar

from frequencyct import file_reads, keys, options, process_settings
from frequencyct.dataset import Dataset
from frequencyct.denoiser import Budget, Denoiser, TrainedOn
from frequencyct.errors import InputError, one_line, require
from frequencyct.metrics import Metric
from frequencyct.noise_model import NoiseModel
from frequencyct.scan_set import FitScope

T = TypeVar("T")


class Kind(NamedTuple):
    """One kind of plugin.

    Attributes:
        group: What precedes a plugin's name in the overrides that set its fields.
        entry_points: The group in which an installed package names its plugins.
        built_in: The modules and packages that hold the project's own.
        choices: The class attributes that must have one of some values.
    """

    base: type
    noun: str
    group: str
    entry_points: str
    built_in: tuple[str, ...]
    choices: Mapping[str, tuple[object, ...]] = {}


METHOD = Kind(
    Denoiser,
    "method",
    "methods",
    "frequencyct.denoisers",
    ("frequencyct.baselines", "frequencyct.methods"),
    {"trained_on": typing.get_args(TrainedOn), "fit_scope": typing.get_args(FitScope)},
)
METRIC = Kind(
    Metric,
    "metric",
    "metrics",
    "frequencyct.metrics",
    ("frequencyct.metrics.reference",),
    {"higher_is_better": (True, False)},
)
NOISE_MODEL = Kind(
    NoiseModel,
    "noise model",
    "noise_models",
    "frequencyct.noise_models",
    ("frequencyct.simulate.poisson_gaussian",),
)
DATASET = Kind(
    Dataset, "dataset", "datasets", "frequencyct.datasets", ("frequencyct.experiments.datasets",)
)
KINDS = METHOD, METRIC, NOISE_MODEL, DATASET


class Registry:
    """Classes by their kind and name. A kind's built-ins are imported when it is first used.

    Args:
        plugins: Python files that define plugins.
        installed: Whether to load the plugins that installed packages name as entry points.

    Attributes:
        broken: For each plugin that cannot be used, why. It stops nothing else.
        in_files: The usable classes of ``plugins``.
    """

    def __init__(self, plugins: Iterable[Path] = (), installed: bool = True) -> None:
        self.broken: dict[str, str] = {}
        self.in_files: list[type[Any]] = []
        self._classes: dict[str, dict[str, type[Any]]] = {}
        entries = entry_points() if installed else None
        for kind in KINDS:
            for entry in entries.select(group=kind.entry_points) if entries else ():
                self._add_plugin(entry.value, entry.load)
        for path in plugins:
            require(
                path.is_file() and path.suffix.lower() == ".py",
                f"--plugin {path} is not a Python file. Give the .py file that holds the class.",
            )
            self.in_files += self._add_plugin(path.name, partial(_import_file, path.resolve()))

    @property
    def methods(self) -> Mapping[str, type[Denoiser]]:
        """Every method's class, by its name."""
        return self.classes(METHOD)

    @property
    def datasets(self) -> Mapping[str, type[Dataset]]:
        """Every dataset's class, by its name."""
        return self.classes(DATASET)

    @property
    def from_files(self) -> list[str]:
        """The names of the methods in the plugin files."""
        return [plugin.name for plugin in self.in_files if issubclass(plugin, Denoiser)]

    def classes(self, kind: Kind) -> dict[str, type[Any]]:
        """Every class of that kind, by its name."""
        if kind.noun not in self._classes:
            found: Any = (
                plugin for module in _built_in_modules(kind) for plugin in _defined(module)
            )
            self._classes[kind.noun] = {
                plugin.name: plugin
                for plugin in found
                if kind.base in plugin.__mro__ and not _incomplete(plugin)
            }
        return self._classes[kind.noun]

    def find(self, kind: Kind, name: str) -> type[Any]:
        """The class of that name. Raises `InputError` if there is none."""
        if name not in (classes := self.classes(kind)):
            unknown = options.unknown(kind.noun, name, classes)
            raise InputError(" ".join([unknown, *self.failures()]))
        return classes[name]

    def of_any_kind(self, name: str) -> type[Any]:
        """The class of that name, in the first of the `KINDS` that has one."""
        names: list[str] = []
        for kind in KINDS:
            if name in self.classes(kind):
                return self.classes(kind)[name]
            names += self.classes(kind)
        raise InputError(" ".join([options.unknown("name", name, names), *self.failures()]))

    def __getitem__(self, name: str) -> type[Denoiser]:
        return self.find(METHOD, name)

    def build(self, kind: Kind, name: str, fields: Mapping[str, Any]) -> Any:
        """An instance of the class of that name, with these options."""
        return _constructed(self.find(kind, name), fields)

    def create(self, name: str, budget: Budget, fields: Mapping[str, Any]) -> Denoiser:
        """The method at a budget, with ``fields`` on top."""
        return build(self[name], budget, fields)

    def add_module(self, name: str) -> None:
        """Load the plugins of a module that can be imported by its name."""
        self._add_plugin(name, partial(importlib.import_module, name))

    def failures(self) -> list[str]:
        """A sentence for each plugin that is `broken`."""
        return [f"Plugin {plugin} {why}" for plugin, why in self.broken.items()]

    def _add_plugin(self, source: str, load: Callable[[], Any]) -> list[type]:
        """Register a class, or those that a module itself defines. Returns the usable ones."""
        try:
            with process_settings.undone() as settings, file_reads.recording() as reads:
                loaded = load()
        except (Exception, SystemExit) as error:
            self.broken[source] = f"failed to import: {one_line(error)}"
            return []
        found: list[Any] = [loaded] if inspect.isclass(loaded) else _defined(loaded)
        # A class without a name is a base for the others, unless there are no others.
        found = [plugin for plugin in found if hasattr(plugin, "name")] or found
        found = [plugin for plugin in found if not inspect.isabstract(plugin)] or found
        problems = {plugin: _incomplete(plugin) or _breach(plugin) for plugin in found}
        if faults := [f"{plugin.__qualname__}: {why}" for plugin, why in problems.items() if why]:
            self.broken[source] = f"cannot be used: {'; '.join(faults)}."
        elif not found:
            self.broken[source] = "defines no Denoiser, Metric, NoiseModel or Dataset."
        usable = [plugin for plugin in found if not problems[plugin]]
        for plugin in usable:
            process_settings.SET_ON_LOADING.setdefault(plugin, settings)
            file_reads.READ_ON_LOADING.setdefault(plugin, reads)
            other = self.classes(kind := kind_of(plugin)).setdefault(plugin.name, plugin)
            require(
                other is plugin,
                f"two {kind.noun}s are named {plugin.name!r}: {other.__qualname__} and "
                f"{plugin.__qualname__} in {inspect.getfile(plugin)}. Rename the second.",
            )
        return usable


def create(name: str, /, budget: Budget = "fast", **fields: Any) -> Denoiser:
    """A built-in or installed method, such as ``create("zsn2n", steps=500)``."""
    return Registry().create(name, budget, fields)


def build(method: type[Denoiser], budget: Budget, fields: Mapping[str, Any]) -> Denoiser:
    """An instance of a method at a budget, with ``fields`` on top."""
    options.require_known("budget", budget, typing.get_args(Budget))
    return _constructed(method, {**method.budgets.get(budget, {}), **fields})


def _constructed(plugin: type[T], fields: Mapping[str, Any]) -> T:
    """A plugin's ``__post_init__`` may load weights or change settings, as its import may."""
    group = f"{kind_of(plugin).group}.{getattr(plugin, 'name', '')}"
    if plugin not in file_reads.READ_ON_LOADING:
        return options.build(plugin, fields, group)
    with process_settings.undone() as settings, file_reads.recording() as reads:
        instance = options.build(plugin, fields, group)
    process_settings.SET_ON_LOADING[plugin] = process_settings.SET_ON_LOADING[plugin] | settings
    file_reads.READ_ON_LOADING[plugin] |= reads
    return instance


def kind_of(plugin: type) -> Kind:
    """The kind that a class belongs to."""
    return next(kind for kind in KINDS if issubclass(plugin, kind.base))


def _built_in_modules(kind: Kind) -> Iterable[ModuleType]:
    for module in map(importlib.import_module, kind.built_in):
        yield module
        for found in pkgutil.iter_modules(getattr(module, "__path__", ()), f"{module.__name__}."):
            yield importlib.import_module(found.name)


def _defined(module: ModuleType) -> list[type[Any]]:
    bases = tuple(kind.base for kind in KINDS)
    classes = dict.fromkeys(item for item in vars(module).values() if inspect.isclass(item))
    return [
        item for item in classes if issubclass(item, bases) and item.__module__ == module.__name__
    ]


def _incomplete(plugin: type[Any]) -> str:
    lacking = set(getattr(plugin, "__abstractmethods__", ()))
    lacking |= set() if hasattr(plugin, "name") else {"name"}
    return f"it needs a `{'` and a `'.join(sorted(lacking))}`" * bool(lacking)


def _breach(plugin: type[Any]) -> str:
    """How a class breaks the contract of its kind, or nothing."""
    if not (isinstance(plugin.name, str) and re.fullmatch(r"[A-Za-z_][\w-]*", plugin.name, re.A)):
        return "a name is ASCII letters, digits, - and _, since it is typed in overrides"
    if "__dataclass_fields__" not in vars(plugin) and inspect.get_annotations(plugin):
        return "put @dataclass(frozen=True) above the class, so that its fields are options"
    for name, choices in kind_of(plugin).choices.items():
        if not hasattr(plugin, name):
            return f"it needs `{name}`: {' or '.join(map(str, choices))}"
        if (value := getattr(plugin, name)) not in choices:
            return options.unknown(name, value, map(str, choices)).rstrip(".")
    return 'needs is a tuple, such as ("cpu",)' * isinstance(getattr(plugin, "needs", ()), str)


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
    # From the source, since Python would take stale bytecode after a quick edit of equal length.
    exec(loader.source_to_code(path.read_bytes(), path), vars(module))
    return module
