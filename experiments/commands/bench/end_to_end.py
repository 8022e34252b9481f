"""``frequencyct bench commands``: whole commands on a long series, with their start-up."""

from collections.abc import Callable, Iterator
from pathlib import Path

import torch

from frequencyct.experiments import console
from frequencyct.experiments.commands.bench import libraries, output, timing
from frequencyct.experiments.commands.bench.inputs import Case
from frequencyct.experiments.commands.bench.output import Comparison
from frequencyct.experiments.commands.bench.timing import Timing

_NOTE = (
    "The sweep is of lowpass. A script's time is that of importing its libraries, plus that of its "
    "work, which for ODL and for scores is timed on one slice and scaled up. Below a ratio of 1 "
    "the alternative is only a floor: it checks, stores and reports nothing."
)


def run(case: Case, folder: Path, slices: int, repeats: int) -> None:
    """Print the times of whole commands on a series of ``slices``, written to ``folder``."""
    console.err.print(f"Timing the commands on {slices} slices ...")
    title = f"Commands on {slices} DICOM slices of {case}"
    output.comparisons(title, _comparisons(case, folder, slices, repeats), _NOTE)


def _comparisons(case: Case, folder: Path, slices: int, repeats: int) -> Iterator[Comparison]:
    def script(imports: str, work: Callable[[], object] = int, scale: int = 1) -> Timing:
        start = timing.of_program(f"import {imports}", (), 1)
        rest = timing.of_call(work, torch.device("cpu"), repeats).times(scale)
        return Timing(start.seconds + rest.seconds, start.megabytes + rest.megabytes)

    def compare(
        work: str, alternative: tuple[str, Timing], *arguments: object, again: bool = True
    ) -> Comparison:
        return Comparison(
            work, timing.of_command(*arguments, repeats=repeats * again), *alternative
        )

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

    yield compare("--help", ("Importing typer", script("typer")), "--help")
    yield compare("methods", torch_alone, "methods")
    yield compare("sweep --dry-run, which plans", read, *sweep, "--dry-run")
    yield compare(
        "sweep", ("A script with ODL, NumPy and scikit-image", cells), *sweep, again=False
    )
    yield compare("sweep, with nothing to run", read, *sweep)
    yield compare("status", ("Importing pandas", script("pandas")), "status", out)
    yield compare("report", torch_alone, "report", out)
    rescore = "report", out, "protocol=soft-tissue"
    yield compare(
        "report with another protocol",
        ("A script with scikit-image", scores),
        *rescore,
        again=False,
    )
    denoise = "denoise", data, folder / "denoised", "--method=fbp"
    yield compare("denoise --method fbp", ("Copying with pydicom", copy), *denoise, again=False)
