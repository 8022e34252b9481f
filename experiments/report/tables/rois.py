"""The table of scores that are measured in ROIs, and so need no ground truth."""

import numpy as np
import pandas as pd

from frequencyct.experiments.report import roi_scores
from frequencyct.experiments.report.results import Results
from frequencyct.experiments.report.tables import captions, scores
from frequencyct.experiments.report.tables.model import NONE, Table, cells
from frequencyct.experiments.report.tables.summary import ColumnSummary, Entry, over_slices
from frequencyct.experiments.store.plan import TablePlan
from frequencyct.metrics.regions import Quality

_CAPTION = (
    "Mean ± standard deviation over slices, with equal weight for each patient. All methods are "
    "measured in the same ROIs, which {source}; figures/regions.png shows them. SNR counts the "
    "signal from air. Noise is the standard deviation in the flat ROIs, in HU or else in "
    "attenuation, and the NPS is their radial noise power spectrum. Edge is the distance from 10% "
    "to 90% of a step. Blur alone raises SNR and CNR, so nothing is marked as best: read them "
    "beside the edge."
)


def table(results: Results, planned: TablePlan, columns: list[ColumnSummary]) -> Table:
    """Each row's SNR, CNR, noise, NPS mean frequency and edge width."""
    texts, records, names = {}, [], list(Quality._fields)
    for column in columns:
        for entry in column.entries:
            (mean, std), done = over_patients(entry), entry.status == "ok"
            shown = (digits(mean[n]) + f" ± {digits(std[n])}" * bool(std[n] > 0) for n in names)
            texts[entry] = cells(*shown) if done else cells(entry.status) * len(names)
            figures = {
                **mean,
                **std.add_suffix("_std"),
                "slices": entry.cells.slice_index.nunique() * done,
            }
            figures["length_unit"] = _length_unit(results, column)
            records.append(column.names(entry) | figures)
    guided = roi_scores.guided(results.plan)
    source = "were found on each noisy image" + ", or on any noiseless one" * guided
    source = f"were given, or else {source}" if results.plan.regions else source
    caption = f"{_CAPTION.format(source=source)} {captions.setting(results, columns, scored=False)}"
    blocks = [
        scores.by_method(results.plan, planned, [c], texts, _header(results, c)) for c in columns
    ]
    notes = captions.notes(columns)
    if any(entry.finished_cells[names].isna().any(axis=None) for entry in texts):
        notes.append("Some slices lack a clear ROI of some kind, and are left out of its mean.")
    return Table(planned.stem, scores.title(planned), caption, notes, blocks, pd.DataFrame(records))


def over_patients(entry: Entry) -> tuple[pd.Series, pd.Series]:
    """The mean and standard deviation of each score. They are NaN unless every cell is there."""
    cells = entry.cells if entry.status == "ok" else entry.cells.iloc[:0]
    return over_slices(cells, list(Quality._fields))


def _header(results: Results, column: ColumnSummary) -> list[str]:
    unit = _length_unit(results, column)
    return ["SNR", "CNR", "Noise", f"NPS mean frequency (1/{unit})", f"Edge ({unit})"]


def _length_unit(results: Results, column: ColumnSummary) -> str:
    """A geometry without ``bin_mm`` has its lengths in bins."""
    rows = column.entries[0].cells.index if column.entries else ()
    return " or ".join(sorted({results.acquisition(row).length_unit for row in rows})) or "mm"


def digits(value: float) -> str:
    """The value with three significant digits, since noise may be in HU or in attenuation."""
    text = np.format_float_positional(value, 3, unique=False, fractional=False)
    return NONE if np.isnan(value) else text.rstrip(".")
