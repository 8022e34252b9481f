"""``frequencyct check``: the conformance checks on a method, or on each in a plugin file."""

from collections.abc import Sequence
from itertools import groupby
from pathlib import Path

from frequencyct import options, testing
from frequencyct.errors import require
from frequencyct.experiments import console
from frequencyct.experiments.config import overrides
from frequencyct.registry import Registry


def check(name_or_file: str, arguments: Sequence[str]) -> bool:
    """Returns whether no check failed."""
    path = Path(name_or_file).expanduser()
    is_file = bool(path.suffix) or len(path.parts) > 1
    registry = Registry([path] if is_file else [])
    names = registry.from_files if is_file else [name_or_file]
    require(names, " ".join(registry.failures()))
    chosen = overrides.single(overrides.parse(arguments))
    budget, groups = chosen.pop("budget", "smoke"), {f"methods.{name}": name for name in names}
    fields: dict[str, dict[str, object]] = {name: {} for name in names}
    for option, value in chosen.items():
        group, _, field = option.rpartition(".")
        known = ["budget", *(f"{one}.FIELD" for one in groups)]
        require(group in groups, options.unknown("option", option, known))
        fields[groups[group]][field] = value
    fine = True
    for method in [registry.create(name, budget, fields[name]) for name in names]:
        console.out.print(f"{method.name} at budget={budget}", style="bold")
        found = testing.findings(method)
        for case, own in groupby(found, lambda finding: finding.case):
            passed = ", ".join(finding.check for finding in own if finding.status == "ok")
            console.out.print(f"  {case}: passed {passed or 'nothing'}")
        for finding in found:
            if finding.status != "ok":
                console.out.print(f"  {finding.status.upper()} {console.one_line(str(finding))}")
        failed = sum(finding.status == "failed" for finding in found)
        console.out.print(
            f"  {console.counted(failed, 'check')} failed." if failed else "  Passed."
        )
        fine &= not failed
    return fine
