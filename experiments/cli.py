"""The command line. Each command imports what it needs, so that ``--help`` is quick."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

import typer

from frequencyct.errors import InputError, require

app = typer.Typer(
    help="Benchmark zero-shot low-dose CT denoisers.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)

Overrides = Annotated[
    list[str] | None,
    typer.Argument(metavar="OVERRIDES", help="Hydra overrides. A comma sweeps."),
]
Plugins = Annotated[
    list[Path] | None, typer.Option(metavar="FILE", help="A Python file that defines a method.")
]
Out = Annotated[Path, typer.Argument(metavar="DIR", help="The folder that a sweep wrote to.")]


@contextmanager
def _plain_errors(debug: bool = False) -> Iterator[None]:
    """Bad input is one message and exit code 2. Warnings are one line."""
    with warnings.catch_warnings():
        warnings.showwarning = lambda message, *_, **__: typer.echo(f"Warning: {message}", err=True)
        try:
            yield
        except (InputError, OSError) as error:
            if debug:
                raise
            typer.echo(f"Error: {error}", err=True)
            raise typer.Exit(2) from None
        except KeyboardInterrupt:
            typer.echo("Interrupted. Finished work is kept: run it again to go on.", err=True)
            raise typer.Exit(130) from None


@app.command()
def sweep(
    overrides: Overrides = None,
    data: Annotated[
        list[Path] | None,
        typer.Option(metavar="DIR", help="A folder of DICOM or NIfTI files. May be repeated."),
    ] = None,
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Where results go [default: runs/EXPERIMENT]")
    ] = None,
    plugin: Plugins = None,
    redo: Annotated[
        list[str] | None, typer.Option(metavar="METHOD", help="Compute this method's cells again.")
    ] = None,
    debug: Annotated[
        bool, typer.Option("--debug", help="Stop with a traceback at a fault.")
    ] = False,
) -> None:
    """Run the missing cells, then write scores and tables. With no argument: the demo.

    \b
    For example:
      frequencyct sweep --data ct method=fbp,frequencyct dose=0.25,0.1 seed=0,1
    Other overrides:
      budget=published|fast|smoke  protocol=  device=  split=  noise=estimated|oracle
      dataset.slices_per_patient=1  simulation.photons=5e5  methods.frequencyct.n=2,4
    """
    with _plain_errors(debug):
        from frequencyct.experiments.sweep import sweep

        folders, plugins = ([p.expanduser() for p in paths or ()] for paths in (data, plugin))
        fine = sweep(overrides or (), folders, out and out.expanduser(), plugins, redo or (), debug)
    raise typer.Exit(0 if fine else 1)


@app.command()
def report(folder: Out, overrides: Overrides = None) -> None:
    """Write scores and tables again from DIR alone. protocol=NAME scores another way."""
    with _plain_errors():
        from frequencyct.experiments import load, report
        from frequencyct.experiments.overrides import parse, single

        chosen = single(parse(overrides or ()))
        protocol = chosen.pop("protocol", None)
        require(not chosen, f"report takes only protocol=NAME, not {', '.join(chosen)}")
        results = load(folder, protocol and str(protocol))
        report.write(results)
        counts = report.show_status(results.store, results.plan)
    raise typer.Exit(1 if counts["failed"] else 0)


@app.command()
def status(folder: Out) -> None:
    """Count the cells done, missing, skipped and failed, with reasons."""
    with _plain_errors():
        from frequencyct.experiments import load, report

        results = load(folder)
        counts = report.show_status(results.store, results.plan)
    raise typer.Exit(1 if counts["failed"] else 0)


@app.command()
def methods(plugin: Plugins = None) -> None:
    """List the methods and their options."""
    with _plain_errors():
        from frequencyct.experiments import methods_list
        from frequencyct.registry import Registry

        methods_list.show(Registry(path.expanduser() for path in plugin or ()))


@app.command()
def bench(
    size: Annotated[int, typer.Option(min=32, max=2048, help="The image's side.")] = 512,
    views: Annotated[int, typer.Option(min=16)] = 1440,
    bins: Annotated[int, typer.Option(min=16)] = 720,
    repeats: Annotated[int, typer.Option(min=1, help="Timed runs of each item.")] = 3,
    device: Annotated[str, typer.Option(help="auto, cpu, cuda or cuda:N.")] = "auto",
) -> None:
    """Time the projectors and FrequencyCT beside their alternatives."""
    with _plain_errors():
        from frequencyct.experiments import bench

        bench.run(size, views, bins, repeats, device)
