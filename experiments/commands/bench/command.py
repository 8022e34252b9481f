"""The options and help of ``frequencyct bench``. Each part is imported only when it runs."""

from typing import Annotated

import typer

from frequencyct.experiments.commands.arguments import plain_errors
from frequencyct.options import require_known


def bench(
    part: Annotated[str, typer.Argument(metavar="[PART]", help="What to measure.")] = "main",
    size: Annotated[int | None, typer.Option(min=32, max=2048, help="The image's side.")] = None,
    views: Annotated[int | None, typer.Option(min=16)] = None,
    bins: Annotated[int | None, typer.Option(min=16)] = None,
    method: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="For methods. May be repeated.")
    ] = None,
    slices: Annotated[int, typer.Option(min=1, max=2000, help="For commands.")] = 133,
    repeats: Annotated[int, typer.Option(min=1, help="Timed runs of each short item.")] = 3,
    device: Annotated[str, typer.Option(help="auto, cpu, cuda or cuda:N.")] = "auto",
    budget: Annotated[str, typer.Option(help="For gpu: that of the scores.")] = "fast",
    cells: Annotated[int, typer.Option(min=400, help="For scale: the larger sweep's.")] = 100_000,
) -> None:
    """For developers: time the product beside its alternatives, in Markdown.

    \b
      main      The next three, at 256, 512 and 1024 pixels, or on the one scan that
                --size, --views and --bins make of 512, 1440 and 720.
      speed     Python calls: reading, simulation, projection, retrieval and scores.
      methods   Each method in a sweep, beside an estimate for its published budget.
      commands  Start-up, planning, a sweep of a long series, the report and denoise.
      training  Each method's training step, beside the device's rate of multiplying matrices.
      gpu       A GPU's scores beside the CPU's, and its times. It needs no Hydra, ODL or ASTRA.
      scale     Planning, status and tables for many cells, and a worker's memory.
    """
    with plain_errors():
        shared = "speed", "methods", "commands"
        require_known("part", part, ("main", *shared, "training", "gpu", "scale"))
        usual = size or 512, views or 1440, bins or 720
        if part == "gpu":
            from frequencyct.experiments.commands.bench import gpu

            gpu.run(*usual, repeats, device, budget)
            return
        from frequencyct.experiments.commands.bench import inputs, scale, suite

        if part == "scale":
            scale.run(cells, inputs.Case(*usual))
        else:
            cases = [inputs.Case(*usual)] if size or views or bins else inputs.CASES
            suite.run(
                shared if part == "main" else [part], cases, method or (), slices, repeats, device
            )
