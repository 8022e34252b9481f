"""Rows into a table: methods by dataset and dose, with what a reader must know to trust it."""

from dataclasses import dataclass

import pandas as pd

from frequencyct.experiments.console import counted
from frequencyct.experiments.plan import Plan, Variant
from frequencyct.experiments.results import Results, describe_geometry
from frequencyct.metrics import PROTOCOLS, Scores
from frequencyct.metrics.scale import UNCHANGED


@dataclass(frozen=True)
class Entry:
    """One variant in one column. ``mean`` and ``std`` are None where they would mislead."""

    mean: Scores | None
    std: Scores | None
    status: str


@dataclass(frozen=True)
class Column:
    """A method may be trained in one column and zero-shot in the next, so each names its rows."""

    title: str
    variants: list[Variant]
    entries: list[Entry]

    def best(self) -> Scores | None:
        means = [entry.mean for entry in self.entries if entry.mean]
        if len(means) < 2:
            return None
        psnr, ssim, rmse = zip(*means, strict=True)
        return Scores(max(psnr), max(ssim), min(rmse))


@dataclass(frozen=True)
class Table:
    """``frame`` holds the same figures in long form. SSIM is in per cent throughout."""

    columns: list[Column]
    caption: str
    notes: list[str]
    frame: pd.DataFrame


def summarise(results: Results) -> Table:
    plan = results.plan
    scans = [plan.scans[cell.scan] for cell in plan.cells]
    rows = results.rows.assign(
        ssim=results.rows.ssim * 100,
        slice_index=[scan.slice for scan in scans],
        condition=[scan.condition for scan in scans],
        row=[cell.variant for cell in plan.cells],
    )
    columns, notes, records = [], [], []
    for (dataset, index), block in rows.groupby(["dataset", "condition"], sort=False):
        condition = plan.conditions[index]
        title = f"{dataset}, {100 * condition.dose:g}% dose {condition.label}".strip()
        variants, entries = [], []
        for _, own in block.groupby("row"):
            variants.append(plan.variant_of(plan.cells[own.index[0]]))
            entries.append(_entry(own))
            records.append(_record(own, entries[-1]))
            notes += _notes(variants[-1], own, title)
        columns.append(Column(title, variants, entries))
        notes += _winning_control(columns[-1])
    if any(variant.budget == "smoke" for variant in plan.variants):
        notes.insert(0, "MEANINGLESS SCORES: budget=smoke only checks that the code runs.")
    caption = _caption(plan, rows, results.protocol)
    return Table(columns, caption, notes, pd.DataFrame(records))


def _entry(own: pd.DataFrame) -> Entry:
    if (own.status != "ok").any():
        # A mean over fewer slices could not be compared with its neighbours.
        return Entry(None, None, own.status.iloc[0] if own.status.nunique() == 1 else "incomplete")
    by_slice = own.groupby("slice_index")[list(Scores._fields)].mean()
    std = Scores(*by_slice.std()) if len(by_slice) > 1 else None
    return Entry(Scores(*by_slice.mean()), std, "ok")


def _record(own: pd.DataFrame, entry: Entry) -> dict[str, object]:
    first = own.iloc[0]
    record = {name: first[name] for name in ("dataset", "dose", "method", "variant")}
    for index, name in enumerate(Scores._fields):
        record[name] = entry.mean and entry.mean[index]
        record[f"{name}_std"] = entry.std and entry.std[index]
    record |= {
        "status": entry.status,
        "slices": own.slice_index.nunique(),
        "patients": own.patient.nunique(),
        "seeds": own.seed.nunique(),
    }
    setting = (
        "budget trained_on fit_scope noise protocol photons electronic_variance geometry projector"
    )
    return record | {name: first[name] for name in setting.split()}


def _notes(variant: Variant, own: pd.DataFrame, title: str) -> list[str]:
    notes = []
    for status, cells in own[own.status != "ok"].groupby("status"):
        reason = f" ({cells.reason.iloc[0]})" if cells.reason.iloc[0] else ""
        notes.append(f"{len(cells)} of {counted(len(own), 'cell')} {status}{reason}")
    if not variant.control and (unchanged := int((own.change < UNCHANGED).sum())):
        notes.append(f"output nearly equals input in {unchanged} of {counted(len(own), 'cell')}")
    return [f"{variant.title} on {title}: {note}." for note in notes]


def _winning_control(column: Column) -> list[str]:
    variants = column.variants
    psnr = {i: entry.mean.psnr for i, entry in enumerate(column.entries) if entry.mean}
    controls = [i for i in psnr if variants[i].control]
    if not controls:
        return []
    best = max(controls, key=psnr.__getitem__)
    beaten = [variants[i].title for i in psnr if i not in controls and psnr[i] < psnr[best]]
    note = f"On {column.title}, the control {variants[best].title} has a higher PSNR than"
    return [f"{note} {', '.join(beaten)}."] if beaten else []


def _caption(plan: Plan, rows: pd.DataFrame, protocol: str) -> str:
    datasets = [
        f"{name}: {counted(own.slice_index.nunique(), 'slice')} of "
        + counted(own.patient.nunique(), f"{own.split.iloc[0]} patient".strip())
        for name, own in rows.groupby("dataset", sort=False)
    ]
    sets = {
        plan.slices[plan.scans[f.scans[0]].slice].dataset: f
        for f in plan.fits
        if f.scope == "training-set"
    }
    for name, fit in sets.items():
        patients = {plan.slices[plan.scans[scan].slice].patient for scan in fit.scans}
        datasets.append(
            f"trained on noisy scans of {counted(len(fit.scans), 'slice')} of "
            f"{counted(len(patients), 'train patient')} in {name}"
        )
    scanners = dict.fromkeys(
        f"{one['photons']:,.0f} photons a ray at full dose, electronic variance "
        f"{one['electronic_variance']:g}, {describe_geometry(one)}, {one['projector']} projector"
        for one in (condition.simulation for condition in plan.conditions)
    )
    seeds = rows.seed.nunique()
    return (
        "Mean ± standard deviation over slices"
        + (f", each first averaged over {seeds} seeds" if seeds > 1 else "")
        + f"; bold marks the best mean. {'; '.join(datasets)}. "
        f"Simulated from slices taken as noiseless: {'; '.join(scanners)}. "
        f"Protocol {protocol}: {PROTOCOLS[protocol]}. Budget {', '.join(rows.budget.unique())}."
    )
