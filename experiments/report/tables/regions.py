"""The table of scores that need no reference."""

import numpy as np
import pandas as pd

from frequencyct.experiments.report.results import Results
from frequencyct.experiments.report.tables import captions, scores
from frequencyct.experiments.report.tables.model import NONE, Table, cells
from frequencyct.experiments.report.tables.summary import Entry, Summary
from frequencyct.experiments.store.plan import TablePlan
from frequencyct.metrics.regions import Quality

_HEADER = ("SNR", "CNR", "Noise", "Its frequency (1/mm)", "Edge (mm)")
_CAPTION = (
    "Mean ± standard deviation over slices. All methods are measured in the same squares, which "
    "{source}; figures/regions.png shows them. SNR counts the signal from air. Noise is the "
    "deviation in the flat squares, in HU or else in attenuation, and its frequency is the mean of "
    "its radial power spectrum. Edge is the distance from 10% to 90% of a step. Blur alone raises "
    "SNR and CNR, so nothing is marked as best: read them beside the edge."
)


def table(results: Results, planned: TablePlan, columns: list[Summary]) -> Table:
    texts, records, names = {}, [], list(Quality._fields)
    for column in columns:
        for entry in column.entries:
            own = by_slice(entry)
            mean, std = own.mean(), own.std()
            shown = (digits(mean[n]) + f" ± {digits(std[n])}" * bool(std[n] > 0) for n in names)
            texts[entry] = cells(*shown) if len(own) else cells(entry.status) * len(names)
            figures = {**mean, **std.add_suffix("_std"), "slices": len(own)}
            records.append(column.names(entry) | figures)
    guided = any(one.layout == "combined" for one in results.plan.tables)
    source = "were found on each noisy image" + ", or on any noiseless one" * guided
    source = f"were given, or else {source}" if results.plan.regions else source
    caption = f"{_CAPTION.format(source=source)} {captions.setting(results, columns, scored=False)}"
    blocks = [scores.by_method(results.plan, planned, [one], texts, _HEADER) for one in columns]
    notes = captions.notes(columns)
    if any(entry.cells[entry.cells.status == "ok"][names].isna().any(axis=None) for entry in texts):
        notes.append("Some slices lack a clear square of some kind, and are left out of its mean.")
    return Table(planned.stem, scores.title(planned), caption, notes, blocks, pd.DataFrame(records))


def by_slice(entry: Entry) -> pd.DataFrame:
    """It is empty unless every cell is there."""
    means = entry.cells.groupby("slice_index")[list(Quality._fields)].mean()
    return means if entry.status == "ok" else means.iloc[:0]


def digits(value: float) -> str:
    """Three that count, since noise may be in HU or in attenuation."""
    text = np.format_float_positional(value, 3, unique=False, fractional=False)
    return NONE if np.isnan(value) else text.rstrip(".")
