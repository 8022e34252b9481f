"""PSNR and SSIM beside contrast and resolution."""

import pandas as pd

from frequencyct.experiments.report.results import Results
from frequencyct.experiments.report.tables import rois, scores
from frequencyct.experiments.report.tables.model import Table, batched, cells, number
from frequencyct.experiments.report.tables.summary import ColumnSummary
from frequencyct.experiments.store.plan import TablePlan

_MEASURES = ["cnr", "edge_mm"]
_DOUBLING = "Last doubling (dB)"
_CAPTION = (
    " CNR and the edge, from 10% to 90% of a step, are means in ROIs that {source}; "
    "figures/regions.png shows them. Blur alone raises CNR, so neither is marked."
)


def table(results: Results, planned: TablePlan, columns: list[ColumnSummary]) -> Table:
    """The table of scores without RMSE, and with each row's CNR and edge width."""
    plain, texts = scores.table(results, planned, columns), {}
    metrics = [metric for metric in results.scorer.chosen if metric.name != "rmse"]
    more: list[dict[str, float]] = []
    for column in columns:
        more += [{}] * (len(planned.rows) if column.column.absent else 0)
        for entry, marks in scores.marked(column, metrics).items():
            means = rois.over_patients(entry)[0][_MEASURES]
            gain = column.doubling(entry)
            added = [*map(rois.digits, means), *[number(gain, "+.2f")] * bool(planned.halves)]
            texts[entry] = marks + cells(*added)
            more.append({**means, "last_doubling": gain})
    header = [*(metric.title for metric in metrics), "CNR", "Edge (mm)"]
    header += [_DOUBLING] * bool(planned.halves)
    blocks = [
        scores.by_method(results.plan, planned, some, texts, header) for some in batched(columns, 2)
    ]
    source = "were given, or else " * bool(results.plan.regions) + "come from the noiseless scan"
    frame = pd.concat([plain.frame, pd.DataFrame(more)], axis=1)
    caption = plain.caption + _CAPTION.format(source=source)
    return Table(plain.stem, plain.title, caption, plain.notes, blocks, frame)
