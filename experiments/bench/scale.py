"""``frequencyct bench scale``: the harness itself on large sweeps, through the command line."""

import json
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import nibabel
import numpy as np
import psutil
from rich import box
from rich.table import Table

from frequencyct import Geometry
from frequencyct.experiments import console, load
from frequencyct.experiments.paths import Paths
from frequencyct.experiments.session import Session
from frequencyct.simulate import phantoms

_PATIENTS, _VARIANTS, _SIDE = 10, 20, 16
_TINY = ("simulation.views=16", "simulation.bins=24", "simulation.projector=native")


def run(cells: int, size: int, views: int, bins: int) -> None:
    table = Table("Cells", "Command", "Seconds", "Peak memory (GB)", box=box.SIMPLE)
    with tempfile.TemporaryDirectory() as name:
        for count in (cells // 10, cells):
            console.err.print(f"Timing {count:,} cells ...")
            for row in _large_sweep(Path(name, str(count)), count):
                table.add_row(*row)
        console.out.print(table, soft_wrap=False)
        scanner = f"simulation.views={views}", f"simulation.bins={bins}", _TINY[2]
        for slices in (13, 133):
            root = Path(name, f"{slices} slices")
            for split in ("test", "train"):
                _write_volume(root / f"data/{split}/{split}.nii", size, slices, len(split))
            methods = (
                "method=lowpass,noise2inverse",
                "budget=smoke",
                "methods.noise2inverse.reuse=1",
            )
            steps = "methods.noise2inverse.steps=40", "dose=0.1"
            _timed("sweep", f"--data={root / 'data'}", f"--out={root}", *scanner, *methods, *steps)
            results = load(root)
            fit = results.store.fits.record(results.plan.fits[0].key)["memory_mb"]
            console.out.print(
                f"A worker's peak on {slices} slices of {size}x{size}: "
                f"{results.rows.memory_mb.max():,.0f} MB for cells, {fit:,.0f} MB for a fit."
            )


def _large_sweep(root: Path, cells: int) -> list[tuple[str, ...]]:
    """Its store is filled with copies of one real cell, with scores that vary."""
    slices = max(cells // (_PATIENTS * _VARIANTS * 2), 1)
    for patient in range(_PATIENTS):
        _write_volume(root / f"data/{patient}.nii", _SIDE, slices, patient)
    radii = ",".join(f"{0.3 + k / 50:.2f}" for k in range(_VARIANTS))
    overrides = *_TINY, "method=lowpass", f"methods.lowpass.radius={radii}"
    sweep = "sweep", f"--data={root / 'data'}", f"--out={root}", *overrides
    found = {"sweep --dry-run": _timed(*sweep, "--dry-run")}
    _timed(*sweep, "methods.lowpass.radius=0.3", "dataset.slices_per_patient=1")
    planner = Session(overrides, Paths([root / "data"])).planner(root)
    plan, store, rng = planner.plan(), planner.store, np.random.default_rng(0)
    planner.slices.store(store)
    store.write_plan(plan)
    model = next(store.root.glob("cells/*/*.json"))
    record, image = json.loads(model.read_bytes()), model.with_suffix(".npz").read_bytes()
    for cell in plan.cells:
        record["scores"]["paper"]["psnr"] = rng.normal(35)
        (path := store.cells.checkpoint(cell.key)).parent.mkdir(exist_ok=True)
        path.with_suffix(".npz").write_bytes(image)
        path.with_suffix(".json").write_text(json.dumps(record))
    found |= {name: _timed(name, str(root)) for name in ("status", "report")}
    found["sweep, with nothing to run"] = _timed(*sweep)
    size = (root / "report.html").stat().st_size
    console.err.print(f"report.html has {size / 1e6:.2f} MB.")
    return [
        (f"{len(plan.cells):,}", name, f"{s:.1f}", f"{b / 1e9:.2f}")
        for name, (s, b) in found.items()
    ]


def _write_volume(path: Path, side: int, slices: int, seed: int) -> None:
    hu = phantoms.render(phantoms.body(150), Geometry.covering((side, side), 400 / side))
    volume = hu[..., None] + np.random.default_rng(seed).integers(20, size=(side, side, slices))
    path.parent.mkdir(parents=True, exist_ok=True)
    affine = np.diag([400 / side, 400 / side, 3, 1])
    nibabel.save(nibabel.Nifti1Image(volume.astype(np.int16), affine), path)  # type: ignore[no-untyped-call]


def _timed(*arguments: str) -> tuple[float, float]:
    """A command's seconds, and the peak bytes of its own process."""
    program = "from frequencyct.experiments.cli import app; app()"
    start, peak = time.perf_counter(), 0
    with tempfile.TemporaryFile("w+") as log:
        process = psutil.Popen(
            [sys.executable, "-P", "-c", program, *arguments], stdout=log, stderr=subprocess.STDOUT
        )
        while process.poll() is None:
            with suppress(psutil.Error):
                peak = max(peak, process.memory_info().rss)
            time.sleep(0.02)
        if process.returncode:
            log.seek(0)
            raise RuntimeError(f"frequencyct {arguments[0]} failed: {log.read()[-2000:]}")
    return time.perf_counter() - start, peak
