"""``frequencyct tune``: the same number of trials for every method, on the tuning patients.

A trial is an ordinary variant in the store, so an interrupted run goes on where it stopped.
"""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from frequencyct.errors import InputError, require
from frequencyct.experiments import console
from frequencyct.experiments.commands.parameter_search import ParameterSearch
from frequencyct.experiments.commands.session import Session
from frequencyct.experiments.config import overrides, variants
from frequencyct.experiments.config.paths import Paths
from frequencyct.experiments.config.tuned import Tuned
from frequencyct.experiments.console import counted
from frequencyct.experiments.planning.planner import Planner
from frequencyct.experiments.report import writing
from frequencyct.experiments.report.results import Results
from frequencyct.experiments.report.tables.render import csv_text
from frequencyct.experiments.store.outputs import Outputs
from frequencyct.experiments.store.plan import LAYOUTS, Plan, Variant
from frequencyct.experiments.store.scores import BLANK


class Trial(NamedTuple):
    """One method with one set of values. If any cell failed, ``psnr`` is NaN, with a ``reason``."""

    method: str
    number: int
    values: dict[str, Any]
    psnr: float
    reason: str
    variant: Variant | None = None


def tune(arguments: Sequence[str], paths: Paths, count: int, debug: bool) -> bool:
    """Run ``count`` trials of each method. Returns whether every method had a successful one."""
    session, out = Session(["split=tune", *arguments], paths, debug), paths.out or Path("runs/tune")
    first = session.experiment.tables[:1]
    require(
        session.paths.data or all(column.dataset == "lung" for column in first[0].columns),
        "tune needs --data DIR, with the folders tune/ and test/ in DIR",
    )
    session.experiment = replace(session.experiment, tables=first, view={})
    require(session.experiment.settings.split == "tune", "tune uses only split=tune: drop split=")
    require(
        (traits := LAYOUTS[first[0].layout]).scores or traits.costs,
        "tune needs a table of PSNR, and so a reference",
    )
    searches = _searches(session)
    planner = session.planner(out)
    trials: list[Trial] = []
    for number in range(1, count + 1):
        console.err.print(f"Trial {number} of {count}.")
        asked = [(base, base.overrides | search.ask()) for base, search in searches]
        scored = _run(session, planner, number, asked)
        for (_, search), trial in zip(searches, scored, strict=True):
            search.tell(trial.psnr)
            trials.append(trial)
    tried = {t.variant.identity: t.variant for t in trials if t.variant}
    plan = planner.plan(list(tried.values()))
    study = planner.store.studies.add(plan)
    writing.write(Results(planner.store, plan, registry=session.registry), study, show=False)
    return _write(Outputs(planner.store, study, out), plan, trials, count) and session.plugins_fine


def _searches(session: Session) -> list[tuple[Variant, ParameterSearch]]:
    bases = session.experiment.variants
    for name, times in Counter(variant.method for variant in bases).items():
        require(times == 1, f"tune takes one budget, noise and value of each option of {name}")
    searches = []
    for base in bases:
        method = session.registry.create(base.method, base.budget, base.overrides)
        if (search := ParameterSearch(method, base.overrides)).space:
            searches.append((base, search))
        else:
            console.err.print(
                f"{base.method} has nothing to tune: its search_space is used up or empty."
            )
    require(searches, "no method has an option to tune. Declare some in its search_space.")
    return searches


def _run(
    session: Session, planner: Planner, number: int, asked: list[tuple[Variant, dict[str, Any]]]
) -> list[Trial]:
    trials = []
    for base, values in asked:
        trial = Trial(base.method, number, values, math.nan, "")
        try:
            made = variants.variant(session.registry, base.method, base.budget, base.noise, values)
            trials.append(trial._replace(variant=made))
        except InputError as error:  # Values from two ranges may not go together.
            trials.append(trial._replace(reason=str(error)))
    plan = planner.plan([trial.variant for trial in trials if trial.variant])
    session.run(planner, plan, as_study=False)
    rows = Results(planner.store, replace(plan, metrics=[])).indexed
    return [_scored(t, rows[rows.method == t.method]) if t.variant else t for t in trials]


def _scored(trial: Trial, rows: pd.DataFrame) -> Trial:
    """The mean over patients, so that one with many slices does not decide alone."""
    if len(bad := rows[rows.status != "ok"]):
        return trial._replace(reason=bad.reason.iloc[0] or bad.status.iloc[0])
    rows = rows[~rows[BLANK]] if not rows[BLANK].all() else rows
    return trial._replace(psnr=float(rows.groupby(["dataset", "patient"]).psnr.mean().mean()))


def _write(outputs: Outputs, plan: Plan, trials: list[Trial], count: int) -> bool:
    methods, best, lines = dict.fromkeys(trial.method for trial in trials), {}, []
    for name in methods:
        tried = [trial for trial in trials if trial.method == name]
        good = [trial for trial in tried if not trial.reason]
        if not good:
            lines.append(f"{name}: no trial went well: {tried[0].reason}")
            continue
        top = max(good, key=lambda trial: trial.psnr)
        best[name], chosen = top.values, overrides.spell_all(top.values) or "as it is"
        start = "its defaults failed" if tried[0].reason else f"from {tried[0].psnr:.2f}"
        lost = f" {counted(len(tried) - len(good), 'trial')} failed." if good != tried else ""
        lines.append(f"{name}: {top.psnr:.2f} dB, {start}: {chosen}.{lost}")
    scored = {plan.slices[plan.scans[cell.scan].slice][:5] for cell in plan.cells}
    heading = (
        f"The best of {counted(count, 'trial')} a method, by PSNR under protocol={plan.protocol}, "
        f"on {counted(len(scored), 'slice')} of "
        f"{counted(len({where[:3] for where in scored}), 'tuning patient')}, at dose "
        f"{','.join(dict.fromkeys(str(condition.dose) for condition in plan.conditions))}."
    )
    comment = [console.one_line(line) for line in (heading, *lines)]
    table = pd.DataFrame(
        [(t.method, t.number, t.psnr, overrides.spell_all(t.values), t.reason) for t in trials],
        columns=["method", "trial", "psnr", "settings", "reason"],
    )
    tuned = Tuned(dict(best), plan.variants[0].budget)
    outputs.write("trials.csv", csv_text(table).encode(errors="backslashreplace"))
    settings = outputs.write("settings.yaml", tuned.text(comment).encode())
    console.out.print("\n".join([*comment, *outputs.notices]))
    console.out.print(f"Wrote {settings}. Give it to a sweep with --settings.")
    return len(best) == len(methods)
