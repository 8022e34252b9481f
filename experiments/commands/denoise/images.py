"""Reconstructed images as a workload: DICOM and volume files, or NumPy and TIFF slices."""

import math
from collections import defaultdict
from collections.abc import Callable
from dataclasses import asdict, dataclass
from functools import lru_cache, partial
from pathlib import Path
from typing import Literal

import numpy as np
import torch

from frequencyct import keys
from frequencyct.errors import require
from frequencyct.experiments import console
from frequencyct.experiments.commands.denoise.workload import GetResult, Output, Volume, Workload
from frequencyct.io import (
    arrays,
    dicom_file,
    dicom_writer,
    find_series,
    hounsfield,
    volume_files,
    volumes,
)
from frequencyct.io.hounsfield import Rescale
from frequencyct.io.padding import filled, padding
from frequencyct.io.series import Pixels, Series
from frequencyct.scan import Device, ImageScan, Scan
from frequencyct.tomography import Geometry
from frequencyct.tomography.geometry import PixelSize
from frequencyct.units import AIR_HU, MU_WATER

_METAL_HU = 4000  # A CT slice holds little above this.
_FORMAT_NAMES: dict[object, str] = {
    None: "DICOM",
    volume_files.Nifti: ".nii or .nii.gz",
    volume_files.Itk: ".mhd, .mha, .nrrd or .nhdr",
}


@dataclass(frozen=True)
class ImageOptions:
    """How to read images. See docs/denoise.md."""

    hu_scale: float | None = None
    hu_offset: float | None = None
    pixel_mm: float | tuple[float, float] | None = None
    units: Literal["hu", "other"] = "hu"
    variable: str | None = None
    slice_axis: int | None = None

    def __post_init__(self) -> None:
        require(self.slice_axis in (None, 0, 1, 2), "slice_axis must be 0, 1 or 2")
        require(
            self.rescale == Rescale() or self.units == "hu",
            "hu_scale and hu_offset give HU, so they cannot go with units=other",
        )

    @property
    def rescale(self) -> Rescale:
        """From the file's values to HU."""
        return Rescale(self.hu_scale, self.hu_offset)


def of_series(
    source: Path, target: Path, given: ImageOptions, device: Device, how: str, key: str
) -> Workload:
    """The workload for DICOM and volume files.

    A folder's results go under ``target``, with the names and units of their sources. ``how``
    describes the method in the files' headers, and new DICOM UIDs follow from ``key``.
    """
    rescale = given.rescale
    catalog = find_series(source, pixel_mm=given.pixel_mm, **asdict(rescale))
    if left_out := catalog.left_out_summary():
        console.err.print(f"Left out {catalog.left_out.total()} ({left_out}).")
    # Of real pairs, the low-dose images are the ones to denoise.
    paired = {low.person for low in catalog.low_dose}
    every = [*(full for full in catalog.series if full.person not in paired), *catalog.low_dose]
    require(
        not given.pixel_mm or any(map(_is_array, every)),
        "pixel_mm= is only for slices in NumPy, TIFF or MATLAB files",
    )
    for series in every:
        _require_usable(series)
    pixels = lru_cache(maxsize=1)(lambda v: every[v].read(range(len(every[v]))))

    def scan(v: int, index: int) -> Scan:
        return _scan(pixels(v)[index], every[v].pixel_mm, device)

    def write_slice(v: int, index: int, path: Path, get: GetResult) -> None:
        result = _kept_slice(pixels(v)[index], get(v, index, "image"))
        shape = arrays.open_array(every[v].files[index]).shape
        arrays.write_array(path, rescale.from_hu(result).reshape(shape))

    def write_whole(path: Path, get: GetResult) -> None:
        arrays.write_array(path, rescale.from_hu(_kept(pixels(0), get)))

    stacks = [Volume(series.positions_mm, partial(scan, v)) for v, series in enumerate(every)]
    places: dict[Path, list[tuple[int, int]]] = defaultdict(list)
    for v, series in enumerate(every):
        for index, file in enumerate(series.files):
            places[file].append((v, index))
    opened = {file: volumes.open_volume(file) for file in places if volume_files.format_of(file)}
    sources = [*places, *(data for volume in opened.values() for data in volume.files[1:])]
    if target.suffix.lower() in arrays.WRITTEN:
        require(len(every) == 1, f"{source} holds {len(every)} series: make OUTPUT a folder")
        return Workload(sources, stacks, [Output(target, write_whole)])
    outputs = []
    for file, slices in places.items():
        named, (v, index) = _target(source, file, target), slices[0]
        if file in opened:
            write = partial(_write_volume, opened[file], v, pixels, rescale, how)
            outputs += [Output(part, partial(write, part)) for part in volume_files.parts(named)]
        elif _is_array(every[v]):
            outputs.append(Output(named, partial(write_slice, v, index)))
        else:
            frames, uid = _frames(file, slices), keys.digest(key, every[v].uid)
            outputs.append(Output(named, partial(_write_dicom, frames, slices, rescale, how, uid)))
    return Workload(sources, stacks, outputs)


def of_array(source: Path, target: Path, given: ImageOptions, device: Device) -> Workload:
    """The workload for an array of one slice or a stack. Other units than HU need air at 0."""
    pixel_mm, in_hu, rescale = given.pixel_mm, given.units == "hu", given.rescale
    require(
        pixel_mm,
        f"{source} does not say what it is. For slices, give their pixel size, as in "
        "pixel_mm=0.7. For projections, give --geometry FILE.",
    )
    assert pixel_mm
    stored = arrays.open_array(source, given.variable)
    axis = _slice_axis(source, stored.shape, given.slice_axis)
    require_array_target(target)
    as_stored = stored.read()
    slices = np.moveaxis(as_stored.reshape(-1, *stored.shape[-2:]), axis, 0)
    require(min(slices.shape[1:]) > 4, f"{source} has slices of only {slices.shape[1:]} pixels")
    Geometry.covering((slices.shape[1], slices.shape[2]), pixel_mm, beam="parallel")
    values = rescale.to_hu(slices)
    if in_hu and not rescale.vouches:
        plausible = not hounsfield.lacks_air_and_fat(values) and np.mean(values > _METAL_HU) < 0.05
        require(
            plausible and hounsfield.misplaced_air(values[len(values) // 2]) is None,
            f"{source} has values from {values.min():g} to {values.max():g}, which do not look "
            f"like HU. {hounsfield.REMEDY} For units with air at 0, give units=other.",
        )
    # Methods expect the attenuation of a body, so other units are scaled to that.
    unit = 1.0 if in_hu else float(np.quantile(values[:: len(values) // 8 + 1], 0.99)) / MU_WATER
    require(unit > 0, f"{source} is mostly 0 or less, so it holds nothing to denoise")

    def scan(index: int) -> Scan:
        if in_hu:
            return _scan(np.where(filled(values[index]), AIR_HU, values[index]), pixel_mm, device)
        return _scan(values[index] / unit, pixel_mm, device, None)

    def write(path: Path, get: GetResult) -> None:
        results = rescale.from_hu(_kept(values, lambda *place: get(*place) * unit))
        np.copyto(results, slices, where=in_hu and filled(values))
        arrays.write_array(path, np.moveaxis(results, 0, axis).reshape(stored.shape))

    sources = arrays.tiffs_in(source) if source.is_dir() else [source]
    return Workload(sources, [Volume(range(len(values)), scan)], [Output(target, write)])


def require_array_target(target: Path) -> None:
    """Refuse a name that no array can be written to."""
    require(
        target.suffix.lower() in arrays.WRITTEN,
        f"{target}: this result is an array, so its name must end in "
        f"{' or '.join(arrays.WRITTEN[:2])}",
    )


def _is_array(series: Series) -> bool:
    return series.files[0].suffix.lower() == ".npy"


def _require_usable(series: Series) -> None:
    file = series.files[0]
    arrays.require_room(file, len(series) * math.prod(series.shape))
    require(
        series.unsuitable != volumes.CORONAL,
        f"{file} holds coronal or sagittal slices, and a volume is denoised in axial ones. Give "
        "the axial series, or save these slices as an array (slices, rows, columns).",
    )
    require(
        series.unsuitable in (None, "not axial"),
        f"{file} is no CT image in HU ({series.unsuitable})",
    )


def _slice_axis(source: Path, shape: tuple[int, ...], given: int | None) -> int:
    """The first axis, unless the shape suggests the last. Then the user must say."""
    require(
        len(shape) in (2, 3),
        f"{source} has the shape {shape}. Give one slice, or (slices, rows, columns).",
    )
    if len(shape) == 2:
        return 0
    looks_last = shape[0] == shape[1] != shape[2] or 2 * shape[2] < min(shape[:2])
    require(
        given is not None or not looks_last,
        f"{source} has the shape {shape}, which looks like (rows, columns, slices). If so, give "
        "slice_axis=2. If it is (slices, rows, columns), give slice_axis=0.",
    )
    return given or 0


def _scan(
    hu: Pixels, pixel_mm: PixelSize, device: Device, mu_water: float | None = MU_WATER
) -> Scan:
    """Any re-projection is in parallel beam, which takes an image of any width."""
    shape, bins = (len(hu), hu.shape[1]), math.ceil(math.hypot(*hu.shape))
    geometry = Geometry.covering(shape, pixel_mm, beam="parallel", bins=bins)
    return ImageScan(torch.tensor(hu, dtype=torch.float32, device=device), geometry, mu_water)


def _kept(given: Pixels, get: GetResult, volume: int = 0) -> Pixels:
    """A volume's results, with the given values outside each slice's circle."""
    return np.stack([_kept_slice(hu, get(volume, k, "image")) for k, hu in enumerate(given)])


def _kept_slice(given: Pixels, result: Pixels) -> Pixels:
    return np.where(padding(given), given, result)


def _target(source: Path, file: Path, target: Path) -> Path:
    if source.is_dir():
        require(
            not (
                target.is_file()
                or volume_files.format_of(target)
                or target.suffix.lower() == ".dcm"
            ),
            f"{source} is a folder, so OUTPUT must be one too, or a .npy or .tif file",
        )
        return target / file.relative_to(source)
    if target.is_dir():
        return target / file.name
    kind = volume_files.format_of(file)
    require(
        kind == volume_files.format_of(target),
        f"{target}: a result has its source's format, {_FORMAT_NAMES[kind]}, "
        "or is a .npy or .tif file",
    )
    return target


def _frames(file: Path, slices: list[tuple[int, int]]) -> list[dicom_file.Frame]:
    """The file's frames, in the order of ``slices``."""
    header = dicom_file.read_header(file)
    assert not isinstance(header, str)
    require(
        len(header) == len(slices) and len({v for v, _ in slices}) == 1,
        f"{file} holds several stacks or phases. Export one of them.",
    )
    return sorted(header, key=lambda frame: frame.position_mm)


def _write_dicom(
    frames: list[dicom_file.Frame],
    slices: list[tuple[int, int]],
    rescale: Rescale,
    how: str,
    key: str,
    path: Path,
    get: GetResult,
) -> None:
    results = [get(*place, "image") for place in slices]
    dicom_writer.write_derived(path, frames, results, how, key, rescale)


def _write_volume(
    file: volume_files.VolumeFile,
    volume: int,
    pixels: Callable[[int], Pixels],
    rescale: Rescale,
    how: str,
    part: Path,
    path: Path,
    get: GetResult,
) -> None:
    values = volumes.with_slices(file, _kept(pixels(volume), get, volume), rescale)
    file.write_like(path, values, f"For research. {how}", part)
