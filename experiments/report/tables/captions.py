"""What every table says of its data, and the notes on what could mislead."""

from collections.abc import Callable, Sequence
from itertools import groupby
from operator import attrgetter

from frequencyct.experiments.config.overrides import spell_all
from frequencyct.experiments.console import counted
from frequencyct.experiments.report.results import Results
from frequencyct.experiments.report.tables import inference
from frequencyct.experiments.report.tables.summary import CONVERGED_DB, ColumnSummary, Entry
from frequencyct.experiments.store.plan import FITTED, Plan, PlannedMetric, Variant
from frequencyct.metrics import PROTOCOLS
from frequencyct.metrics.scale import UNCHANGED

_KINDS = 4  # Of thickness and kernel that a caption lists.
_UNCONVERGED = (
    f"not ranked, since no run of half the steps shows convergence to within {CONVERGED_DB} dB"
)


def setting(results: Results, columns: Sequence[ColumnSummary], scored: bool = True) -> str:
    """The caption's sentences on the data, dose, photons, scanner, budget and protocol.

    The protocol is named only if the table is ``scored`` against a ground truth.
    """
    by_dataset: dict[tuple[str, str], list[ColumnSummary]] = {}
    scanners: dict[Callable[[str], str], dict[str, None]] = {}
    for column in columns:
        by_dataset.setdefault((column.about.name, column.condition.kind), []).append(column)
        if column.entries:
            scanner = results.acquisition(column.entries[0].cells.index[0]).describe_scanner()
            scanners.setdefault(column.kind.caption, {})[scanner] = None
    parts = [_dataset(results.plan, of_dataset) for of_dataset in by_dataset.values()]
    parts += filter(None, (caption("; ".join(found)) for caption, found in scanners.items()))
    shown = [entry.variant for c in columns for entry in c.entries] or results.plan.variants
    budgets = ", ".join({variant.budget: None for variant in shown})
    if scored and any(column.kind.has_reference for column in columns):
        parts.append(f"Protocol {results.protocol}: {PROTOCOLS[results.protocol]}.")
    return " ".join([*parts, f"Budget {budgets}."])


def notes(columns: Sequence[ColumnSummary]) -> list[str]:
    """The notes of every table: on the smoke budget, absent data, variants and failed cells."""
    variants = [entry.variant for column in columns for entry in column.entries]
    found = ["MEANINGLESS SCORES: budget=smoke only checks that the code runs."] * any(
        variant.budget == "smoke" for variant in variants
    )
    found += [
        f"{column.about.title} is absent: {column.column.absent}"
        for column in columns
        if column.column.absent
    ]
    found += [note for column in columns for note in column.about.notes]
    found += [
        f"{column.title}: left out {counted(column.blank, 'slice')} with nothing in the window."
        for column in columns
        if column.blank
    ]
    clean = {variant.title: None for variant in variants if variant.trained_on == "clean-pairs"}
    found += [f"Trained with clean data, so not self-supervised: {', '.join(clean)}."] * bool(clean)
    meanings = _meanings(variants)
    found += [f"{'; '.join(meanings)}."] * bool(meanings)
    for column in columns:
        problems: dict[str, dict[str, None]] = {}
        for entry in (*column.entries, *column.aside):
            unconverged = entry.has("psnr") and not column.converged(entry)
            for note in _problems(entry) + [_UNCONVERGED] * unconverged:
                problems.setdefault(note, {})[entry.variant.title] = None
        found += [f"{', '.join(who)} on {column.title}: {note}." for note, who in problems.items()]
    return list(dict.fromkeys(found))


def _meanings(variants: Sequence[Variant]) -> list[str]:
    """What each variant's name stands for: its method, and the options that its rows share."""
    shared: dict[tuple[str, str], dict[str, object]] = {}
    for variant in filter(attrgetter("name"), variants):
        so_far = shared.get((variant.name, variant.method), variant.overrides)
        shared[variant.name, variant.method] = dict(
            o for o in so_far.items() if o in variant.overrides.items()
        )
    return [
        f"{name} is {method} {spell_all(overrides)}".strip()
        for (name, method), overrides in shared.items()
    ]


def of_scores(results: Results, columns: Sequence[ColumnSummary]) -> list[str]:
    """The notes on scores: a fitted FBP row, controls that win, absent scores, few patients."""
    with_fbp = [
        column for column in columns if any(e.variant.method == "fbp" for e in column.entries)
    ]
    fitted = {
        column.about.title: None for column in with_fbp if column.column.basis.startswith(FITTED)
    }
    found = [
        f"On {', '.join(fitted)} the FBP row was fitted: the photon count was chosen to match the "
        "published one, so their agreement is no finding."
    ] * bool(fitted)
    for column in columns:
        found += _winning_control(column)
        found += [
            f"On {column.title}, the control {entry.variant.title} scores {entry.mean.psnr:.2f} dB."
            for entry in column.aside
            if entry.has("psnr")
        ]
        found += [note for metric in results.scorer.chosen for note in _of_metric(column, metric)]
    failures = results.scorer.failures.items()
    return (
        found + [f"The metric {name} failed: {why}." for name, why in failures] + too_few(columns)
    )


def _of_metric(column: ColumnSummary, metric: PlannedMetric) -> list[str]:
    name, found = metric.name, []
    done = [entry for entry in column.entries if entry.status == "ok"]
    if undefined := {entry.variant.title: None for entry in done if not entry.has(name)}:
        found.append(
            f"{', '.join(undefined)} on {column.title}: some {name} scores are not finite."
        )
    if best := column.best(metric):
        gaps = (entry.mean[name] - best.mean[name] for entry in column.ranked(metric).values())
        if any(gap > 0 if metric.higher_is_better else gap < 0 for gap in gaps):
            found.append(
                f"On {column.title}, {best.variant.title} has the best geometric mean of {name}, "
                "which ranks it, but not the best arithmetic mean, which is shown."
            )
    return found


def too_few(columns: Sequence[ColumnSummary]) -> list[str]:
    """A note on the datasets that have too few patients for statistical tests."""
    few = {
        f"{column.about.title} has {counted(column.patients, 'patient')}": None
        for column in columns
        if 0 < column.patients < inference.FEWEST
    }
    return [f"{'; '.join(few)}: too few to test, which takes {inference.FEWEST}."] * bool(few)


def _dataset(plan: Plan, columns: list[ColumnSummary]) -> str:
    title = columns[0].about.title
    if not columns[0].entries:
        return f"{title}: absent."
    cells = columns[0].entries[0].cells
    slices = [plan.slices[index] for index in cells.slice_index.unique()]
    text = f"{title}: {counted(len(slices), 'slice')} of "
    text += counted(columns[0].patients, f"{cells.split.iloc[0]} patient".strip())
    kinds = sorted(
        {
            f"{where.thickness_mm:g} mm {where.kernel}".strip()
            for where in slices
            if where.thickness_mm
        }
    )
    if kinds:
        text += (
            f" ({', '.join(kinds) if len(kinds) <= _KINDS else 'of mixed thickness and kernel'})"
        )
    for (_, basis), group in groupby(
        columns, lambda c: (c.condition.simulation["photons"], c.column.basis)
    ):
        text += f", {columns[0].kind.dose_caption([column.condition for column in group], basis)}"
    return f"{text}{_training(plan, columns)}."


def _training(plan: Plan, columns: list[ColumnSummary]) -> str:
    """The training set, and how much of it each fit saw, where that is not all."""
    entries = [entry for column in columns for entry in column.entries]
    trained = [entry for entry in entries if entry.cells.fit_scope.iloc[0] == "training-set"]
    if not trained:
        return ""
    fit = plan.fits[plan.cells[trained[0].cells.index[0]].fit or 0]
    clean = any(entry.variant.trained_on == "clean-pairs" for entry in trained)
    patients = {plan.slices[plan.scans[scan].slice].patient for scan in fit.scans}
    fewer: dict[str, list[float]] = {}
    for entry in trained:
        fewer.setdefault(entry.variant.title, []).extend(entry.cells.fit_slices.dropna())
    seen = [
        f"{title} saw " + " to ".join({f"{n:,.0f}": None for n in (min(counts), max(counts))})
        for title, counts in fewer.items()
        if counts and min(counts) < len(fit.scans)
    ]
    return (
        f"; trained on {'noisy ' * (not clean)}scans of {counted(len(fit.scans), 'slice')} of "
        f"{counted(len(patients), 'train patient')}" + f", of which {', '.join(seen)}" * bool(seen)
    )


def _problems(entry: Entry) -> list[str]:
    found, total = [], counted(len(entry.cells), "cell")
    for status, cells in entry.cells[entry.cells.status != "ok"].groupby("status"):
        reason = f" ({cells.reason.iloc[0]})" if cells.reason.iloc[0] else ""
        found.append(f"{len(cells)} of {total} {status}{reason}")
    if not entry.variant.control and (unchanged := int((entry.cells.change < UNCHANGED).sum())):
        found.append(f"output nearly equals input in {unchanged} of {total}")
    return found


def _winning_control(column: ColumnSummary) -> list[str]:
    """The best control, and each that does no denoising at all, with the methods that they beat."""
    psnr = {e: e.mean.psnr for e in (*column.entries, *column.aside) if e.has("psnr")}
    controls = sorted((e for e in psnr if e.variant.control), key=lambda entry: -psnr[entry])
    idle = [entry for entry in controls if entry.variant.method in ("fbp", *column.kind.controls)]
    found = []
    for control in dict.fromkeys(controls[:1] + idle):
        beaten = {
            e.variant.title: None for e in psnr if e not in controls and psnr[e] < psnr[control]
        }
        note = f"On {column.title}, the control {control.variant.title} has a higher PSNR than"
        found += [f"{note} {', '.join(beaten)}."] * bool(beaten)
    return found
