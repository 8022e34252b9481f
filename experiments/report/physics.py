"""The figures of image quality: the regions, noise power spectra and transfer functions."""

import math
import textwrap
from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure as Canvas
from matplotlib.patches import Patch, Rectangle

from frequencyct.experiments.report.shots import Shot
from frequencyct.experiments.report.tables.summary import Summary
from frequencyct.experiments.report.tables.task import Tasks
from frequencyct.experiments.store.store import Array
from frequencyct.metrics import regions, spectra
from frequencyct.metrics.spectra import PixelSize

_COLOURS = {"signal": "#ff5a36", "background": "#35b5ff", "flat": "#ffd400", "edges": "#3ddc84"}
_SHOWN, _ABREAST = 6, 5


def of_regions(shots: Sequence[Shot]) -> dict[str, Canvas]:
    """The squares on the first scans, and each method's noise in the first that has flat ones."""
    measures = [shot.results.measure(shot.row) for shot in shots[:_SHOWN]]
    across = min(len(measures), 3)
    down = math.ceil(len(measures) / across)
    canvas = Canvas((max(4.5 * across, 6), 5 * down + 0.5), layout="constrained")
    grid = canvas.subplots(down, across, squeeze=False).ravel()
    for axes, shot, measure in zip(grid, shots, measures, strict=False):
        noisy = shot.results.scan(shot.row).image.numpy()
        low, high = np.quantile(noisy, (0.02, 0.998))
        axes.imshow(noisy, "gray", vmin=low, vmax=high, aspect=shot.pixel_mm[0] / shot.pixel_mm[1])
        axes.set(title=textwrap.fill(shot.title, 60), xlabel="Column", ylabel="Row")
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
    for shot, measure in zip(shots, measures, strict=False):
        if measure.regions.flat and "noise" not in drawn:
            images = {name: shot.results.image(row) for name, row in shot.panels}
            powers = {name: regions.noise_power(one, *measure[:2]) for name, one in images.items()}
            drawn["noise"] = noise(shot.title, powers, shot.pixel_mm)
    return drawn


def of_task(columns: Sequence[Summary], tasks: Tasks) -> dict[str, Canvas]:
    """For the first column that has each."""
    drawn: dict[str, Canvas] = {}
    for column in columns:
        own = {entry.variant.title: tasks[entry] for entry in column.entries if entry in tasks}
        powers = {name: one.power for name, one in own.items() if one.power}
        if powers and "task-noise" not in drawn:
            pixel_mm = next(iter(powers.values()))[1]
            drawn["task-noise"] = noise(
                column.title, {n: one[0] for n, one in powers.items()}, pixel_mm
            )
        contrasts = sorted({hu for one in own.values() for hu in one.rods})
        if contrasts and "task-transfer" not in drawn:
            canvas = drawn["task-transfer"] = Canvas((10, 3.4), layout="constrained")
            grid = canvas.subplots(1, len(contrasts), sharey=True, squeeze=False)[0]
            for axes, hu in zip(grid, contrasts, strict=True):
                _curves(axes, {name: one.rods[hu].transfer for name, one in own.items()})
                axes.set(title=f"{hu:+g} HU", ylim=(0, 1.3))
            grid[0].set_ylabel("Task transfer function")
            _finish(canvas, grid[0], column.title)
    return drawn


def noise(title: str, powers: Mapping[str, Array], pixel_mm: PixelSize) -> Canvas:
    """Radial spectra on one scale, over 2-D ones that each have their own."""
    down = math.ceil(len(powers) / _ABREAST)
    canvas = Canvas((10, 4 + 2.1 * down), layout="constrained")
    top, bottom = canvas.subfigures(2, 1, squeeze=False, height_ratios=(4, 2.1 * down)).flat
    axes = top.subplots()
    curves = {name: spectra.radial(power, pixel_mm) for name, power in powers.items()}
    _curves(axes, {name: spectra.Curve(one[0][1:], one[1][1:]) for name, one in curves.items()})
    axes.set(ylabel="Noise power (unit² mm²)", yscale="log")
    axes.yaxis.set_major_formatter("{x:g}")
    axes.yaxis.set_minor_formatter("")
    grid = bottom.subplots(down, _ABREAST, squeeze=False).ravel()
    for one in grid:
        one.set_axis_off()
    for one, (name, power) in zip(grid, powers.items(), strict=False):
        one.imshow(power, "magma", vmin=0)
        one.set_title(textwrap.fill(name, 18))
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
