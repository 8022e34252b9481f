"""The splits train, tune and test of a user's own data, with no patient in two of them."""

import warnings
from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import get_args

from frequencyct.errors import require
from frequencyct.experiments.config.selection import Split
from frequencyct.io import Catalog

SPLITS: tuple[Split, ...] = get_args(Split)
"""In their order: nothing in one may also be in a later one."""


def split_folders(root: Path) -> dict[Split, Path]:
    """The folders train/, tune/ and test/, in any case, if there is test/ and one of the others."""
    found: dict[Split, Path] = {}
    folders = sorted(filter(Path.is_dir, root.iterdir())) if root.is_dir() else []
    for split in SPLITS:
        named = [folder for folder in folders if folder.name.lower() == split]
        require(len(named) < 2, f"{root} has two {split} folders. Put their patients in one.")
        if named:
            found[split] = named[0]
    return found if "test" in found and len(found) > 1 else {}


class Splits:
    """A user's own splits. The headers of each are read once, when they are first needed.

    Args:
        places: What messages call each split that has patients.
        find: Reads the headers of one of them.
    """

    def __init__(self, places: Mapping[Split, str], find: Callable[[Split], Catalog]) -> None:
        self.places, self._find = places, find
        self._catalogs: dict[Split, Catalog] = {}

    def read(self, split: Split) -> Catalog:
        """The split's series, none of which belongs to a patient of a later split.

        A patient under one ID in both is a mistake, and an error. One study under two IDs is how
        archives publish, and nothing that a user could see: it is left out of the earlier split.
        """
        if split not in self._catalogs:
            catalog = self._find(split)
            for later in SPLITS[SPLITS.index(split) + 1 :]:
                if later in self.places:
                    catalog = self._apart(catalog, split, later)
            self._catalogs[split] = catalog
        return self._catalogs[split]

    def _apart(self, catalog: Catalog, split: Split, later: Split) -> Catalog:
        here, there, others = self.places[split], self.places[later], self.read(later).series
        people = {other.person for other in others}
        shared = sorted({series.patient for series in catalog.series if series.person in people})
        require(
            not shared,
            f"{here} and {there} both hold {', '.join(shared)}. Keep each patient in one split, "
            "or if these are different people, give them different IDs or file names. "
            "`frequencyct patients --data DIR` on one split's folder shows each label's files.",
        )
        studies = {other.study: other.patient for other in others if other.study}
        twins = {s.patient: studies[s.study] for s in catalog.series if s.study in studies}
        for patient, twin in twins.items():
            warnings.warn(
                f"{patient} is left out of {here}: its study is {twin}'s in {there}", stacklevel=2
            )
        kept = [series for series in catalog.series if series.patient not in twins]
        require(kept, f"every patient in {here} is also in {there}. Give it others.")
        return replace(catalog, series=kept)
