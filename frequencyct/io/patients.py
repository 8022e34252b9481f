"""The patients that a `Dataset` lists, as series."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from frequencyct import keys
from frequencyct.dataset import Patient, paths_in
from frequencyct.errors import require
from frequencyct.io import hounsfield
from frequencyct.io.folder import catalogue, walk
from frequencyct.io.hounsfield import Rescale
from frequencyct.io.series import Catalog, Pixels, Series, in_order, pseudonym, reading


def read_patients(patients: Sequence[Patient], public: bool, rescale: Rescale) -> Catalog:
    """Their series. A label is the ID if that is ``public``, and else a pseudonym from pixels."""
    left_out: Counter[str] = Counter()
    full_dose: list[tuple[str, Series]] = []
    low_dose: list[tuple[str, Series]] = []
    for patient in patients:
        for images, found in ((patient.images, full_dose), (patient.low_dose, low_dose)):
            if images is not None:
                catalog = _catalog(images, patient, rescale)
                found += [(patient.id, series) for series in catalog.series]
                left_out += catalog.left_out
    labels: dict[str, str] = {}
    for name, series in full_dose:
        label = name if public else _pseudonym(series)
        labels[name] = min(label, labels.get(name, label))

    def named(name: str, series: Series) -> Series:
        return replace(
            series,
            patient=labels[name],
            patient_id="" if public else name,
            identified=not public,
            person=keys.digest(name),
        )

    lows = [named(*item) for item in low_dose]
    return Catalog(in_order(named(*item) for item in full_dose), left_out, lows)


def _pseudonym(series: Series) -> str:
    """A volume file has one from its pixels already."""
    if series.patient.startswith("patient-") and not series.instances:
        return series.patient
    return pseudonym(series.read([len(series) // 2]))


def _catalog(images: Any, patient: Patient, rescale: Rescale) -> Catalog:
    if isinstance(images, Series):
        return Catalog([images], Counter())
    if not (paths := paths_in(images)):
        return Catalog([_of_array(images, patient, rescale)], Counter())
    seen: set[Path] = set()
    files = [file for path in paths for file in walk(path, seen)]
    catalog = catalogue(files, None, rescale, patient.pixel_mm)
    require(
        catalog.series,
        f"{paths[0]} has no axial CT slice in HU ({catalog.left_out_summary() or 'it is empty'}). "
        "For another format, read it in your dataset class and give the array.",
    )
    return catalog


def _of_array(array: Any, patient: Patient, rescale: Rescale) -> Series:
    name = Path(f"{patient.id}'s array")
    require(
        len(array.shape) in (2, 3) and all(array.shape),
        f"{name} has the shape {array.shape}. Give one slice, or (slices, rows, columns).",
    )
    slices = array if len(array.shape) == 3 else [array]

    def decode(indices: Sequence[int]) -> Pixels:
        with reading(name):
            return rescale.to_hu(np.stack([np.asarray(slices[index]) for index in indices]))

    count, sample = len(slices), decode([len(slices) // 2])[0]
    row_mm, column_mm = np.broadcast_to(patient.pixel_mm or 0, 2).astype(float).tolist()
    series = Series(
        pseudonym(sample),
        keys.digest(sample, count),
        (len(sample), sample.shape[1]),
        (row_mm, column_mm),
        tuple(index * patient.spacing_mm for index in range(count)),
        (name,) * count,
        decode,
        thickness_mm=patient.spacing_mm if count > 1 else None,
    )
    hounsfield.require_air_or_fat(name, sample, rescale)
    return hounsfield.checked(series, sample, rescale)
