"""``frequencyct bench scale``: the harness itself on large sweeps, through the command line."""

import json
import tempfile
from pathlib import Path

import numpy as np

from frequencyct.experiments import console, load
from frequencyct.experiments.commands.bench import output
from frequencyct.experiments.commands.bench.inputs import Case
from frequencyct.experiments.commands.bench.timing import of_command
from frequencyct.experiments.commands.session import Session
from frequencyct.experiments.config.paths import Paths

_PATIENTS, _VARIANTS, _SIDE = 10, 20, 16
_TINY = ("simulation.views=16", "simulation.bins=24", "simulation.projector=native")


def run(cells: int, case: Case) -> None:
    """Print the times of commands on ``cells`` cells and a tenth of that, and a worker's memory."""
    rows = []
    with tempfile.TemporaryDirectory() as name:
        for count in (cells // 10, cells):
            console.err.print(f"Timing {count:,} cells ...")
            rows += _large_sweep(Path(name, str(count)), count)
        output.table("Large sweeps", ("Cells", "Command", "Seconds", "MB"), rows)
        scanner = *case.overrides, _TINY[2]
        for slices in (13, 133):
            root = Path(name, f"{slices} slices")
            for split in ("test", "train"):
                case.write_nifti(root / f"data/{split}/{split}.nii", slices, len(split))
            methods = (
                "method=lowpass,noise2inverse",
                "budget=smoke",
                "methods.noise2inverse.reuse=1",
                "methods.noise2inverse.steps=40",
            )

            of_command("sweep", f"--data={root / 'data'}", f"--out={root}", *scanner, *methods)
            results = load(root)
            fit = results.store.fits.record(results.plan.fits[0].key)["memory_mb"]
            console.out.print(
                f"A worker's peak on {slices} slices of {case}: "
                f"{results.rows.memory_mb.max():,.0f} MB for cells, {fit:,.0f} MB for a fit."
            )


def _large_sweep(root: Path, cells: int) -> list[tuple[str, ...]]:
    """Its store is filled with copies of one real cell, with scores that vary."""
    slices = max(cells // (_PATIENTS * _VARIANTS * 2), 1)
    for patient in range(_PATIENTS):
        Case(_SIDE, 0, 0).write_nifti(root / f"data/{patient}.nii", slices, patient)
    radii = ",".join(f"{0.3 + k / 50:.2f}" for k in range(_VARIANTS))
    overrides = *_TINY, "method=lowpass", f"methods.lowpass.radius={radii}"
    sweep = "sweep", f"--data={root / 'data'}", f"--out={root}", *overrides
    found = {"sweep --dry-run": of_command(*sweep, "--dry-run")}
    of_command(*sweep, "methods.lowpass.radius=0.3", "dataset.slices_per_patient=1")
    planner = Session(overrides, Paths([root / "data"])).planner(root)
    plan, store, rng = planner.plan(), planner.store, np.random.default_rng(0)
    planner.slices.store(store)
    store.studies.add(plan)
    model = next(store.root.glob("cells/*/*.json"))
    record, image = json.loads(model.read_bytes()), model.with_suffix(".npz").read_bytes()
    psnr = plan.metrics[0].key
    for cell in plan.cells:
        record["scores"]["paper"][psnr] = rng.normal(35)
        (path := store.cells.checkpoint(cell.key)).parent.mkdir(exist_ok=True)
        path.with_suffix(".npz").write_bytes(image)
        path.with_suffix(".json").write_text(json.dumps(record))
    found |= {name: of_command(name, str(root)) for name in ("status", "report")}
    found["sweep, with nothing to run"] = of_command(*sweep)
    size = (root / "report.html").stat().st_size
    console.err.print(f"report.html has {size / 1e6:.2f} MB.")
    return [
        (f"{len(plan.cells):,}", name, *output.figures(timing)) for name, timing in found.items()
    ]
