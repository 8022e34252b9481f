"""The checks that any dataset should pass. The current folder stands for ``--data``."""

from collections.abc import Iterator
from pathlib import Path

from frequencyct.dataset import Dataset, Patient, paths_in, patients_of
from frequencyct.errors import Declined
from frequencyct.io.hounsfield import Rescale
from frequencyct.io.patients import read_patients
from frequencyct.testing.verdicts import Finding, Verdict, in_case, verdict


def findings(dataset: Dataset) -> list[Finding]:
    """The outcome of each check. Only the first patient of each split is read."""
    return list(in_case("current folder", _checks(dataset)))


def _checks(dataset: Dataset) -> Iterator[Verdict]:
    patients, again = (patients_of(dataset, [Path.cwd()]) for _ in range(2))
    if not patients:
        raise Declined("it lists no patient. Run the check in the folder that you give as --data.")
    yield verdict("splits", None)
    changed = sorted(map(_identity, patients)) != sorted(map(_identity, again))
    yield verdict("repeatable", changed and "two calls gave other patients or splits: use a seed")
    untested = all(patient.split != "test" for patient in patients)
    yield verdict("test set", untested and "no patient is in the test split")
    firsts = {patient.split: patient for patient in reversed(patients)}
    catalog = read_patients(list(firsts.values()), dataset.public, Rescale())
    for series in (*catalog.series, *catalog.low_dose):
        series.read([0, len(series) - 1])
    yield verdict("readable", None)
    windows = [series.window_hu for series in catalog.series if series.window_hu]
    yield verdict("units", windows and f"its images were clipped to {windows[0]} HU")
    grids = {(series.person, series.shape) for series in catalog.series}
    lone = any((low.person, low.shape) not in grids for low in catalog.low_dose)
    yield verdict("pairs", lone and "low-dose images have another shape than the full-dose ones")


def _identity(patient: Patient) -> tuple[str, str, list[Path]]:
    return patient.id, patient.split, sorted(paths_in(patient.images))
