"""``frequencyct check``: the conformance checks on one plugin, or on each in a plugin file."""

from collections.abc import Sequence
from itertools import groupby
from pathlib import Path
from typing import Any

from frequencyct import options, testing
from frequencyct.errors import require
from frequencyct.experiments import console
from frequencyct.experiments.config import overrides
from frequencyct.registry import METHOD, Registry, kind_of


def check(name_or_file: str, arguments: Sequence[str]) -> bool:
    """Print the findings. Returns whether no check failed."""
    path = Path(name_or_file).expanduser()
    is_file = bool(path.suffix) or len(path.parts) > 1
    registry = Registry([path] if is_file else [])
    classes = registry.in_files if is_file else [registry.of_any_kind(name_or_file)]
    require(classes, " ".join(registry.failures()))
    chosen = overrides.single(overrides.parse(arguments))
    budget = chosen.pop("budget", "smoke")
    groups = {f"{kind_of(plugin).group}.{plugin.name}": plugin for plugin in classes}
    fields: dict[str, dict[str, Any]] = {group: {} for group in groups}
    for option, value in chosen.items():
        group, _, field = option.rpartition(".")
        known = ["budget", *(f"{name}.FIELD" for name in groups)]
        require(group in groups, options.unknown("option", option, known))
        fields[group][field] = value
    plugins = [testing.instance(groups[group], budget, fields[group]) for group in groups]

    for failure in registry.failures():
        console.out.print(failure)
    passed = []
    for plugin in plugins:
        kind = kind_of(type(plugin))
        what = f"at budget={budget}" if kind is METHOD else f"({kind.noun})"
        console.out.print(f"{plugin.name} {what}", style="bold")
        passed.append(_show(testing.findings(plugin)))
    return all(passed) and path.name not in registry.broken


def _show(findings: list[testing.Finding]) -> bool:
    for case, of_case in groupby(findings, lambda finding: finding.case):
        passed = ", ".join(finding.check for finding in of_case if finding.status == "ok")
        console.out.print(f"  {case}: passed {passed or 'nothing'}")
    for finding in findings:
        if finding.status != "ok":
            console.out.print(f"  {finding.status.upper()} {console.one_line(str(finding))}")
    failed = sum(finding.status == "failed" for finding in findings)
    console.out.print(f"  {console.counted(failed, 'check')} failed." if failed else "  Passed.")
    return not failed
