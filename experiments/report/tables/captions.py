"""What every table says of its data, and the notes on what could mislead."""

from collections.abc import Sequence
from itertools import groupby

from frequencyct.experiments.config.overrides import spell_all
from frequencyct.experiments.console import counted
from frequencyct.experiments.report.results import Results, describe_geometry
from frequencyct.experiments.report.tables import inference
from frequencyct.experiments.report.tables.summary import CONVERGED_DB, Entry, Summary, dose_text
from frequencyct.experiments.store.plan import FITTED, Plan, Variant
from frequencyct.metrics import PROTOCOLS
from frequencyct.metrics.scale import UNCHANGED

_KINDS = 4  # Of thickness and kernel that a caption lists.
_UNSETTLED = (
    f"not ranked, since no run of half the steps shows convergence to within {CONVERGED_DB} dB"
)


def setting(results: Results, columns: Sequence[Summary], scored: bool = True) -> str:
    """Dataset, slices, patients, dose, photons, scanner, budget and, if ``scored``, protocol."""
    by_dataset: dict[tuple[str, bool], list[Summary]] = {}
    for one in columns:
        by_dataset.setdefault((one.about.name, one.condition.simulated), []).append(one)
    parts = [_dataset(results.plan, own) for own in by_dataset.values()]
    held = [one for one in columns if one.entries]
    present = [one.condition for one in held]
    slices = (results.plan.slices[one.entries[0].cells.slice_index.iloc[0]] for one in held)
    described = [
        (c, describe_geometry(c.simulation, s)) for c, s in zip(present, slices, strict=True)
    ]
    scanners = {
        f"{geometry}, electronic variance "
        f"{one.simulation['electronic_variance']:g}, {one.simulation['projector']} projector": None
        for one, geometry in described
        if one.simulated
    }
    if scanners:
        parts.append(f"Simulated from slices taken as noiseless: {'; '.join(scanners)}.")
    if real := {geometry: None for one, geometry in described if one.dose == "real"}:
        parts.append(
            "Real low-dose images are scored against the full-dose ones under every protocol, and "
            f"sinogram methods get their re-projection ({'; '.join(real)})."
        )
    shown = [entry.variant for one in columns for entry in one.entries] or results.plan.variants
    budgets = ", ".join({variant.budget: None for variant in shown})
    if scored and not (present and all(one.dose == "measured" for one in present)):
        parts.append(f"Protocol {results.protocol}: {PROTOCOLS[results.protocol]}.")
    return " ".join([*parts, f"Budget {budgets}."])


def notes(columns: Sequence[Summary]) -> list[str]:
    """On budgets that mean nothing, absent data, named variants, and cells that are amiss."""
    variants = [entry.variant for one in columns for entry in one.entries]
    found = ["MEANINGLESS SCORES: budget=smoke only checks that the code runs."] * any(
        variant.budget == "smoke" for variant in variants
    )
    found += [
        f"{one.about.title} is absent: {one.column.absent}" for one in columns if one.column.absent
    ]
    found += [f"{column.about.title}: {note}" for column in columns for note in column.about.notes]
    clean = {one.title: None for one in variants if one.trained_on == "clean-pairs"}
    found += [f"Trained with clean data, so not self-supervised: {', '.join(clean)}."] * bool(clean)
    meanings = _meanings(variants)
    found += [f"{'; '.join(meanings)}."] * bool(meanings)
    for one in columns:
        amiss: dict[str, dict[str, None]] = {}
        for entry in (*one.entries, *one.aside):
            unsettled = bool(entry.mean) and not one.converged(entry)
            for note in _amiss(entry) + [_UNSETTLED] * unsettled:
                amiss.setdefault(note, {})[entry.variant.title] = None
        found += [f"{', '.join(who)} on {one.title}: {note}." for note, who in amiss.items()]
    return list(dict.fromkeys(found))


def _meanings(variants: Sequence[Variant]) -> list[str]:
    """Each name once, with the options that all its rows share. Their labels have the rest."""
    shared: dict[tuple[str, str], dict[str, object]] = {}
    for one in (one for one in variants if one.name):
        so_far = shared.get((one.name, one.method), one.overrides)
        shared[one.name, one.method] = dict(o for o in so_far.items() if o in one.overrides.items())
    return [
        f"{name} is {method} {spell_all(own)}".strip() for (name, method), own in shared.items()
    ]


def of_scores(columns: Sequence[Summary]) -> list[str]:
    """On an FBP row that was fitted, on controls that win, and on too few patients."""
    with_fbp = [one for one in columns if any(e.variant.method == "fbp" for e in one.entries)]
    fitted = {one.about.title: None for one in with_fbp if one.column.basis.startswith(FITTED)}
    found = [
        f"On {', '.join(fitted)} the FBP row was fitted: the photon count was chosen to match the "
        "published one, so their agreement is no finding."
    ] * bool(fitted)
    for one in columns:
        found += _winning_control(one)
        found += [
            f"On {one.title}, the control {entry.variant.title} scores {entry.mean.psnr:.2f} dB."
            for entry in one.aside
            if entry.mean
        ]
    return found + too_few(columns)


def too_few(columns: Sequence[Summary]) -> list[str]:
    few = {
        f"{one.about.title} has {counted(one.patients, 'patient')}": None
        for one in columns
        if 0 < one.patients < inference.FEWEST
    }
    return [f"{'; '.join(few)}: too few to test, which takes {inference.FEWEST}."] * bool(few)


def _dataset(plan: Plan, columns: list[Summary]) -> str:
    title = columns[0].about.title
    if not columns[0].entries:
        return f"{title}: absent."
    cells = columns[0].entries[0].cells
    slices = [plan.slices[index] for index in cells.slice_index.unique()]
    text = f"{title}: {counted(len(slices), 'slice')} of "
    text += counted(columns[0].patients, f"{cells.split.iloc[0]} patient".strip())
    kinds = sorted(
        {f"{one.thickness_mm:g} mm {one.kernel}".strip() for one in slices if one.thickness_mm}
    )
    if kinds:
        text += (
            f" ({', '.join(kinds) if len(kinds) <= _KINDS else 'of mixed thickness and kernel'})"
        )
    for (photons, basis), own in groupby(
        columns, lambda c: (c.condition.simulation["photons"], c.column.basis)
    ):
        doses = " and ".join({dose_text(one.condition.dose): None for one in own})
        text += ", as measured" if doses == "measured" else f", at {doses} dose"
        if not columns[0].condition.simulated:
            text += ", with no photons simulated"
        else:
            text += f" of {photons:,.0f} photons a ray" + f" ({basis})" * bool(basis)
    entries = (entry for one in columns for entry in one.entries)
    fits = (plan.cells[entry.cells.index[0]].fit for entry in entries)
    trained = (plan.fits[k] for k in fits if k is not None and plan.fits[k].scope == "training-set")
    if fit := next(trained, None):
        clean = any(e.variant.trained_on == "clean-pairs" for one in columns for e in one.entries)
        patients = {plan.slices[plan.scans[scan].slice].patient for scan in fit.scans}
        text += (
            f"; trained on {'noisy ' * (not clean)}scans of {counted(len(fit.scans), 'slice')} of "
            f"{counted(len(patients), 'train patient')}"
        )
    return text + "."


def _amiss(entry: Entry) -> list[str]:
    own, found = entry.cells, []
    for status, cells in own[own.status != "ok"].groupby("status"):
        reason = f" ({cells.reason.iloc[0]})" if cells.reason.iloc[0] else ""
        found.append(f"{len(cells)} of {counted(len(own), 'cell')} {status}{reason}")
    if not entry.variant.control and (unchanged := int((own.change < UNCHANGED).sum())):
        found.append(f"output nearly equals input in {unchanged} of {counted(len(own), 'cell')}")
    return found


def _winning_control(column: Summary) -> list[str]:
    psnr = {one: one.mean.psnr for one in (*column.entries, *column.aside) if one.mean}
    controls = [one for one in psnr if one.variant.control]
    if not controls:
        return []
    best = max(controls, key=psnr.__getitem__)
    beaten = {
        one.variant.title: None for one in psnr if one not in controls and psnr[one] < psnr[best]
    }
    note = f"On {column.title}, the control {best.variant.title} has a higher PSNR than"
    return [f"{note} {', '.join(beaten)}."] if beaten else []
