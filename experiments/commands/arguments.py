"""The arguments and options that several commands take, and how a command reports bad input."""

import signal
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

import typer

from frequencyct.errors import InputError

Overrides = Annotated[
    list[str] | None,
    typer.Argument(metavar="OVERRIDES", help="Hydra overrides. A comma sweeps."),
]
Plugins = Annotated[
    list[Path] | None, typer.Option(metavar="FILE", help="A Python file that defines plugins.")
]
Data = Annotated[
    list[Path] | None,
    typer.Option(metavar="DIR", help="A folder of DICOM or NIfTI files. May be repeated."),
]
LowDose = Annotated[
    list[Path] | None,
    typer.Option(metavar="DIR", help="Real low-dose images of the slices in --data."),
]
Geometry = Annotated[
    Path | None, typer.Option(metavar="FILE", help="The scanner of measured projections, in YAML.")
]
Regions = Annotated[
    Path | None, typer.Option(metavar="FILE", help="Where SNR, CNR, noise and edges are measured.")
]
Debug = Annotated[bool, typer.Option("--debug", help="Stop with a traceback at a fault.")]
Study = Annotated[
    str | None, typer.Option(metavar="NAME", help="As `status` lists it [default: the latest]")
]
Out = Annotated[Path, typer.Argument(metavar="DIR", help="The folder that a sweep wrote to.")]


def all_paths(paths: list[Path] | None) -> list[Path]:
    """The values of a repeated option, with ``~`` as the home folder."""
    return [path.expanduser() for path in paths or ()]


def optional_path(path: Path | None) -> Path | None:
    """The value of an option that may be absent, with ``~`` as the home folder."""
    return path and path.expanduser()


@contextmanager
def plain_errors(debug: bool = False) -> Iterator[None]:
    """Bad input is one message and exit code 2. Warnings are one line. SIGTERM is Ctrl-C."""
    before = signal.signal(signal.SIGTERM, signal.default_int_handler)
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
        finally:
            signal.signal(signal.SIGTERM, before)
