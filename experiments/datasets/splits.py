"""The folders train/, tune/ and test/, kept apart."""

import warnings
from dataclasses import replace
from pathlib import Path
from typing import get_args

from frequencyct.errors import require
from frequencyct.experiments.config.selection import Split
from frequencyct.io import Catalog, find_series


class Splits:
    """The splits under one root. A folder's headers are read once, and only if they matter."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self.held: list[Split] = [name for name in get_args(Split) if (root / name).is_dir()]
        self._catalogs: dict[Split, Catalog] = {}

    def __bool__(self) -> bool:
        return "test" in self.held and len(self.held) > 1

    def filled(self, split: Split) -> bool:
        return bool(self) and split in self.held and any((self.root / split).glob("[!.]*"))

    def read(self, split: Split) -> Catalog:
        """The split's series, none of which belongs to a patient of a later split.

        A patient under one ID in both is a mistake, and an error. One study under two IDs is how
        archives publish, and nothing that a user could see: it is left out of the earlier split.
        """
        if split not in self._catalogs:
            catalog = find_series(self.root / split)
            for later in filter(self.filled, self.held[self.held.index(split) + 1 :]):
                catalog = self._apart(catalog, split, later)
            self._catalogs[split] = catalog
        return self._catalogs[split]

    def _apart(self, catalog: Catalog, split: Split, later: Split) -> Catalog:
        others = self.read(later).series
        people = {one.person for one in others}
        shared = sorted({one.patient for one in catalog.series if one.person in people})
        require(
            not shared,
            f"{split}/ and {later}/ both hold {', '.join(shared)}. Keep each patient in one split, "
            "or if these are different people, give them different IDs or file names.",
        )
        studies = {one.study: one.patient for one in others if one.study}
        twins = {one.patient: studies[one.study] for one in catalog.series if one.study in studies}
        for patient, twin in twins.items():
            warnings.warn(
                f"{patient} is left out of {split}/: its study is {twin}'s in {later}/",
                stacklevel=2,
            )
        series = [one for one in catalog.series if one.patient not in twins]
        require(series, f"every patient in {split}/ is also in {later}/. Give it others.")
        return replace(catalog, series=series)
