"""Reconstructed images as a task: DICOM and NIfTI files, or NumPy and TIFF slices."""

import math
from collections import defaultdict
from collections.abc import Callable
from functools import lru_cache, partial
from pathlib import Path

import numpy as np
import torch

from frequencyct import keys
from frequencyct.errors import require
from frequencyct.experiments import console
from frequencyct.experiments.commands.denoise.task import Output, Results, Task, Volume
from frequencyct.io import arrays, dicom_file, dicom_writer, find_series, nifti
from frequencyct.io.padding import filled, padding
from frequencyct.io.series import FAT_HU, Pixels
from frequencyct.scan import Device, Scan
from frequencyct.tomography import Geometry
from frequencyct.tomography.geometry import PixelSize
from frequencyct.units import AIR_HU, MU_WATER

_METAL_HU = 4000  # A CT slice holds little above this.


def of_series(source: Path, target: Path, device: Device, how: str, key: str) -> Task:
    """A folder's results have their sources' names, under ``target``."""
    catalog = find_series(source)
    if left_out := catalog.left_out_summary():
        console.err.print(f"Left out {catalog.left_out.total()} ({left_out}).")
    every = catalog.series
    for series in every:
        arrays.require_room(series.files[0], len(series) * math.prod(series.shape))
        require(
            series.unsuitable in (None, "not axial"),
            f"{series.files[0]} is no CT image in HU ({series.unsuitable})",
        )
    pixels = lru_cache(maxsize=1)(lambda v: every[v].read(range(len(every[v]))))

    def scan(v: int, index: int) -> Scan:
        return _scan(pixels(v)[index], every[v].pixel_mm, device)

    volumes = [Volume(one.positions_mm, partial(scan, v)) for v, one in enumerate(every)]
    sources = list(dict.fromkeys(file for one in every for file in one.files))
    if target.suffix.lower() in arrays.WRITTEN:
        require(len(every) == 1, f"{source} holds {len(every)} series: make OUTPUT a folder")
        output = Output(target, lambda path, get: arrays.write_array(path, _kept(pixels(0), get)))
        return Task(sources, volumes, [output])
    places: dict[Path, list[tuple[int, int]]] = defaultdict(list)
    for v, series in enumerate(every):
        for index, file in enumerate(series.files):
            places[file].append((v, index))
    outputs = []
    for file, own in places.items():
        named = _target(source, file, target)
        if nifti.SUFFIX.search(file.name):
            outputs.append(Output(named, partial(_write_nifti, file, own[0][0], pixels, how)))
        else:
            frames = _frames(file, own)
            uid = keys.digest(key, every[own[0][0]].uid)
            outputs.append(Output(named, partial(_write_dicom, frames, own, how, uid)))
    return Task(sources, volumes, outputs)


def of_array(
    source: Path,
    target: Path,
    pixel_mm: PixelSize,
    in_hu: bool,
    variable: str | None,
    device: Device,
) -> Task:
    """One slice, or (slices, rows, columns). Other units than HU must have air at 0."""
    stored = arrays.open_array(source, variable)
    require(
        len(stored.shape) in (2, 3) and min(stored.shape[-2:]) > 4,
        f"{source} has the shape {stored.shape}. Give one slice, or (slices, rows, columns).",
    )
    Geometry.covering((stored.shape[-2], stored.shape[-1]), pixel_mm, beam="parallel")
    require_array_target(target)
    values = stored.read().reshape(-1, *stored.shape[-2:])
    require(
        not in_hu or (values.min() < FAT_HU and np.mean(values > _METAL_HU) < 0.05),
        f"{source} has values from {values.min():g} to {values.max():g}, which do not look like "
        "HU. Convert them, or give units=other.",
    )
    # Methods are at home with a body's attenuation, so other units are scaled to that.
    unit = 1.0 if in_hu else float(np.quantile(values[:: len(values) // 8 + 1], 0.99)) / MU_WATER
    require(unit > 0, f"{source} is mostly 0 or less, so it holds nothing to denoise")

    def scan(index: int) -> Scan:
        if in_hu:
            return _scan(np.where(filled(values[index]), AIR_HU, values[index]), pixel_mm, device)
        return _scan(values[index] / unit, pixel_mm, device, None)

    def write(path: Path, get: Results) -> None:
        results = _kept(values, lambda *place: get(*place) * unit)
        np.copyto(results, values, where=in_hu and filled(values))
        arrays.write_array(path, results.reshape(stored.shape))

    sources = arrays.tiffs_in(source) if source.is_dir() else [source]
    return Task(sources, [Volume(range(len(values)), scan)], [Output(target, write)])


def require_array_target(target: Path) -> None:
    require(
        target.suffix.lower() in arrays.WRITTEN,
        f"{target}: this result is an array, so its name must end in "
        f"{' or '.join(arrays.WRITTEN[:2])}",
    )


def _scan(
    hu: Pixels, pixel_mm: PixelSize, device: Device, mu_water: float | None = MU_WATER
) -> Scan:
    """Any re-projection is in parallel beam, which takes an image of any width."""
    shape, bins = (len(hu), hu.shape[1]), math.ceil(math.hypot(*hu.shape))
    geometry = Geometry.covering(shape, pixel_mm, beam="parallel", bins=bins)
    return Scan(torch.tensor(hu, dtype=torch.float32, device=device), geometry, "image", mu_water)


def _kept(given: Pixels, get: Results, volume: int = 0) -> Pixels:
    """A volume's results, with the given values outside each slice's circle."""
    slices = (np.where(padding(one), one, get(volume, k, "image")) for k, one in enumerate(given))
    return np.stack(list(slices))


def _target(source: Path, file: Path, target: Path) -> Path:
    if source.is_dir():
        require(
            not (
                target.is_file()
                or nifti.SUFFIX.search(target.name)
                or target.suffix.lower() == ".dcm"
            ),
            f"{source} is a folder, so OUTPUT must be one too, or a .npy or .tif file",
        )
        return target / file.relative_to(source)
    if target.is_dir():
        return target / file.name
    is_nifti = bool(nifti.SUFFIX.search(file.name))
    require(
        is_nifti == bool(nifti.SUFFIX.search(target.name)),
        f"{target}: a result has its source's format, "
        f"{'.nii or .nii.gz' if is_nifti else 'DICOM'}, "
        "or is a .npy or .tif file",
    )
    return target


def _frames(file: Path, own: list[tuple[int, int]]) -> list[dicom_file.Frame]:
    """The file's frames, in the order of ``own``."""
    header = dicom_file.read_header(file)
    assert not isinstance(header, str)
    require(
        len(header) == len(own) and len({v for v, _ in own}) == 1,
        f"{file} holds several stacks or phases. Export one of them.",
    )
    return sorted(header, key=lambda frame: frame.position_mm)


def _write_dicom(
    frames: list[dicom_file.Frame],
    own: list[tuple[int, int]],
    how: str,
    key: str,
    path: Path,
    get: Results,
) -> None:
    dicom_writer.write_derived(path, frames, [get(*place, "image") for place in own], how, key)


def _write_nifti(
    file: Path, volume: int, pixels: Callable[[int], Pixels], how: str, path: Path, get: Results
) -> None:
    nifti.write_like(path, file, _kept(pixels(volume), get, volume), f"For research. {how}")
