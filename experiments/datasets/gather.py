"""From the folders that a user gave to the datasets that an experiment names."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from importlib.resources import files
from itertools import zip_longest
from pathlib import Path
from typing import Any

from frequencyct import options
from frequencyct.errors import InputError, require
from frequencyct.experiments.config.paths import Paths
from frequencyct.experiments.config.selection import FOLDERS, Selection, Split
from frequencyct.experiments.datasets import holdings, slice_list
from frequencyct.experiments.datasets.dataset import GENERATED, PATIENT_OPTIONS, Dataset
from frequencyct.experiments.datasets.holdings import Folder, Holding, Named
from frequencyct.experiments.datasets.layouts import LAYOUTS
from frequencyct.experiments.datasets.lungs import Lungs
from frequencyct.experiments.datasets.measured import Measured, holds_projections
from frequencyct.io import Catalog, Series, read_series
from frequencyct.simulate import lesions

_DEMO_FILE = "explicit_VR-UN.dcm"


class Demo(Folder):
    def __init__(self) -> None:
        super().__init__(Path(str(files("data_store"))) / "data" / _DEMO_FILE, None)
        (self.series,) = read_series(self.root)
        self._whole = Catalog([replace(self.series, patient="abdomen")], Counter())


class Phantom(Folder):
    def __init__(self) -> None:
        super().__init__(Path(__file__), None)
        hu, pixel_mm, self.rods = lesions.phantom()
        shape, files = (len(hu), hu.shape[1]), (Path("phantom"),)
        series = Series(
            "water", "water", shape, pixel_mm, (0.0,), files, lambda at: hu[None][list(at)]
        )
        self._whole = Catalog([series], Counter())


def gather(
    names: Sequence[str], paths: Paths, split: Split, chosen: Mapping[str, Mapping[str, Any]]
) -> dict[str, list[Dataset]]:
    """The datasets that each name stands for. ``chosen`` has each one's options, and "" all's."""
    held = _holdings(names, paths, split)
    for name in filter(None, chosen):
        options.require_known("dataset", name, {*held, *LAYOUTS, "lung"})
    listed = slice_list.read(paths.slices) if paths.slices else []
    datasets = {
        name: Dataset(name, holding, split, {**chosen.get("", {}), **chosen.get(name, {})}, listed)
        for name, holding in held.items()
    }
    folders = [one for one in datasets.values() if not (one.layout or one.name in GENERATED)]
    for dataset in folders:
        require(
            split == "test" or dataset.has_splits,
            f"split={split} needs the folders {split}/ and test/ in {dataset.name}, or "
            f"dataset.{PATIENT_OPTIONS[split]}=[A,B]",
        )
    found = {name: folders if name == FOLDERS else [datasets[name]] for name in names}
    used = list(dict.fromkeys(one for own in found.values() for one in own))
    _check_patients(used, chosen)
    _check_listed(used, listed)
    return found


def _holdings(names: Sequence[str], paths: Paths, split: Split) -> dict[str, Holding]:
    kinds: list[Callable[[], Holding]] = [Demo, Phantom, Lungs]
    makers = dict(zip(GENERATED, kinds, strict=True))
    held: dict[str, Holding] = {name: makers[name]() for name in names if name in makers}
    if not (others := [name for name in names if name not in held]):
        if "lung" not in held:
            require(not paths.data, f"{names[0]} brings its own slice: drop it, or drop --data")
            require(
                split == "test", f"the demo has no {split} patients. Give a folder with --data."
            )
        return held
    if held and not paths.data and all(name in LAYOUTS for name in others):  # They are absent.
        return held | {name: Named(LAYOUTS[name], {}) for name in others}
    return held | _from_files(others, paths, split)


def _from_files(names: Sequence[str], paths: Paths, split: Split) -> dict[str, Holding]:
    named = [name for name in names if name in LAYOUTS]
    sources = "".join(f" {LAYOUTS[name].title}: {LAYOUTS[name].source}" for name in named)
    require(paths.data, f"this experiment needs slices: give a folder with --data DIR.{sources}")
    require(
        len(paths.low_dose) in (0, len(paths.data)),
        "give one --low-dose folder for each --data folder, in the same order",
    )
    places = holdings.search(paths.data) if named else {}
    held: dict[str, Holding] = {name: Named(LAYOUTS[name], places[name]) for name in named}
    own = [name for name in names if name not in LAYOUTS]
    require(
        own or not paths.low_dose, "--low-dose goes with your own folders: drop it, or dataset="
    )
    if not own:
        return held
    roots = dict(zip_longest(paths.data, paths.low_dose))
    if FOLDERS not in own:  # A mistyped name should not cost a pass over every header.
        for name in own:
            known = {*LAYOUTS, *(root.resolve().name for root in roots), *(r.name for r in roots)}
            options.require_known("dataset", name, known)
    for root in {root.resolve(): root for root in roots}.values():
        measured = paths.geometry or (not roots[root] and holds_projections(root))
        folder = Measured(root, paths.geometry) if measured else Folder(root, roots[root])
        if FOLDERS in own:
            stem = folder.name(split)
            held[stem if stem not in (*held, *GENERATED) else f"{stem}-{len(held) + 1}"] = folder
        else:
            held |= {name: folder for name in own if name in (root.name, root.resolve().name)}
    return held


def _check_patients(datasets: Sequence[Dataset], chosen: Mapping[str, Mapping[str, Any]]) -> None:
    """A patient who is named must be in a dataset that the option is for."""
    for name, values in chosen.items():
        own = [one for one in datasets if name in ("", one.name)]
        for split, option in PATIENT_OPTIONS.items():
            if not (own and values.get(option)):
                continue
            found = {
                series.patient
                for one in own
                for series in one.holding.read(split, values[option], Selection()).series
            }
            for patient in values[option]:
                if patient not in found:
                    known = {other for one in own for other in _known(one.holding, split)}
                    require(patient not in known, f"{option}: {patient} has no series to use")
                    raise InputError(f"{option}: {options.unknown('patient', patient, known)}")


def _known(holding: Holding, split: Split) -> list[str]:
    if isinstance(holding, Named):
        return list(holding.places)
    return holding.patients(split) or holding.patients("test")


def _check_listed(datasets: Sequence[Dataset], listed: Sequence[slice_list.Listed]) -> None:
    if not listed:
        return
    picks = [(one, pick) for one in datasets for pick in one.whole(one.split, False)]
    found = {line for one, pick in picks for line in one.lines_in(pick)}
    for line in listed:
        if line.dataset:
            known = {*LAYOUTS, *(one.name for one in datasets)}
            require(
                line.dataset in known,
                f"{line.where}: {options.unknown('dataset', line.dataset, known)}",
            )
        own = [one for one in datasets if line.dataset in ("", one.name)]
        if own and line not in found:
            known = {patient for one in own for patient in _known(one.holding, one.split)}
            cause = (
                f"there is no {line}. Both count from 0."
                if line.patient in known
                else options.unknown("patient", line.patient, known)
            )
            raise InputError(f"{line.where}: {cause}")
    names = ", ".join(one.name for one in datasets)
    require(found, f"--slices lists only other datasets than this sweep's: {names}")
