"""The figures of image quality: the ROIs, the NPS and the task transfer function."""

import math
import textwrap
from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure as Canvas
from matplotlib.patches import Patch, Rectangle

from frequencyct.experiments.report.shown_scans import ShownScan
from frequencyct.experiments.report.tables.detectability import MeasuresByEntry
from frequencyct.experiments.report.tables.summary import ColumnSummary
from frequencyct.experiments.store.store import Array
from frequencyct.metrics import regions, spectra
from frequencyct.metrics.spectra import PixelSize

_COLOURS = {"signal": "#ff5a36", "background": "#35b5ff", "flat": "#ffd400", "edges": "#3ddc84"}
_SHOWN, _ABREAST = 6, 5


def of_rois(scans: Sequence[ShownScan]) -> dict[str, Canvas]:
    """The ROIs of the first scans, and each method's NPS in the first scan with flat ROIs."""
    measures = [shown.results.measure(shown.row) for shown in scans[:_SHOWN]]
    across = min(len(measures), 3)
    down = math.ceil(len(measures) / across)
    canvas = Canvas((max(4.5 * across, 6), 5 * down + 0.5), layout="constrained")
    grid = canvas.subplots(down, across, squeeze=False).ravel()
    for axes, shown, measure in zip(grid, scans, measures, strict=False):
        noisy = shown.results.scan(shown.row).image.numpy()
        low, high = np.quantile(noisy, (0.02, 0.998))
        axes.imshow(
            noisy, "gray", vmin=low, vmax=high, aspect=shown.pixel_mm[0] / shown.pixel_mm[1]
        )
        axes.set(title=textwrap.fill(shown.title, 60), xlabel="Column", ylabel="Row")
        for name, square in reversed(measure.regions.named()):
            rows, columns = regions.box(square)
            corner = columns.start - 0.5, rows.start - 0.5
            axes.add_patch(
                Rectangle(corner, square[2], square[2], fill=False, color=_COLOURS[name])
            )
    for axes in grid[len(measures) :]:
        axes.set_axis_off()
    keys = [Patch(fill=False, color=colour, label=name) for name, colour in _COLOURS.items()]
    canvas.legend(handles=keys, loc="outside lower center", ncols=4, frameon=False)
    drawn = {"regions": canvas}
    for shown, measure in zip(scans, measures, strict=False):
        if measure.regions.flat and "noise" not in drawn:
            images = {name: shown.results.image(row) for name, row in shown.panels}
            powers = {
                name: regions.noise_power(image, *measure[:2]) for name, image in images.items()
            }
            drawn["noise"] = nps_figure(shown.title, powers, shown.pixel_mm)
    return drawn


def of_task(columns: Sequence[ColumnSummary], tasks: MeasuresByEntry) -> dict[str, Canvas]:
    """The NPS and the task transfer function, each for the first column that has it."""
    drawn: dict[str, Canvas] = {}
    for column in columns:
        measured = {entry.variant.title: tasks[entry] for entry in column.entries if entry in tasks}
        powers = {name: task.power for name, task in measured.items() if task.power}
        if powers and "task-noise" not in drawn:
            pixel_mm = next(iter(powers.values()))[1]
            drawn["task-noise"] = nps_figure(
                column.title, {name: nps for name, (nps, _) in powers.items()}, pixel_mm
            )
        contrasts = sorted({hu for task in measured.values() for hu in task.rods})
        if contrasts and "task-transfer" not in drawn:
            canvas = drawn["task-transfer"] = Canvas((10, 3.4), layout="constrained")
            grid = canvas.subplots(1, len(contrasts), sharey=True, squeeze=False)[0]
            for axes, hu in zip(grid, contrasts, strict=True):
                _curves(axes, {name: task.rods[hu].transfer for name, task in measured.items()})
                axes.set(title=f"{hu:+g} HU", ylim=(0, 1.3))
            grid[0].set_ylabel("Task transfer function")
            _finish(canvas, grid[0], column.title)
    return drawn


def nps_figure(title: str, powers: Mapping[str, Array], pixel_mm: PixelSize) -> Canvas:
    """Each method's radial NPS on a common scale, above its 2-D NPS on a scale of its own."""
    down = math.ceil(len(powers) / _ABREAST)
    canvas = Canvas((10, 4 + 2.1 * down), layout="constrained")
    top, bottom = canvas.subfigures(2, 1, squeeze=False, height_ratios=(4, 2.1 * down)).flat
    axes = top.subplots()
    curves = {name: spectra.radial(power, pixel_mm) for name, power in powers.items()}
    _curves(axes, {name: spectra.Curve(x[1:], y[1:]) for name, (x, y) in curves.items()})
    axes.set(ylabel="Noise power (unit² mm²)", yscale="log")
    axes.yaxis.set_major_formatter("{x:g}")
    axes.yaxis.set_minor_formatter("")
    grid = bottom.subplots(down, _ABREAST, squeeze=False).ravel()
    for panel in grid:
        panel.set_axis_off()
    for panel, (name, power) in zip(grid, powers.items(), strict=False):
        panel.imshow(power, "magma", vmin=0)
        panel.set_title(textwrap.fill(name, 18))
    bottom.supxlabel(
        "2-D spectra, out to the Nyquist frequency, each scaled to its own peak", fontsize=8
    )
    _finish(canvas, axes, title)
    return canvas


def _curves(axes: Axes, curves: Mapping[str, spectra.Curve]) -> None:
    for k, (name, curve) in enumerate(curves.items()):
        style = f"C{k % 10}" + ("-", "--", ":")[k // 10 % 3]
        axes.plot(*curve, style, label=f" {name}")  # A legend leaves out names that start with _.
    axes.set_xlabel("Frequency (cycles a mm)")


def _finish(canvas: Canvas, axes: Axes, title: str) -> None:
    canvas.legend(*axes.get_legend_handles_labels(), loc="outside right upper", frameon=False)
    canvas.suptitle(textwrap.fill(title, 110), fontsize=9)
