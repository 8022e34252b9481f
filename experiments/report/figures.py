"""The paper's figures: the comparison grid, variance against projection value, and the banks."""

import io
import math
import textwrap
import warnings
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import matplotlib
import numpy as np
import torch
from matplotlib.figure import Figure as Canvas
from matplotlib.patches import Rectangle
from scipy import stats
from skimage.filters import window

from frequencyct import options
from frequencyct.experiments.config.view import Figure
from frequencyct.experiments.report.results import Results
from frequencyct.experiments.report.shown_scans import ShownScan
from frequencyct.experiments.store.store import Array
from frequencyct.methods.frequencyct import FrequencyCT

_STYLE: Any = {"text.parse_math": False, "font.size": 8, "pdf.fonttype": 42}
_ABREAST = 7
_SAMPLES = 24  # Of each bank.
_BANKS = ("o", "#0072b2", "Noise bank (PPNP)"), ("^", "#d55e00", "Mask bank (PPMP)")
_BINS = 40


def of_paper(scans: Sequence[ShownScan], chosen: Figure) -> dict[str, Canvas]:
    """The paper's figures by name. That of the variance needs a scan with noiseless rays."""
    drawn = {"comparison": comparison(scans[0], chosen), "banks": banks(scans[0])}
    rays = ((shown, shown.acquisition.noiseless_rays(shown.results.store)) for shown in scans)
    if simulated := next(((shown, clean) for shown, clean in rays if clean is not None), None):
        drawn["variance"] = variance(*simulated)
    return drawn


def files(draw: Callable[[], dict[str, Canvas]]) -> dict[str, bytes]:
    """Each figure that ``draw`` makes, as PNG and PDF."""
    saved = {}
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        for name, canvas in draw().items():
            for kind, undated in (("png", {}), ("pdf", {"CreationDate": None})):
                canvas.savefig(buffer := io.BytesIO(), format=kind, dpi=200, metadata=undated)
                saved[f"figures/{name}.{kind}"] = buffer.getvalue()
    return saved


def comparison(shown: ShownScan, chosen: Figure) -> Canvas:
    """Each method's image, above its zoomed detail and its spectrum."""
    panels = list(shown.images())
    bands = math.ceil(len(panels) / _ABREAST)
    across = math.ceil(len(panels) / bands)
    (top, left, side), (low, high) = shown.zoom, chosen.limits
    width = max(1.9 * across, 5.5)
    canvas = Canvas((width, 1.9 * 3.25 * bands + 0.5), layout="constrained")
    grid = canvas.subplots(3 * bands, across, squeeze=False)
    for axes in grid.flat:
        axes.set_axis_off()
    aspect = shown.pixel_mm[0] / shown.pixel_mm[1]
    grey = {"cmap": "gray", "vmin": low, "vmax": high, "aspect": aspect}
    floor, ceiling = np.quantile(spectrum(shown.reference), (0.01, 0.998)) + np.array([-0.5, 0])
    for k, (name, note, image) in enumerate(panels):
        whole, detail, frequencies = grid[3 * (k // across) : 3 * (k // across) + 3, k % across]
        whole.imshow(image, **grey)
        whole.add_patch(Rectangle((left - 0.5, top - 0.5), side, side, fill=False, color="#ffb000"))
        whole.set_title(f"{textwrap.fill(name, 28)}\n{note}")
        detail.imshow(image[top : top + side, left : left + side], interpolation="nearest", **grey)
        frequencies.imshow(spectrum(image), cmap="magma", vmin=floor, vmax=ceiling)
    caption = (
        f"{shown.title}. "
        + f"Window [{low:g}, {high:g}] HU. " * (not shown.brightest)
        + f"PSNR and SSIM under protocol {shown.results.protocol}. " * shown.has_reference
        + f"Budget {shown.row.budget}. Rows: image, zoom, and log amplitude spectrum on one scale."
    )
    canvas.supxlabel(textwrap.fill(caption, int(16 * width)), fontsize=8)
    return canvas


def spectrum(image: Array) -> Array:
    """The log amplitude spectrum. The image is tapered, so that its borders leave no cross."""
    tapered = (image + 1000) * window(("tukey", 0.25), image.shape)
    return np.asarray(np.log10(np.abs(np.fft.fftshift(np.fft.fft2(tapered))) + 1e-3))


def variance(shown: ShownScan, noiseless: Array) -> Canvas:
    """The noise of this scan's rays, against the paper's Equation 9."""
    results, clean = shown.results, noiseless.ravel()
    noise = results.scan(shown.row).sinogram.numpy().ravel() - clean
    counts, found, at = (
        stats.binned_statistic(clean, values, kind, _BINS).statistic
        for values, kind in ((noise, "count"), (noise, "std"), (clean, "mean"))
    )
    model = shown.acquisition.true_noise()
    p, enough = np.linspace(0, clean.max(), 200), counts >= 20
    canvas = Canvas((5, 3.6), layout="constrained")
    axes = canvas.subplots()
    axes.plot(p, np.exp(p) / model.photons, "--", color="#d55e00", label="exp(p) / I0 (Equation 9)")
    label = "With electronic noise and the floor at one count"
    axes.plot(p, model.variance(p), color="#0072b2", label=label)
    axes.plot(at[enough], found[enough] ** 2, "ko", markersize=3, label="This scan's rays")
    if clamp := _method(results).clamp:
        axes.axvspan(0, clamp, color="0.9", label=f"Below FrequencyCT's clamp, T = {clamp:g}")
    axes.set(xlabel="Projection value p (line integral)", ylabel="Noise variance", yscale="log")
    axes.yaxis.set_major_formatter("{x:.0e}")
    axes.yaxis.set_minor_formatter("")
    axes.set_title(textwrap.fill(f"{shown.title}. I0 = {model.photons:,.0f}.", 70))
    axes.legend(frameon=False)
    return canvas


def banks(shown: ShownScan) -> Canvas:
    """FrequencyCT's two banks of samples on their principal components.

    The left panels show the first two components, and the right panels those along which each bank
    spreads most.
    """
    method, sinogram = _method(shown.results), shown.results.scan(shown.row).sinogram
    rng, two = torch.Generator().manual_seed(0), replace(method, n=2)
    draws = [two.noise_bank] * (_SAMPLES // 2) + [two.mask_bank] * (_SAMPLES // 2)
    samples = torch.cat([bank(sinogram, rng) for bank in draws]).flatten(1)
    canvas = Canvas((7, 6), layout="constrained")
    clamp = method.clamp or 1.0
    for row, limit in zip(canvas.subplots(2, 2), (None, clamp), strict=True):
        points, shares = components(samples if limit is None else samples.clamp_(0, limit))
        by_bank = np.split(points, 2)
        widest = [int(part.var(0).argmax()) for part in reversed(by_bank)]
        for axes, (a, b) in zip(row, ((0, 1), widest), strict=True):
            for part, (marker, colour, label) in zip(by_bank, _BANKS, strict=True):
                axes.plot(part[:, a], part[:, b], marker, color=colour, markersize=4, label=label)
            x, y = (f"Component {k + 1} ({shares[k]:.1%} of the variance)" for k in (a, b))
            heading = "As drawn" if limit is None else f"Clamped to [0, {limit:g}]"
            axes.set(xlabel=x, ylabel=y, title=heading)
    handles, labels = canvas.axes[0].get_legend_handles_labels()
    canvas.legend(handles, labels, loc="outside lower center", ncols=2, frameon=False)
    title = (
        f"{shown.title}. {_SAMPLES} samples of each bank. Right: the component along which each "
        "bank spreads most."
    )
    canvas.suptitle(textwrap.fill(title, 100), fontsize=9)
    return canvas


def components(samples: torch.Tensor) -> tuple[Array, Array]:
    """Each row's principal components, and their shares of the variance, from the Gram matrix."""
    centred = samples - samples.mean(0)
    values, vectors = torch.linalg.eigh((centred @ centred.T).double())
    values = values.flip(0).clamp(min=1e-30)
    return (vectors.flip(1) * values.sqrt()).numpy(), (values / values.sum()).numpy()


def _method(results: Results) -> FrequencyCT:
    """FrequencyCT with the bank options of the sweep's first such row, or else the defaults."""
    fields = next((v.fields for v in results.plan.variants if v.method == FrequencyCT.name), {})
    names = ("radii", "radius_unit", "spread", "beta", "clamp")
    return options.build(FrequencyCT, {name: fields[name] for name in names if name in fields}, "")
