"""``frequencyct report``: the tables and figures again, from the store alone."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from frequencyct import options
from frequencyct.experiments import load
from frequencyct.experiments.commands import status
from frequencyct.experiments.config import overrides, scan_files, view
from frequencyct.experiments.report.results import Results
from frequencyct.experiments.report.writing import check, write


def report(out: Path, arguments: Sequence[str], squares: Path | None = None) -> Counter[str]:
    """Its options go on top of the sweep's, and are not kept."""
    chosen = overrides.single(overrides.parse(arguments))
    for name in chosen:
        options.require_known("option of report", name, ["protocol", *view.NAMES])
    protocol = chosen.pop("protocol", None)
    stored = load(out, protocol and str(protocol))
    drawn = {"figures": True} if any(name.startswith("figure.") for name in chosen) else {}
    plan = replace(stored.plan, view=stored.plan.view | drawn | chosen)
    plan = replace(plan, regions=scan_files.regions(squares)) if squares else plan
    check(plan)
    results = Results(stored.store, plan, stored.protocol)
    write(results)
    return status.show(results)
