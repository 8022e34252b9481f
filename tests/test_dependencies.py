"""pyproject.toml names every library that the source imports, so none is there only by luck."""

import ast
import re
import sys
import tomllib
from importlib.metadata import packages_distributions
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]


def normalised(requirement):
    return re.sub(r"[-_.]+", "-", re.match(r"[\w.-]+", requirement)[0]).lower()


def imported(file):
    for node in ast.walk(ast.parse(file.read_bytes())):
        if isinstance(node, ast.Import):
            yield from (alias.name.partition(".")[0] for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and not node.level:
            yield node.module.partition(".")[0]


def test_every_imported_library_is_declared():
    settings = tomllib.loads((ROOT / "pyproject.toml").read_text())
    extras = settings["project"]["optional-dependencies"]
    requirements = settings["project"]["dependencies"]
    requirements += [line for name in extras.keys() - {"test", "lint"} for line in extras[name]]
    declared = {"frequencyct", *map(normalised, requirements)}
    folders = settings["tool"]["setuptools"]["package-dir"].values()
    files = [file for folder in folders for file in (ROOT / folder).rglob("*.py")]
    modules = {name for file in files for name in imported(file)} - sys.stdlib_module_names
    # ASTRA has no wheel for some platforms, so it may be absent here.
    providers = {"astra": ["astra-toolbox"]} | dict(packages_distributions())
    undeclared = {
        name for name in modules if not declared & set(map(normalised, providers.get(name, [name])))
    }
    assert "torch" in modules and not undeclared
