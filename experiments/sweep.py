"""``frequencyct sweep``: check, plan, run the missing cells, write the tables."""

from collections.abc import Sequence
from pathlib import Path

from frequencyct import options
from frequencyct.errors import require
from frequencyct.experiments import report
from frequencyct.experiments.results import Results
from frequencyct.experiments.session import Session
from frequencyct.experiments.tuned import Tuned


def sweep(
    arguments: Sequence[str],
    data: Sequence[Path] = (),
    out: Path | None = None,
    plugins: Sequence[Path] = (),
    redo: Sequence[str] = (),
    debug: bool = False,
    settings: Path | None = None,
) -> bool:
    """Returns whether all went well. `InputError` comes only before anything is written."""
    session = Session(arguments, data, plugins, debug, Tuned.read(settings) if settings else None)
    experiment = session.experiment
    methods = {variant.method for variant in experiment.variants}
    for name in redo:
        require(name in methods, "--redo: " + options.unknown("method", name, methods))
    planner = session.planner(out or Path("runs") / experiment.name)
    plan = planner.plan(experiment.variants)
    session.run(planner, plan, redo)
    report.write(Results(planner.store, plan))
    counts = report.show_status(planner.store, plan)
    return session.plugins_fine and not (counts["failed"] or counts["missing"])
