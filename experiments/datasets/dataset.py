"""One dataset under a user's selection: who is in which split, and which slices are picked."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import groupby, product
from typing import Any

from frequencyct import options
from frequencyct.errors import require
from frequencyct.experiments import console
from frequencyct.experiments.config.overrides import spell_all
from frequencyct.experiments.config.selection import Selection, Split
from frequencyct.experiments.console import counted
from frequencyct.experiments.datasets import pairs
from frequencyct.experiments.datasets.holdings import Folder, Holding, Named
from frequencyct.experiments.datasets.selection import Pick, evenly
from frequencyct.experiments.datasets.slice_list import Listed
from frequencyct.experiments.store.plan import About
from frequencyct.io import Catalog, Series

PATIENT_OPTIONS: dict[Split, str] = {
    "test": "patients",
    "train": "training_patients",
    "tune": "tuning_patients",
}
GENERATED = ("demo", "task-phantom", "lung")
"""The datasets that need no files."""

_SHOWN = 10  # Patients that a message names.


class Dataset:
    """Headers are read when a split is first asked for.

    Attributes:
        split: The one that is scored.
        chosen: The options that the user set.
        listed: The slice list's lines that may be its own. Without any it picks slices itself.
    """

    def __init__(
        self,
        name: str,
        holding: Holding,
        split: Split,
        chosen: Mapping[str, Any],
        listed: Sequence[Listed] = (),
    ) -> None:
        self.name, self.holding, self.split, self.chosen = name, holding, split, chosen
        self.layout = holding.layout if isinstance(holding, Named) else None
        defaults = self.layout.defaults if self.layout else {}
        self.selection = options.build(Selection, {**defaults, **chosen}, f"datasets.{name}")
        self.listed = [line for line in listed if line.dataset in ("", name)]
        self._catalogs: dict[Split, Catalog] = {}
        self._paired: dict[Split, list[Pick]] = {}
        if self.layout and self.layout.prefers:
            free = [
                {k: v for k, v in one.items() if k not in chosen} for one in self.layout.prefers
            ]
            preferred = [replace(self.selection, **one) for one in free]
            tries = product((self.patients(split), self.patients("train")), preferred)
            held = (one for patients, one in tries if holding.read(split, patients, one).series)
            self.selection = next(held, self.selection)

    @property
    def has_pairs(self) -> bool:
        if self.layout:
            return self.layout.has_pairs
        return isinstance(self.holding, Folder) and bool(self.holding.low)

    @property
    def as_preferred(self) -> bool:
        """Whether its series have the thickness and kernel that its layout asks for first."""
        usual = Selection(**self.layout.prefers[0]) if self.layout and self.layout.prefers else None
        return not usual or all(map(usual.admits, self.catalog(self.split).series))

    @property
    def has_splits(self) -> bool:
        return not isinstance(self.holding, Folder) or bool(self.holding.splits or self._others())

    def patients(self, split: Split) -> list[str]:
        """No test patient is in another split, and no patient trains while being tuned on."""
        given: list[str] | None = getattr(self.selection, PATIENT_OPTIONS[split])
        if isinstance(self.holding, Folder) and self.holding.splits:
            return self.holding.patients(split) if given is None else given
        if split == "test":
            if given is None and self.listed and self.split == "test":
                given = list(dict.fromkeys(line.patient for line in self.listed))
            shared = set(given or (self.holding.patients(split) if self.layout else ()))
            shared &= self._others()
            require(
                not shared,
                f"{self.name}: {_some(sorted(shared))} would be tested on, and also trained or "
                "tuned on. Keep each patient in one split.",
            )
            taken = self._others()
        else:
            taken = set(self.patients("test"))
            taken |= set(self.patients("tune") if (split, self.split) == ("train", "tune") else ())
        own = self.holding.patients(split) if given is None else given
        return [patient for patient in own if patient not in taken]

    def label_of(self, name: str) -> str | None:
        """The label of the scored patient whom the user calls ``name``, if it holds one."""
        scored = self.catalog(self.split).series
        return next((s.patient for s in scored if name in (s.patient, s.patient_id)), None)

    def catalog(self, split: Split) -> Catalog:
        if split not in self._catalogs:
            catalog = self.holding.read(split, self.patients(split), self.selection)
            self._catalogs[split] = catalog
            if catalog.series and self.name not in GENERATED:
                self._announce(split, catalog)
        return self._catalogs[split]

    def whole(self, split: Split, real: bool) -> list[Pick]:
        """Every slice of the split; with ``real``, every one that has a low-dose image."""
        by_patient = groupby(self.catalog(split).series, lambda series: series.patient)
        picks = [
            Pick(series, number, list(range(len(series))))
            for _, own in by_patient
            for number, series in enumerate(own)
        ]
        if real and split not in self._paired:
            self._paired[split] = self._pair(split, picks)
        return self._paired[split] if real else picks

    def scored(self, real: bool) -> list[Pick]:
        whole = self.whole(self.split, real)
        if self.selection.lesion_hu:
            lesion = self.selection.lesion_mm, self.selection.lesion_hu
            rods = self.holding.rods if isinstance(self.holding, Folder) else ()
            whole = [replace(pick, lesion=lesion, rods=rods) for pick in whole]
        if not self.listed:
            return _spread(whole, self.selection.slices_per_patient)
        picks = (replace(pick, indices=sorted({*self.lines_in(pick).values()})) for pick in whole)
        return [pick for pick in picks if pick.indices]

    def training(self, real: bool) -> list[Pick]:
        return _spread(self.whole("train", real), self.selection.training_slices_per_patient)

    def outside_test(self, real: bool) -> list[Pick]:
        """The training and tuning patients. A folder without splits has no test set to spare."""
        splits: list[Split] = ["train", "tune"] if self.has_splits else ["test"]
        return [pick for split in splits for pick in self.whole(split, real)]

    def lines_in(self, pick: Pick) -> dict[Listed, int]:
        own = (line for line in self.listed if line.patient == pick.series.patient)
        found = {line: line.index_in(pick.series, pick.number) for line in own}
        held = set(pick.indices)
        return {line: index for line, index in found.items() if index is not None and index in held}

    def absent(self, real: bool) -> str:
        """Why there is nothing to score and how to mend it, or nothing."""
        if self.scored(real):
            return ""
        source = f" {self.layout.source}" if self.layout else ""
        if self.catalog(self.split).series and real and not self.whole(self.split, True):
            return f"no slice has a low-dose image of the same anatomy, position and grid.{source}"
        if isinstance(self.holding, Named) and not self.holding.places:
            return f"it is not under --data.{source}"
        wanted, option = self.patients(self.split), PATIENT_OPTIONS[self.split]
        if held := self.holding.read(self.split, wanted, Selection()).series:
            if self.catalog(self.split).series:
                return "it holds none of the listed slices."
            asked = {
                name: self.chosen[name]
                for name in ("thickness_mm", "kernel")
                if name in self.chosen
            }
            return f"no series has {spell_all(asked)}. It has {reconstructions(held)}."
        return (
            f"none of its {self.split} patients ({_some(wanted)}) is under --data.{source} "
            f"Or name others with datasets.{self.name}.{option}=[A,B]."
        )

    def about(self) -> About:
        if not self.layout:
            return About(self.name, self.name)
        departures = []
        for split in self._catalogs:
            fixed = self.holding.patients(split)
            found = {series.patient for series in self._catalogs[split].series}
            if found - set(fixed):
                departures.append(f"other {split} patients than the fixed ones")
            elif len(found) < len(fixed):
                departures.append(f"{len(found)} of its {len(fixed)} fixed {split} patients")
        if self.layout.name != self.layout.published:
            departures.insert(0, "another dataset than the paper's")
        changed = {
            name: value
            for name, value in self.chosen.items()
            if name not in (*PATIENT_OPTIONS.values(), "size")
            and value != self.layout.defaults.get(name)
        }
        departures += filter(None, [spell_all(changed), "a slice list" * bool(self.listed)])
        departures += ["another thickness or kernel"] * (not self.as_preferred)
        departures += [f"split={self.split}"] * (self.split != "test")
        return About(self.name, self.layout.title, self.layout.published, departures)

    def _others(self) -> set[str]:
        return {*(self.selection.training_patients or ()), *(self.selection.tuning_patients or ())}

    def _pair(self, split: Split, picks: list[Pick]) -> list[Pick]:
        paired = []
        for pick in picks:
            if twin := pairs.twin_of(pick.series, self.holding.low_dose(split, pick.series)):
                if not self.layout:
                    pairs.require_noisier(pick.series, twin)
                paired.append(replace(pick, indices=list(twin.indices), twin=twin))
        lone = {pick.series.patient for pick in picks} - {pick.series.patient for pick in paired}
        if lone and paired:
            message = f"{self.name}: no low-dose images match {_some(sorted(lone))}: left out"
            warnings.warn(message, stacklevel=2)
        return paired

    def _announce(self, split: Split, catalog: Catalog) -> None:
        found = {one.patient for one in catalog.series}
        line = f"{self.name}: found {counted(sum(map(len, catalog.series)), 'slice')} of "
        line += counted(len(found), "patient") + (f" in {split}/." if self.has_splits else ".")
        if left_out := catalog.left_out_summary():
            line += f" Left out {catalog.left_out.total()} ({left_out})."
        if self.layout:
            line = line.replace(f"{split}/", f"the {split} split")
            missing = [one for one in self.holding.patients(split) if one not in found]
            if missing and self.patients(split) == self.holding.patients(split):
                line += f" Absent: {_some(missing)}."
        console.err.print(console.one_line(line))


def reconstructions(series: Sequence[Series]) -> str:
    kinds = {f"{one.thickness_mm or 0:g} mm {one.kernel}".strip() for one in series}
    return _some(sorted(kinds))


def _spread(whole: list[Pick], count: int | None) -> list[Pick]:
    if count is None:
        return whole
    longest = (next(own) for _, own in groupby(whole, lambda pick: pick.series.patient))
    return [replace(pick, indices=evenly(pick.indices, count)) for pick in longest]


def _some(names: Sequence[str]) -> str:
    more = f" and {len(names) - _SHOWN} more" if len(names) > _SHOWN else ""
    return ", ".join(names[:_SHOWN]) + more
