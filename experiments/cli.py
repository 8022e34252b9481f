"""The command line. Each command imports what it needs, so that ``--help`` is quick."""

import signal
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

import typer

from frequencyct.errors import InputError, require
from frequencyct.experiments.config.paths import Paths
from frequencyct.experiments.run.cluster import processes
from frequencyct.options import require_known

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
Out = Annotated[Path, typer.Argument(metavar="DIR", help="The folder that a sweep wrote to.")]


def _paths(paths: list[Path] | None) -> list[Path]:
    return [path.expanduser() for path in paths or ()]


def _path(path: Path | None) -> Path | None:
    return path and path.expanduser()


@contextmanager
def _plain_errors(debug: bool = False) -> Iterator[None]:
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


@app.command()
def sweep(
    overrides: Overrides = None,
    data: Data = None,
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Where results go [default: runs/EXPERIMENT]")
    ] = None,
    plugin: Plugins = None,
    experiment: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Your own experiment, in YAML.")
    ] = None,
    low_dose: LowDose = None,
    geometry: Geometry = None,
    regions: Regions = None,
    slices: Annotated[
        Path | None, typer.Option(metavar="FILE", help="A CSV file that lists the slices to score.")
    ] = None,
    settings: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Methods' options, as `tune` writes them.")
    ] = None,
    redo: Annotated[
        list[str] | None,
        typer.Option(metavar="METHOD", help="Compute this method's fits and cells again."),
    ] = None,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Tell the cells, disk and time, and write nothing.")
    ] = False,
    detach: Annotated[
        bool, typer.Option("--detach", help="Submit to SLURM, and do not wait.")
    ] = False,
    shard: Annotated[
        str | None, typer.Option(metavar="I/N", help="Run one of N parts, for your own scripts.")
    ] = None,
    cfg: Annotated[
        str | None,
        typer.Option("--cfg", "-c", metavar="job|hydra|all", help="Print the config. Run nothing."),
    ] = None,
    resolve: Annotated[
        bool, typer.Option("--resolve", help="As in Hydra. --cfg job always resolves ${...}.")
    ] = False,
    debug: Debug = False,
) -> None:
    """Run the missing cells, then write the tables and report. With no argument: the demo.

    \b
    For example:
      frequencyct sweep --data ct method=fbp,frequencyct dose=0.25,0.1 seed=0,1
      frequencyct sweep experiment=paper --data DIR table=1,4 dataset=lidc,mayo2016
      frequencyct sweep experiment=open --data DIR
      frequencyct sweep experiment=real --data DIR
      frequencyct sweep experiment=task
    Other overrides:
      budget=published|fast|smoke  protocol=  device=  split=  noise=estimated|oracle  fit_scope=
      dataset.slices_per_patient=1  simulation.photons=5e5  methods.frequencyct.n=2,4
      dataset.patients=[A,B]  dataset.thickness_mm=3  dataset.kernel=B30  datasets.lidc.photons=5e5
      dose=real  against=METHOD  figures=true
      hydra/launcher=joblib|submitit_slurm  hydra.launcher.partition=  cpu_partition=  shards=
    """
    with _plain_errors(debug):
        files = map(_path, (slices, settings, experiment, out, geometry, regions))
        paths = Paths(_paths(data), _paths(low_dose), _paths(plugin), *files)
        require(cfg or not resolve, "--resolve goes with --cfg job")
        if cfg is not None:
            from frequencyct.experiments.commands.show_config import show_config

            return show_config(cfg, overrides or (), paths)
        if not (debug or dry_run or any("hydra/launcher" in text for text in overrides or ())):
            processes.context()  # It loads torch for the workers while this process loads its own.
        from frequencyct.experiments.commands.sweep import sweep

        fine = sweep(
            overrides or (),
            paths,
            redo or (),
            debug=debug,
            dry_run=dry_run,
            detach=detach,
            shard=shard,
        )
    raise typer.Exit(0 if fine else 1)


@app.command()
def tune(
    overrides: Overrides = None,
    data: Data = None,
    out: Annotated[Path, typer.Option(metavar="DIR", help="Where results go.")] = Path("runs/tune"),
    plugin: Plugins = None,
    low_dose: LowDose = None,
    trials: Annotated[int, typer.Option(min=1, max=1000, help="For each method.")] = 12,
    debug: Debug = False,
) -> None:
    """Give each method the same number of trials on DIR/tune, and write the best settings.

    \b
    It takes a sweep's overrides. For example:
      frequencyct tune --data ct method=zsn2n,bm3d dose=0.1 dataset.slices_per_patient=2
      frequencyct sweep --data ct --settings runs/tune/settings.yaml
    """
    with _plain_errors(debug):
        from frequencyct.experiments.commands.tune import tune

        paths = Paths(_paths(data), _paths(low_dose), _paths(plugin), out=_path(out))
        fine = tune(overrides or (), paths, trials, debug)
    raise typer.Exit(0 if fine else 1)


@app.command()
def calibrate(
    overrides: Overrides = None,
    data: Data = None,
    low_dose: LowDose = None,
    to: Annotated[
        str | None,
        typer.Option(metavar="published|pairs|PSNR", help="[default: the first that there is]"),
    ] = None,
    count: Annotated[int, typer.Option(min=1, max=1000, help="The slices to fit on.")] = 24,
) -> None:
    """Fit a dataset's photon count to a published FBP score, or to real pairs.

    \b
    It uses no test patient. For example:
      frequencyct calibrate --data DIR dataset=lidc
      frequencyct calibrate --data DIR dataset=mayo2016 --to pairs
      frequencyct calibrate --data full --low-dose quarter dose=0.25
    """
    with _plain_errors():
        from frequencyct.experiments.commands.calibrate import calibrate

        calibrate(overrides or (), Paths(_paths(data), _paths(low_dose)), to, count)


@app.command()
def download(
    dataset: Annotated[
        str, typer.Argument(metavar="DATASET", help="open, lidc, mayo2020, mayo2016 or ctspine1k.")
    ],
    data: Annotated[Path, typer.Option(metavar="DIR", help="Where it goes.")],
    split: Annotated[
        str | None, typer.Option(metavar="test|train|tune", help="Only this split's patients.")
    ] = None,
    patient: Annotated[
        list[str] | None, typer.Option(metavar="ID", help="Only this patient. May be repeated.")
    ] = None,
    mirror: Annotated[
        str | None, typer.Option(metavar="URL", help="An S3 server that has the same buckets.")
    ] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only tell size and licence.")] = False,
) -> None:
    """Get an open dataset's fixed patients, or say how to get a restricted one."""
    with _plain_errors():
        from frequencyct.experiments.commands.download import download

        fine = download(dataset, data.expanduser(), split, patient or (), mirror, dry_run)
    raise typer.Exit(0 if fine else 1)


@app.command()
def check(
    method: Annotated[str, typer.Argument(metavar="NAME_OR_FILE", help="A method or a plugin.")],
    overrides: Overrides = None,
) -> None:
    """Run the conformance checks. Overrides: budget= (default smoke), methods.METHOD.FIELD=."""
    with _plain_errors():
        from frequencyct.experiments.commands.check import check

        fine = check(method, overrides or ())
    raise typer.Exit(0 if fine else 1)


@app.command()
def export(
    folder: Out,
    to: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Where the scans go [default: DIR/export]")
    ] = None,
    format: Annotated[str, typer.Option(metavar="npz|mat", help="NumPy's or MATLAB's.")] = "npz",
) -> None:
    """Write a sweep's scans, without references, for a method that runs elsewhere."""
    with _plain_errors():
        from frequencyct.experiments import load
        from frequencyct.experiments.commands.export import export

        export(load(folder), (to or folder / "export").expanduser(), format)


@app.command()
def denoise(
    source: Annotated[Path, typer.Argument(metavar="INPUT", help="A scan's file or folder.")],
    target: Annotated[Path, typer.Argument(metavar="OUTPUT", help="Where the result goes.")],
    overrides: Overrides = None,
    method: Annotated[
        str | None, typer.Option(metavar="NAME", help="[default: adaptct, or the plugin's]")
    ] = None,
    plugin: Plugins = None,
    geometry: Geometry = None,
    projections: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Save denoised projections too, by default zsn2n's."),
    ] = None,
    overwrite: Annotated[
        bool, typer.Option("--overwrite", help="Replace existing results.")
    ] = False,
    debug: Debug = False,
) -> None:
    """Denoise your own images or measured projections. An interrupted run goes on.

    \b
    For example:
      frequencyct denoise dicom-folder denoised-folder
      frequencyct denoise volume.nii.gz denoised.nii.gz
      frequencyct denoise slices.npy denoised.npy pixel_mm=0.7
      frequencyct denoise tooth.h5 tooth.tif
      frequencyct denoise sinogram.mat image.npy --geometry scanner.yaml
    Other overrides:
      budget=  seed=  device=  units=hu|other  variable=  methods.METHOD.FIELD=  geometry.KEY=
    """
    with _plain_errors(debug):
        from frequencyct.experiments.commands.denoise import Request, denoise

        files = _paths(plugin), _path(geometry), _path(projections)
        request = Request(source.expanduser(), target.expanduser(), method, *files, overwrite)
        fine = denoise(request, overrides or (), debug)
    raise typer.Exit(0 if fine else 1)


@app.command()
def report(folder: Out, overrides: Overrides = None, regions: Regions = None) -> None:
    """Write the tables and report again from DIR alone.

    \b
    Overrides:
      protocol=NAME  against=METHOD  figures=true  figure.dataset=  figure.patient=  figure.slice=
      figure.dose=  figure.zoom=[ROW,COLUMN,SIDE]  figure.window=lung  figure.methods=[A,B]
    """
    with _plain_errors():
        from frequencyct.experiments.commands.report import report

        counts = report(folder, overrides or (), _path(regions))
    raise typer.Exit(1 if counts["failed"] else 0)


@app.command()
def status(folder: Out) -> None:
    """Count the cells done, missing, skipped and failed, with reasons."""
    with _plain_errors():
        from frequencyct.experiments import load
        from frequencyct.experiments.commands import status
        from frequencyct.experiments.run.cluster import slurm

        counts = status.show(results := load(folder))
        if arrays := slurm.still_queued(results.store):
            typer.echo(f"SLURM jobs that have not ended: {' '.join(arrays)}")
        if counts["missing"]:
            for reason in slurm.stop_reasons(*results.store.root.glob("launches/*")):
                typer.echo(reason)
    raise typer.Exit(1 if counts["failed"] else 0)


@app.command()
def methods(plugin: Plugins = None) -> None:
    """List the methods and their options."""
    with _plain_errors():
        from frequencyct.experiments.commands.methods import show
        from frequencyct.registry import Registry

        show(Registry(_paths(plugin)))


@app.command()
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
    """Time the product beside its alternatives, and print Markdown.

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
    with _plain_errors():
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
