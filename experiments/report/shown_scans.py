"""Which scans the viewer and the figures show."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import chain

import numpy as np
import pandas as pd
from scipy import ndimage

from frequencyct import options
from frequencyct.errors import require
from frequencyct.experiments.config.overrides import spell
from frequencyct.experiments.config.view import Figure
from frequencyct.experiments.report.results import Results
from frequencyct.experiments.report.tables.summary import ColumnSummary, Entry, named
from frequencyct.experiments.store.acquisitions import Acquisition
from frequencyct.experiments.store.plan import Plan
from frequencyct.experiments.store.store import Array

_MOST = 24  # Scans.
_PANELS = 40  # Of one scan.


@dataclass(frozen=True)
class ShownScan:
    """A scan that is shown. ``panels`` has the title and cell of each method that finished it."""

    results: Results
    title: str
    panels: list[tuple[str, pd.Series]]
    figure: Figure

    @property
    def row(self) -> pd.Series:
        """The first panel's row of the results."""
        return self.panels[0][1]

    @property
    def pixel_mm(self) -> tuple[float, float]:
        """The distance between rows, and between columns."""
        return self.results.plan.slices[int(self.row.slice_index)].pixel_mm

    @property
    def acquisition(self) -> Acquisition:
        """How the scan came about."""
        return self.results.acquisition(self.row)

    @property
    def has_reference(self) -> bool:
        """Whether there is a ground truth. If not, `reference` is the noisy image."""
        return self.acquisition.has_reference

    @cached_property
    def reference(self) -> Array:
        """The first panel's image: the ground truth, or else the noisy image."""
        return self._shown(self.results.reference(self.row))

    def images(self) -> Iterator[tuple[str, str, Array]]:
        """Each panel's name, scores and image, from the reference on."""
        yield "Reference" if self.has_reference else "Input", "", self.reference
        for name, row in self.panels:
            note = f"{row.psnr:.2f} dB, SSIM {row.ssim:.2f}%"
            if not self.has_reference:
                note = f"SNR {row.get('snr', np.nan):.1f}, CNR {row.get('cnr', np.nan):.1f}"
            yield name, note, self._shown(self.results.image(row))

    @cached_property
    def brightest(self) -> float | None:
        """For a scan that has no HU scale, the attenuation that is shown as the window's top."""
        if self.acquisition.has_hu_scale:
            return None
        scan = self.results.scan(self.row)
        return 1.1 * float(np.quantile(scan.image.numpy(), 0.998)) or 1.0

    def _shown(self, image: Array) -> Array:
        low, high = self.figure.limits
        return low + image * ((high - low) / self.brightest) if self.brightest else image

    @cached_property
    def zoom(self) -> tuple[int, int, int]:
        """The zoom's top, left and side in pixels. By default it shows detail near the centre."""
        shape = np.array(self.reference.shape)
        side = min(
            self.figure.zoom[2] if self.figure.zoom else max(shape.min() // 5, 8), shape.min()
        )
        if self.figure.zoom:
            centre = np.array(self.figure.zoom[:2])
        else:
            low, high = self.figure.limits
            smooth = ndimage.gaussian_filter(self.reference, 1)
            edges = ndimage.gaussian_gradient_magnitude(smooth.clip(low, high), 1)
            inside = (smooth > low) & (smooth < high)
            detail = ndimage.uniform_filter(np.sqrt(edges) * inside, side, mode="constant")
            detail *= np.outer(*map(np.hanning, detail.shape))
            centre = np.array(np.unravel_index(detail.argmax(), detail.shape))
        top, left = np.clip(centre - side // 2, 0, shape - side).tolist()
        return top, left, int(side)


def candidates(plan: Plan, figure: Figure) -> set[int]:
    """The scored scans that fit the ``figure.*`` options. Raises if there is none."""
    scans = {cell.scan for cell in plan.cells}
    for name in ("dataset", "patient", "dose", "slice"):
        if (wanted := getattr(figure, name)) is not None:
            values = {k: spell(_property(plan, k, name)) for k in scans}
            options.require_known(f"figure.{name}", spell(wanted), set(values.values()))
            scans = {k for k in scans if values[k] == spell(wanted)}
    if figure.zoom:
        shape = min(tuple(plan.slices[plan.scans[k].slice].shape) for k in scans)
        inside = all(0 <= at < side for at, side in zip(figure.zoom, shape, strict=False))
        require(inside, f"figure.zoom's centre lies outside the slice of {shape} pixels")
    return scans


def choose(
    results: Results, summaries: Mapping[str, list[ColumnSummary]], figure: Figure
) -> list[ShownScan]:
    """The scans to show: the user's choice, then each column's median and hardest scans.

    Scans are ranked by the PSNR of the column's first row.
    """
    plan, wanted = results.plan, candidates(results.plan, figure)
    alike: dict[tuple[str, int], list[ColumnSummary]] = {}
    for column in chain(*summaries.values()):
        if column.entries:
            alike.setdefault(column.column[:2], []).append(column)
    asked, typical, hardest = [], [], []
    for columns in alike.values():
        first, entries = columns[0], columns[0].entries
        if figure.methods:  # The first table that has a name settles what it means.
            entries = []
            for name in figure.methods:
                entries += next(filter(None, (named(c.entries, name) for c in columns)), [])
        done = [entry.finished_cells for entry in entries]
        if not any(map(len, done)):
            continue
        cells = pd.concat(done)
        cells = cells.assign(scan=[plan.cells[k].scan for k in cells.index])
        ranked = cells.groupby("scan").psnr.agg(["size", "first"])
        if order := _ordered(ranked[ranked.index.isin(list(wanted))]):
            asked.append((first, entries, order[len(order) // 2]))
        order = _ordered(ranked)
        typical.append((first, entries, order[len(order) // 2]))
        hardest.append((first, entries, order[0]))
    unique = {choice[2]: choice for choice in (*asked[:1], *typical, *hardest)}
    return [_shown_scan(results, *choice, figure) for choice in list(unique.values())[:_MOST]]


def _ordered(ranked: pd.DataFrame) -> list[int]:
    """The scans that the most methods finished, with the lowest PSNR first."""
    return list(ranked[ranked["size"] == ranked["size"].max()].sort_values("first").index)


def _shown_scan(
    results: Results, column: ColumnSummary, entries: list[Entry], scan: int, figure: Figure
) -> ShownScan:
    planned, panels = results.plan.scans[scan], []
    for entry in entries:
        cells = entry.finished_cells
        cells = cells[(cells.slice_index == planned.slice) & (cells.seed == planned.seed)]
        panels += [(entry.variant.title, row) for _, row in cells.iterrows()]
    where, seed = results.plan.slices[planned.slice], f", seed {planned.seed}" * bool(planned.seed)
    title = f"{column.title}: {where.patient}, slice {where.number}{seed}"
    return ShownScan(results, title, panels[:_PANELS], figure)


def _property(plan: Plan, scan: int, name: str) -> object:
    planned = plan.scans[scan]
    if name == "dose":
        return plan.conditions[planned.condition].dose
    return getattr(plan.slices[planned.slice], "number" if name == "slice" else name)
