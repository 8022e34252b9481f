"""Copy the sweeps' tables and plots, and draw two more: python results/collect.py RUNS TARGET

Only the demo's slice is pictured. Stores and report.html hold other patients' images, and stay.
"""

import shutil
import sys
from pathlib import Path

import pandas as pd
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

from frequencyct.experiments import load

KEPT = "metrics.csv", "tables/*.md", "tables/*.csv"
PLOTS = {
    "open": ["variance", "banks"],
    "seeds": [],
    "task": ["task-noise", "task-transfer"],
    "neighbor2inverse": [],
    "variants": [],
}
PICTURED = "fbp", "bm3d", "frequencyct", "adaptct"


def copy(runs, target):
    for name, plots in PLOTS.items():
        (target / name).mkdir(parents=True, exist_ok=True)
        for pattern in (*KEPT, *(f"figures/{plot}.png" for plot in plots)):
            for file in (runs / name).glob(pattern):
                shutil.copy(file, target / name)


def picture(results):
    rows = results.rows[results.rows.method.isin(PICTURED)]
    panels = [("Full dose", results.reference(0))]
    panels += [(f"{r.method}: {r.psnr:.1f} dB", results.image(r)) for r in rows.itertuples()]
    figure = Figure((2.2 * len(panels), 3.1), layout="constrained")
    grid = figure.subplots(2, len(panels), height_ratios=(300, 390 * 80 / 140))
    for (whole, zoom), (title, image) in zip(grid.T, panels, strict=True):
        for axes, part in ((whole, image[100:400, 60:450]), (zoom, image[180:260, 200:340])):
            axes.imshow(part, "gray", vmin=-160, vmax=240)
            axes.set_axis_off()
        whole.add_patch(Rectangle((140, 80), 140, 80, fill=False, color="#ffb000"))
        whole.set_title(title, fontsize=11)
    return figure


def differences(metrics):
    """Each method's PSNR less FrequencyCT's on the same scan."""
    own = metrics[metrics.variant.isna() & (metrics.method != "fbp")]
    scores = own.pivot_table("psnr", ["dose", "patient"], "method")
    gaps = scores.sub(scores.pop("frequencyct"), axis=0)
    gaps = gaps[gaps.mean().sort_values().index]
    figure = Figure((9, 4.6), layout="constrained")
    grid = figure.subplots(1, 2, sharex=True, sharey=True)
    for axes, (dose, some) in zip(grid[::-1], gaps.groupby("dose"), strict=True):
        axes.axvline(0, color="0.6")
        axes.plot(some.T.to_numpy(), some.columns, ".", color="#0072b2", alpha=0.4)
        axes.plot(some.mean(), some.columns, "k|", markersize=12, markeredgewidth=2)
        axes.set(title=f"{dose:.0%} dose", xlabel="PSNR less FrequencyCT's (dB)")
    figure.supxlabel("A dot is a test patient, and a bar their mean. Budget fast.", fontsize=9)
    return figure


runs, target = map(Path, sys.argv[1:])
copy(runs, target)
picture(load(runs / "demo")).savefig(target / "demo.png", dpi=120)
differences(pd.read_csv(runs / "open/metrics.csv")).savefig(
    target / "open/differences.png", dpi=110
)
