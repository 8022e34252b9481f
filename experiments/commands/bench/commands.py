"""``frequencyct bench commands``: whole commands on a long series, with their start-up."""

from collections.abc import Callable, Iterator
from pathlib import Path

import torch

from frequencyct.experiments import console
from frequencyct.experiments.commands.bench import libraries, output, timing
from frequencyct.experiments.commands.bench.inputs import Case
from frequencyct.experiments.commands.bench.output import Duel
from frequencyct.experiments.commands.bench.timing import Timing

_NOTE = (
    "The sweep is of lowpass. A script's time is that of importing its libraries, plus that of its "
    "work, which for ODL and for scores is timed on one slice and scaled up. Below a ratio of 1 "
    "the alternative is only a floor: it checks, stores and reports nothing."
)


def run(case: Case, folder: Path, slices: int, repeats: int) -> None:
    console.err.print(f"Timing the commands on {slices} slices ...")
    title = f"Commands on {slices} DICOM slices of {case}"
    output.duels(title, _duels(case, folder, slices, repeats), _NOTE)


def _duels(case: Case, folder: Path, slices: int, repeats: int) -> Iterator[Duel]:
    def script(imports: str, work: Callable[[], object] = int, scale: int = 1) -> Timing:
        start = timing.of_program(f"import {imports}", (), 1)
        rest = timing.of_call(work, torch.device("cpu"), repeats).times(scale)
        return Timing(start.seconds + rest.seconds, start.megabytes + rest.megabytes)

    def duel(
        work: str, alternative: tuple[str, Timing], *arguments: object, again: bool = True
    ) -> Duel:
        return Duel(work, timing.of_command(*arguments, repeats=repeats * again), *alternative)

    data, out, hu = folder / "series", folder / "sweep", case.hu
    case.write_dicom(data, slices)
    geometry = case.geometry
    sweep = "sweep", f"--data={data}", f"--out={out}", "method=lowpass", *case.overrides
    torch_alone = "Importing torch", script("torch")
    reading = "Importing torch, and reading with pydicom"
    read = reading, script("torch, pydicom", lambda: libraries.read_dicom(data))
    cells = script(
        "odl, pydicom, skimage.metrics", lambda: libraries.lowpass_cell(hu, geometry), slices
    )
    scores = script("pandas, skimage.metrics", lambda: libraries.score(hu + 1, hu), slices)
    copy = script("pydicom", lambda: libraries.copy_dicom(data, folder / "copy"))

    yield duel("--help", ("Importing typer", script("typer")), "--help")
    yield duel("methods", torch_alone, "methods")
    yield duel("sweep --dry-run, which plans", read, *sweep, "--dry-run")
    yield duel("sweep", ("A script with ODL, NumPy and scikit-image", cells), *sweep, again=False)
    yield duel("sweep, with nothing to run", read, *sweep)
    yield duel("status", ("Importing pandas", script("pandas")), "status", out)
    yield duel("report", torch_alone, "report", out)
    rescore = "report", out, "protocol=soft-tissue"
    yield duel(
        "report with another protocol",
        ("A script with scikit-image", scores),
        *rescore,
        again=False,
    )
    denoise = "denoise", data, folder / "denoised", "--method=fbp"
    yield duel("denoise --method fbp", ("Copying with pydicom", copy), *denoise, again=False)
