"""The commands with their options and help. Their work is done in ``commands/``.

Each imports its module only when it runs, so that ``--help`` is quick.
"""

from pathlib import Path
from typing import Annotated

import typer

from frequencyct.errors import require
from frequencyct.experiments.commands.arguments import (
    Data,
    Debug,
    Geometry,
    LowDose,
    Out,
    Overrides,
    Plugins,
    Regions,
    Study,
    all_paths,
    optional_path,
    plain_errors,
)
from frequencyct.experiments.commands.bench.command import bench
from frequencyct.experiments.config.paths import Paths
from frequencyct.experiments.run.cluster import processes

app = typer.Typer(
    help="Benchmark zero-shot low-dose CT denoisers.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)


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
      dose=real  against=METHOD  figures=true  metrics=psnr,NAME  time_limit_min=
      hydra/launcher=joblib|submitit_slurm  hydra.launcher.partition=  cpu_partition=  shards=
    """
    with plain_errors(debug):
        files = map(optional_path, (slices, settings, experiment, out, geometry, regions))
        paths = Paths(all_paths(data), all_paths(low_dose), all_paths(plugin), *files)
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
    with plain_errors(debug):
        from frequencyct.experiments.commands.tune import tune

        paths = Paths(
            all_paths(data), all_paths(low_dose), all_paths(plugin), out=optional_path(out)
        )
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
    with plain_errors():
        from frequencyct.experiments.commands.calibrate import calibrate

        calibrate(overrides or (), Paths(all_paths(data), all_paths(low_dose)), to, count)


@app.command()
def patients(
    overrides: Overrides = None,
    data: Data = None,
    plugin: Plugins = None,
    geometry: Geometry = None,
) -> None:
    """List each patient's label beside your own ID and files, as CSV. Keep that list private.

    \b
    It takes a sweep's overrides. For example:
      frequencyct patients --data ct
    """
    with plain_errors():
        from frequencyct.experiments.commands.patients import show

        show(
            overrides or (),
            Paths(all_paths(data), plugins=all_paths(plugin), geometry=optional_path(geometry)),
        )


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
    with plain_errors():
        from frequencyct.experiments.commands.download import download

        fine = download(dataset, data.expanduser(), split, patient or (), mirror, dry_run)
    raise typer.Exit(0 if fine else 1)


@app.command()
def check(
    method: Annotated[str, typer.Argument(metavar="NAME_OR_FILE", help="A method or a plugin.")],
    overrides: Overrides = None,
) -> None:
    """Run the conformance checks. Overrides: budget= (default smoke), methods.METHOD.FIELD=."""
    with plain_errors():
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
    study: Study = None,
) -> None:
    """Write a sweep's scans, without references, for a method that runs elsewhere."""
    with plain_errors():
        from frequencyct.experiments import load
        from frequencyct.experiments.commands.export import export
        from frequencyct.experiments.store.files import writing_to

        with writing_to(target := (to or folder / "export").expanduser()):
            export(load(folder, study=study), target, format)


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
    with plain_errors(debug):
        from frequencyct.experiments.commands.denoise import Request, denoise

        files = all_paths(plugin), optional_path(geometry), optional_path(projections)
        request = Request(source.expanduser(), target.expanduser(), method, *files, overwrite)
        fine = denoise(request, overrides or (), debug)
    raise typer.Exit(0 if fine else 1)


@app.command()
def report(
    folder: Out,
    overrides: Overrides = None,
    regions: Regions = None,
    plugin: Plugins = None,
    study: Study = None,
) -> None:
    """Write the tables and report again from DIR alone.

    \b
    Overrides:
      protocol=NAME  metrics=psnr,NAME  against=METHOD  figures=true
      figure.dataset=  figure.patient=  figure.slice=
      figure.dose=  figure.zoom=[ROW,COLUMN,SIDE]  figure.window=lung  figure.methods=[A,B]
    """
    with plain_errors():
        from frequencyct.experiments.commands.report import report

        files = optional_path(regions), all_paths(plugin)
        fine = report(folder.expanduser(), overrides or (), *files, study)
    raise typer.Exit(0 if fine else 1)


@app.command()
def status(folder: Out, study: Study = None) -> None:
    """Count the cells done, missing, skipped and failed, and list the store's studies."""
    with plain_errors():
        from frequencyct.experiments.commands.status import status

        fine = status(folder.expanduser(), study)
    raise typer.Exit(0 if fine else 1)


@app.command()
def methods(plugin: Plugins = None) -> None:
    """List the methods and their options."""
    with plain_errors():
        from frequencyct.experiments.commands.methods import show
        from frequencyct.registry import Registry

        show(Registry(all_paths(plugin)))


app.command()(bench)
