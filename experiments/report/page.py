"""report.html: one file that needs no network."""

import base64
import math
import zlib
from collections.abc import Mapping, Sequence
from importlib.resources import files
from typing import Any

import jinja2
import numpy as np
from skimage.transform import downscale_local_mean

from frequencyct.experiments.config.view import WINDOWS, View
from frequencyct.experiments.report.results import Results
from frequencyct.experiments.report.shown_scans import ShownScan
from frequencyct.experiments.report.tables import costs, inference, scores, statistics
from frequencyct.experiments.report.tables.model import Table
from frequencyct.experiments.report.tables.summary import ColumnSummary
from frequencyct.experiments.store.plan import PlannedMetric
from frequencyct.experiments.store.store import Array

IMAGE_BYTES = 8_000_000
"""Scans join the viewer until their images would take more than this."""

_SIDE = 1024  # Larger images are binned.
_DOTS = 60  # The most dots in a chart of paired differences. More patients become quantiles.


def html(
    results: Results,
    summaries: Mapping[str, list[ColumnSummary]],
    tables: Sequence[Table],
    shown_scans: Sequence[ShownScan],
    view: View,
    pictures: Mapping[str, bytes],
) -> str:
    """The whole page. ``pictures`` has the PNG data of each figure by its name."""
    metrics = statistics.featured(results)
    charts = [
        _chart(
            title + f": {metric.name.upper()}" * (len(metrics) > 1), column, metric, view.against
        )
        for _, title, column in scores.labelled_columns(results.plan, summaries)
        for metric in metrics
        if column.ranked(metric)
    ]
    scans, size = [], 0
    for shown in shown_scans:
        scans.append(_scan(shown))
        scan_bytes = sum(len(panel["pixels"]) for panel in scans[-1]["panels"])
        if (size := size + scan_bytes) + scan_bytes > IMAGE_BYTES:
            break
    assets = files(__package__)
    data = {
        "charts": charts,
        "scans": scans,
        "windows": list(WINDOWS.items()),
        "window": view.figure.limits,
    }
    template = jinja2.Template(
        (assets / "page.html").read_text("utf-8"),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    page: str = template.render(
        experiment=results.plan.experiment,
        counts=results.rows.status.value_counts().to_dict(),
        tables=tables,
        pictures={name: base64.b64encode(png).decode() for name, png in pictures.items()},
        has_scores=any(table.traits.scores for table in results.plan.tables),
        data=data,
        style=(assets / "page.css").read_text("utf-8"),
        scripts=[(assets / name).read_text("utf-8") for name in ("charts.js", "viewer.js")],
    )
    return page


def packed(image: Array) -> str:
    """An image as compact text for the viewer, rounded to whole HU.

    It holds the differences between successive pixels: all low bytes and then all high bytes,
    deflated, in base 64.
    """
    steps = np.diff(np.rint(image).clip(-16000, 16000).astype(np.int32).ravel(), prepend=0)
    folded = ((steps << 1) ^ (steps >> 31)).astype("<u2")  # Small steps of both signs stay small.
    planes = folded.view(np.uint8).reshape(-1, 2).T.tobytes()
    return base64.b64encode(zlib.compress(planes, 4)).decode()


def _scan(shown: ShownScan) -> dict[str, Any]:
    factor = math.ceil(max(shown.reference.shape) / _SIDE)
    rows, columns = (side // factor for side in shown.reference.shape)

    def panel(name: str, note: str, image: Array) -> dict[str, str]:
        binned = downscale_local_mean(image[: rows * factor, : columns * factor], factor)
        return {"name": name, "note": note, "pixels": packed(binned)}

    panels = [panel(name, note, image) for name, note, image in shown.images()]
    return {
        "title": shown.title
        + f" (binned {factor}x{factor})" * (factor > 1)
        + " (not HU: scaled to the window)" * bool(shown.brightest),
        "rows": rows,
        "columns": columns,
        "aspect": shown.pixel_mm[0] / shown.pixel_mm[1],
        "zoom": [value / factor for value in shown.zoom],
        "panels": panels,
    }


def _chart(
    title: str, column: ColumnSummary, metric: PlannedMetric, against: str | None
) -> dict[str, Any]:
    entries, name = list(column.ranked(metric).values()), metric.name
    points = [
        {"name": entry.variant.title, "control": entry.variant.control, "score": entry.mean[name]}
        | {"seconds": cost.seconds, "hardware": cost.hardware}
        for entry in entries
        for cost in costs.of(entry)
        if cost.seconds > 0
    ]
    reference = column.reference(against, metric)
    tests, differences = column.against(reference, metric), []
    for entry in entries if reference in entries else ():
        if reference and entry.row.variant != reference.row.variant:
            gaps = entry.by_patient[name] - reference.by_patient[name]
            dots = gaps if len(gaps) <= _DOTS else gaps.quantile(np.linspace(0, 1, _DOTS))
            line = {"name": entry.variant.title, "mean": gaps.mean(), "dots": dots.tolist()}
            if (test := tests.get(entry.row.variant)) and math.isfinite(test.low):
                line |= {"low": test.low, "high": test.high, "tied": test.p_holm >= inference.LEVEL}
            differences.append(line)
    better = 1 if metric.higher_is_better else -1
    return {
        "title": title,
        "metric": name.upper(),
        "unit": metric.unit,
        "points": points,
        "against": reference and reference.variant.title,
        "patients": column.patients,
        "tested": column.patients >= inference.FEWEST,
        "differences": sorted(differences, key=lambda line: -better * line["mean"]),
    }
