"""``frequencyct denoise``: one method on a user's own scan."""

import re
from collections.abc import Sequence
from dataclasses import asdict, dataclass, fields
from pathlib import Path
from typing import Any

from frequencyct import keys, options
from frequencyct.denoiser import Budget, Denoiser
from frequencyct.errors import Declined, InputError, require
from frequencyct.experiments import console, devices
from frequencyct.experiments.commands.denoise import images, running
from frequencyct.experiments.commands.denoise.projections import of_projections
from frequencyct.experiments.config import overrides, scan_files
from frequencyct.experiments.store.files import writing_to
from frequencyct.io import arrays
from frequencyct.io.projections import Projections
from frequencyct.methods.adaptct import FOR_VIEWING
from frequencyct.registry import Registry
from frequencyct.sources import code_key

FOR_IMAGES, FOR_PROJECTIONS = "adaptct", "zsn2n"


@dataclass(frozen=True)
class Settings(images.ImageOptions):
    """The overrides besides ``methods.*`` and ``geometry.*``."""

    method: str | None = None
    budget: Budget = "fast"
    seed: int = 0
    device: str = "auto"


@dataclass(frozen=True)
class Request:
    """The arguments of the command, besides the overrides."""

    source: Path
    target: Path
    method: str | None = None
    plugins: Sequence[Path] = ()
    geometry: Path | None = None
    projections: Path | None = None
    overwrite: bool = False


def denoise(request: Request, arguments: Sequence[str], debug: bool = False) -> bool:
    """Denoise the file or folder, and write the result. Returns False if the method failed."""
    source, target = request.source, request.target
    require(source.exists(), f"{source} does not exist")
    require(
        not (source.is_dir() and target.resolve().is_relative_to(source.resolve())),
        f"{target} lies in {source}, so a later run would read it as input. Put it elsewhere.",
    )
    typed = overrides.parse(arguments)
    grouped = {name for name in typed if re.fullmatch(r"geometry\.\w+|methods\.[^.]+\.\w+", name)}
    chosen = overrides.single(typed)
    settings = options.build(Settings, {k: v for k, v in chosen.items() if k not in grouped}, "")
    scanner = overrides.single(overrides.under(typed, "geometry"))
    is_array = source.suffix.lower() in arrays.SUFFIXES
    if source.is_dir():
        is_array = 2 * len(arrays.tiffs_in(source)) > len(list(source.glob("[!.]*")))
    measured = bool(request.geometry or scanner) or (
        source.suffix.lower() in arrays.HDF5 and not settings.pixel_mm
    )
    require(
        measured or not request.projections, "--projections needs measured projections as INPUT"
    )
    for name in chosen.keys() & {option.name for option in fields(images.ImageOptions)}:
        require(not measured, f"{name}= is only for slices, and {source} holds projections")
        require(
            is_array or name in ("hu_scale", "hu_offset", "pixel_mm"),
            f"{name}= is only for slices in NumPy, TIFF or MATLAB files",
        )
    method = _method(request, settings, typed)
    device = devices.choose_device("cpu" if "cpu" in method.needs else settings.device)
    recipe = keys.digest(
        code_key(type(method)),
        options.fields_of(method),
        asdict(settings) | {"device": "", "method": ""},
    )
    if measured:
        given = Projections(source, scan_files.scanner(request.geometry, scanner))
        recipe = keys.digest(recipe, asdict(given.scanner) | {"folder": ""}, given.angles)
        workload = of_projections(given, target, request.projections, device)
    elif is_array:
        workload = images.of_array(source, target, settings, device)
    else:
        how = f"Denoised by frequencyct {devices.versions().get('frequencyct')} with {method.name}"
        workload = images.of_series(source, target, settings, device, how, recipe)
    try:
        with writing_to(target.absolute().parent):
            running.run(workload, method, recipe, settings.seed, target, request.overwrite)
    except Declined as reason:
        raise InputError(f"{method.name} cannot denoise {source}: {reason}") from None
    except running.Failed as failure:
        if debug:
            raise
        console.err.print(
            f"{method.name} failed: {failure}. Finished slices are kept. --debug shows where."
        )
        return False
    written = ", ".join(str(path) for path in (target, request.projections) if path)
    console.out.print(
        console.one_line(f"Wrote {written}. It is for research, not for clinical use.")
    )
    return True


def _method(request: Request, settings: Settings, typed: dict[str, list[Any]]) -> Denoiser:
    """By default a plugin's only method, or else the best that gives what is asked for."""
    registry = Registry(request.plugins)
    require(
        not any(path.name in registry.broken for path in request.plugins),
        " ".join(registry.failures()),
    )
    name = request.method or settings.method
    require(name or len(registry.from_files) < 2, "the plugins hold several methods: give --method")
    name = name or next(
        iter(registry.from_files), FOR_PROJECTIONS if request.projections else FOR_IMAGES
    )
    for option in typed:
        require(
            not option.startswith("methods.") or option.startswith(f"methods.{name}."),
            f"{option} is not an option of {name}, which is the method. Give --method.",
        )
    given = overrides.single(overrides.under(typed, f"methods.{name}"))
    method = registry.create(
        name, settings.budget, (FOR_VIEWING if name == FOR_IMAGES else {}) | given
    )
    require(
        method.trained_on != "clean-pairs" or method.fit_scope == "scan",
        f"{name} needs clean images",
    )
    return method
