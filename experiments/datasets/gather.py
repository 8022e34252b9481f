"""From the folders that a user gave to the datasets that an experiment names."""

import os
import re
from collections.abc import Mapping, Sequence
from itertools import chain, count, zip_longest
from pathlib import Path
from typing import Any

from frequencyct import options
from frequencyct.errors import InputError, require
from frequencyct.experiments.config.paths import Paths
from frequencyct.experiments.config.selection import FOLDERS, Selection, Split
from frequencyct.experiments.datasets import slice_list
from frequencyct.experiments.datasets.dataset import GENERATED, PATIENT_OPTIONS, SelectedDataset
from frequencyct.experiments.datasets.described import ClassSource
from frequencyct.experiments.datasets.discovery import find_patients
from frequencyct.experiments.datasets.generated import Demo, Phantom
from frequencyct.experiments.datasets.lungs import GeneratedLungs, LungSource
from frequencyct.experiments.datasets.measured import ProjectionFolder, holds_projections
from frequencyct.experiments.datasets.named import NAMED_DATASETS, NamedDataset
from frequencyct.experiments.datasets.series_sources import Folder, NamedSource, SeriesSource
from frequencyct.registry import Registry

_UNNAMED = "data"


Classes = Mapping[str, type[Any]]
Options = Mapping[str, Mapping[str, Any]]
"""Each dataset's options by its name, and every dataset's under the empty name."""


def gather(
    names: Sequence[str], paths: Paths, split: Split, chosen: Options, registry: Registry
) -> dict[str, list[SelectedDataset]]:
    """The datasets that each name stands for. ``split`` is the split that is scored."""
    listed = slice_list.read(paths.slices) if paths.slices else []
    classes = registry.datasets
    registered = _registered([name for name in names if name in classes], paths, chosen, classes)
    _require_data(names, paths, split, classes)
    found = {
        name: [SelectedDataset(name, source, split, selected, listed)]
        for name, (source, selected) in registered.items()
    }
    known = {*classes, *_folder_names(paths)}
    if others := [name for name in names if name not in found]:
        folders = _folders(others, paths, split, chosen, listed, {*found, *GENERATED}, known)
        for name in others:
            found[name] = [folder for folder in folders if name in (FOLDERS, *folder.names)]
            require(found[name], options.unknown("dataset", name, known))
    else:
        require(not paths.low_dose, "--low-dose goes with your own folders: drop it, or dataset=")
    used = list(dict.fromkeys(dataset for name in names for dataset in found[name]))
    known = {*classes, *(name for dataset in used for name in dataset.names)}
    for name in filter(None, chosen):
        options.require_known("dataset", name, known)
    _check_patients([dataset for dataset in used if not dataset.failed], chosen)
    if not any(dataset.failed for dataset in used):
        _check_listed(used, listed)
    return {name: found[name] for name in names}


def _options(chosen: Options, *names: str) -> dict[str, Any]:
    return {key: value for name in ("", *names) for key, value in chosen.get(name, {}).items()}


def _registered(
    names: Sequence[str], paths: Paths, chosen: Options, classes: Classes
) -> dict[str, tuple[SeriesSource, dict[str, Any]]]:
    """For each name, where its series come from, and the options that are not its class's."""
    places = find_patients(paths.data, NAMED_DATASETS) if NAMED_DATASETS.keys() & names else {}
    found: dict[str, tuple[SeriesSource, dict[str, Any]]] = {}
    for name in names:
        declared = options.declared(classes[name])
        fields = {key: value for key, value in chosen.get(name, {}).items() if key in declared}
        rest = {key: value for key, value in chosen.get(name, {}).items() if key not in declared}
        selected = _options(chosen) | rest
        reading = options.build(Selection, selected, f"datasets.{name}")
        dataset = options.build(classes[name], fields, f"datasets.{name}")
        if isinstance(dataset, NamedDataset):
            source: SeriesSource = NamedSource(dataset, places[name], reading)
        elif isinstance(dataset, GeneratedLungs):  # `dataset.size` sets its size too.
            selected |= fields
            source = LungSource(GeneratedLungs(fields.get("size", reading.size)))
        else:
            source = ClassSource(dataset, paths.data, reading)
        found[name] = source, selected
    return found


def _require_data(names: Sequence[str], paths: Paths, split: Split, classes: Classes) -> None:
    """Named datasets may all be absent only beside a dataset that needs no --data."""
    if set(names) <= {Demo.name, Phantom.name}:
        require(not paths.data, f"{names[0]} brings its own slice: drop it, or drop --data")
        require(split == "test", f"the demo has no {split} patients. Give a folder with --data.")
    named = [NAMED_DATASETS[name] for name in names if name in NAMED_DATASETS]
    hints = "".join(f" {dataset.title}: {dataset.how_to_get}" for dataset in named)
    require(
        paths.data or (set(names) <= classes.keys() and len(named) < len(names)),
        f"this experiment needs slices: give a folder with --data DIR.{hints}",
    )


def _folders(
    names: Sequence[str],
    paths: Paths,
    split: Split,
    chosen: Options,
    listed: Sequence[slice_list.Listed],
    taken: set[str],
    known: set[str],
) -> list[SelectedDataset]:
    """The --data folders that are asked for. A folder that may name a person is called `data`."""
    require(
        len(paths.low_dose) in (0, len(paths.data)),
        "give one --low-dose folder for each --data folder, in the same order",
    )
    lows = dict(zip_longest(paths.data, paths.low_dose))
    # A mistyped name should not cost a pass over every header.
    by_label = [name for name in names if name not in (FOLDERS, *_folder_names(paths))]
    for name in by_label:
        unknown = options.unknown("dataset", name, known)
        require(re.fullmatch(rf"{_UNNAMED}(-\d+)?", name), unknown)
    datasets: list[SelectedDataset] = []
    given_names, labels = set[str](), set(taken)
    for root in {root.resolve(): root for root in lows}.values():
        asked = [name for name in names if name in _names_of(root)]
        if not (asked or by_label or FOLDERS in names):
            continue
        given_name = _unused([*asked, *_names_of(root)][0], labels | given_names, len(datasets))
        given_names.add(given_name)
        reading = Selection(**_options(chosen, _UNNAMED * (len(lows) == 1), given_name))
        measured = paths.geometry or (not lows[root] and holds_projections(root))
        folder = (
            ProjectionFolder(root, paths.geometry)
            if measured
            else Folder(root, lows[root], reading)
        )
        hidden = reading.labels != "original" and folder.is_identified(split)
        others = _folder_names(paths) - {given_name}
        label = _unused(_UNNAMED, labels | others, len(datasets)) if hidden else given_name
        labels.add(label)
        dataset = SelectedDataset(
            label, folder, split, _options(chosen, label, given_name), listed, given_name
        )
        require(
            split in folder.splits.places
            if folder.splits
            else split == "test" or dataset.has_splits,
            f"split={split} needs the folders {split}/ and test/ in {root}, or "
            f"dataset.{PATIENT_OPTIONS[split]}=[A,B]",
        )
        datasets.append(dataset)
    return datasets


def _names_of(root: Path) -> list[str]:
    return [Path(os.path.normpath(root.absolute())).name, root.resolve().name]


def _folder_names(paths: Paths) -> set[str]:
    return {name for root in paths.data for name in _names_of(root)}


def _unused(name: str, taken: set[str], earlier: int) -> str:
    """The name, or if it is taken, the name and the folder's number."""
    numbered = (f"{name}-{number}" for number in count(earlier + 1))
    return next(tried for tried in chain([name], numbered) if tried not in taken)


def _check_patients(datasets: Sequence[SelectedDataset], chosen: Options) -> None:
    """A patient who is named must be in a dataset that the option is for."""
    for name, values in chosen.items():
        meant = [dataset for dataset in datasets if name in ("", *dataset.names)]
        for split, option in PATIENT_OPTIONS.items():
            for patient in (values.get(option) or ()) if meant else ():
                if not any(_holds(dataset, split, patient) for dataset in meant):
                    known = {
                        other for dataset in meant for other in dataset.source.known_patients(split)
                    }
                    require(patient not in known, f"{option}: {patient} has no series to use")
                    raise InputError(f"{option}: {_unknown_patient(patient, known)}")


def _holds(dataset: SelectedDataset, split: Split, patient: str) -> bool:
    labels = dataset.source.labels_of(split, [patient])
    return bool(dataset.source.read(split, labels, Selection()).series)


def _unknown_patient(patient: str, labels: set[str]) -> str:
    hidden = any(label.startswith("patient-") for label in labels)
    hint = " Your own IDs serve too: `frequencyct patients --data DIR` lists them." * hidden
    return options.unknown("patient", patient, labels) + hint


def _check_listed(datasets: Sequence[SelectedDataset], listed: Sequence[slice_list.Listed]) -> None:
    if not listed:
        return
    picks = [
        (dataset, pick) for dataset in datasets for pick in dataset.whole(dataset.split, False)
    ]
    found = {line for dataset, pick in picks for line in dataset.lines_in(pick)}
    names = {*NAMED_DATASETS, *(name for dataset in datasets for name in dataset.names)}
    for line in listed:
        if line.dataset and line.dataset not in names:
            raise InputError(f"{line.where}: {options.unknown('dataset', line.dataset, names)}")
        meant = [dataset for dataset in datasets if line.dataset in ("", *dataset.names)]
        if meant and line not in found:
            known = {
                patient
                for dataset in meant
                for patient in dataset.source.known_patients(dataset.split)
            }
            held = line.patient in known or any(d.label_of(line.patient) for d in meant)
            cause = f"there is no {line}. Both count from 0."
            raise InputError(
                f"{line.where}: {cause if held else _unknown_patient(line.patient, known)}"
            )
    titles = ", ".join(dataset.name for dataset in datasets)
    require(found, f"--slices lists only other datasets than this sweep's: {titles}")
