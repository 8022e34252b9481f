"""The geometry and region files. docs/projections.md and docs/quality.md give their formats."""

from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any

from frequencyct import options
from frequencyct.errors import require
from frequencyct.experiments.config import yaml_file
from frequencyct.experiments.config.yaml_file import as_mapping, typed
from frequencyct.io.scanner import Scanner
from frequencyct.metrics.regions import Regions

_SPELLINGS = {"center": "centre"}
_WORDS = ("beam", "centre", "rings", "pad")  # Their values are taken in any case.


def scanner(path: Path | None, chosen: Mapping[str, Any] | None = None) -> Scanner:
    """``chosen`` goes on top of the file. Files that it names start from that file's folder."""
    if path is None:
        return options.build(Scanner, _given(_plain(chosen or {})), "geometry")
    with yaml_file.opened(path, "--geometry") as content:
        values = {"folder": path.parent} | _plain(typed(content)) | _plain(chosen or {})
        return options.build(Scanner, _given(values), "")


def regions(path: Path) -> dict[str, dict[str, Any]]:
    """The fields of `Regions` for each patient who is named, and for all others under ""."""
    with yaml_file.opened(path, "--regions") as content:
        patients = as_mapping(content.pop("patients", ""), "patients")
        shared, found = _plain(typed(content)), {}
        for name, written in {"": {}, **patients}.items():
            values = _given(shared) | _given(_plain(typed(as_mapping(written, f"patient {name}"))))
            for key in values.keys() & {"flat", "edges"}:
                if options.converted(Regions, "signal", values[key]):  # One square, not a list.
                    values[key] = [values[key]]
            found[name] = asdict(options.build(Regions, values, ""))
        return found


def _plain(content: Mapping[str, Any]) -> dict[str, Any]:
    """With keys in one spelling."""
    values = {}
    for key, value in content.items():
        name = key.strip().lower().replace("-", "_").replace(" ", "_")
        name = _SPELLINGS.get(name, name)
        require(name not in values, f"{name} is given twice. Keep one.")
        values[name] = value.lower() if name in _WORDS and isinstance(value, str) else value
    return values


def _given(values: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in values.items() if value is not None}
