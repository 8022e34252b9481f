"""Which values each table takes, from an experiment's own and those that the user typed."""

from collections.abc import Mapping
from typing import Any

Values = dict[str, list[Any]]
"""Each option's values. Several make a sweep."""

_COLUMNS = ("dataset", "dose")


def overridden(
    tables: Mapping[str, list[Values]], typed: Values, keeps: Mapping[str, list[str]]
) -> dict[str, list[Values]]:
    """Each table's parts. An option changes the tables that vary it; if none does, all of them."""
    changed = dict(tables)
    for option, values in typed.items():
        free = {name: parts for name, parts in tables.items() if option not in keeps[name]}
        names = varying(free, option)
        for name in names or free:
            parts = changed[name]
            if names and option == "dataset":
                changed[name] = _with_datasets(parts, values)
            else:
                # A part of an ablation that holds this option fixed keeps it.
                every = not names or option in _COLUMNS
                changed[name] = [
                    part | {option: values} if every or len(part.get(option, ())) > 1 else part
                    for part in parts
                ]
    return changed


def varying(tables: Mapping[str, list[Values]], option: str) -> list[str]:
    """The names of the tables in which this option has several values."""

    def varies(parts: list[Values]) -> bool:
        if option == "dataset":
            return len({name for part in parts for name in part["dataset"]}) > 1
        return any(len(part.get(option, ())) > 1 for part in parts)

    return [name for name, parts in tables.items() if varies(parts)]


def _with_datasets(parts: list[Values], names: list[str]) -> list[Values]:
    """Each dataset keeps its own doses. One that is new to the table takes the first part's."""
    kept = [part | {"dataset": [n for n in part["dataset"] if n in names]} for part in parts]
    new = [name for name in names if not any(name in part["dataset"] for part in parts)]
    return [part for part in (*kept, parts[0] | {"dataset": new}) if part["dataset"]]
