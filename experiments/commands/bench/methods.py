"""``frequencyct bench methods`` and ``training``: each method in a sweep, and one of its steps."""

import math
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import torch

from frequencyct import Denoiser, Geometry, Work, create
from frequencyct.denoiser import Budget
from frequencyct.experiments import console, load
from frequencyct.experiments.commands.bench import output, timing
from frequencyct.experiments.commands.bench.inputs import Case
from frequencyct.experiments.planning import step_time

_LONGEST = 45  # Seconds. A method that would take longer is only estimated.
_SIDE, _PRODUCTS = 1024, 30  # Of the matrices, and in a timed run.
_NOTE = (
    "One sweep of one slice at fast, in which methods that train are fitted on that slice. Times "
    "include a method's own imports. Those with ~ are estimated from a few steps: for methods "
    f"that need clean scans or over {_LONGEST} s, and for published, which is a larger job."
)


def run(case: Case, folder: Path, device: torch.device, names: Sequence[str]) -> None:
    """Print each method's time, memory and gain over FBP in a sweep of one slice."""
    console.err.print(f"Timing the methods at {case} ...")
    geometry = case.geometry
    fast, published = (
        {name: _estimate(create(name, budget), geometry, device) for name in names}
        for budget in ("fast", "published")
    )
    clean = [name for name in names if create(name, "fast").trained_on == "clean-pairs"]
    quick = ["fbp", *(name for name in names if fast[name] <= _LONGEST and name not in clean)]
    case.write_dicom(folder / "slice", 1)
    whole = timing.of_command(
        "sweep",
        f"--data={folder / 'slice'}",
        f"--out={folder / 'methods'}",
        f"method={','.join(quick)}",
        f"device={device}",
        *case.overrides,
    )
    cells = load(folder / "methods").rows.set_index("method")

    def row(name: str) -> list[str]:
        ours = [f"~{output.seconds(fast[name])}", "", ""]
        if name in quick:
            cell = cells.loc[name]
            gain = f"{cell.psnr - cells.psnr.fbp:+.2f}"
            ours = [*output.figures(timing.Timing(cell.seconds, cell.own_memory_mb)), gain]
            ours = ours if cell.status == "ok" else [cell.status, "", ""]
        larger = "published" in create(name, "fast").budgets
        return [name, *ours, f"~{output.seconds(published[name])}" * larger]

    rest = whole.seconds - cells.seconds.sum()
    output.table(
        f"Methods at {case}",
        ("Method", "Seconds", "MB", "Gain over FBP (dB)", "Seconds at published"),
        map(row, names),
        f"{_NOTE} The command took {whole.seconds:.1f} s, of which start-up, simulation, scores, "
        f"the store and the report took {rest:.1f} s, or {rest / whole.seconds:.1%}.",
    )


def training(case: Case, device: torch.device, names: Sequence[str]) -> None:
    """Print the time of each method's training step, and how well it uses the device."""
    console.err.print("Timing training steps ...")
    geometry = case.geometry
    best = _matrix_rate(device)

    def step(name: str, budget: Budget) -> list[str]:
        work = _work(create(name, budget), geometry)
        seconds = min(
            step_time.step_seconds(work, device) for _ in range(3)
        )  # Best, as the rate is.
        return [
            f"{1e3 * seconds:,.1f}",
            f"{step_time.step_operations(work, device) / seconds / best:.0%}",
        ]

    trained = [name for name in names if _work(create(name, "fast"), geometry).network]
    output.table(
        f"Training steps at {case}",
        ("Method", "At fast (ms)", "Of the rate", "At published (ms)", "Of the rate"),
        ([name, *step(name, "fast"), *step(name, "published")] for name in trained),
        f"The rate is that of torch's fastest product of two {_SIDE}x{_SIDE} matrices: "
        f"{best / 1e9:,.0f} billion operations a second. A step is the network's passes and Adam's "
        "update, without the method's own sampling and loss. A large one is timed on a part.",
    )


def _matrix_rate(device: torch.device) -> float:
    """The best of several long runs. A lone product ends before a second thread is up to speed."""
    matrix = torch.rand(_SIDE, _SIDE, device=device)
    forms = [matrix]
    if device.type == "cpu" and torch.backends.mkldnn.is_available():  # type: ignore[no-untyped-call]
        forms.append(matrix.to_mkldnn())  # oneDNN uses AMD's AVX-512, which MKL leaves idle.

    def products(form: torch.Tensor) -> None:
        for _ in range(_PRODUCTS):
            torch.nn.functional.linear(form, form)

    least = min(timing.of_call(partial(products, form), device, 1).seconds for form in forms * 3)
    return _PRODUCTS * 2 * _SIDE**3 / least


def _work(method: Denoiser, geometry: Geometry) -> Work:
    return method.work(geometry, method.trained_on != "clean-pairs") or Work(math.nan)


def _estimate(method: Denoiser, geometry: Geometry, device: torch.device) -> float:
    work = _work(method, geometry)
    return work.seconds + (work.steps * step_time.step_seconds(work, device) if work.network else 0)
