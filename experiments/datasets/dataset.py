"""One dataset under a user's selection: who is in which split, and which slices are picked."""

import warnings
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import groupby, product
from typing import Any

from frequencyct import options
from frequencyct.errors import InputError, require
from frequencyct.experiments import console
from frequencyct.experiments.config.overrides import spell_all
from frequencyct.experiments.config.selection import Selection, Split
from frequencyct.experiments.console import counted
from frequencyct.experiments.datasets import copies, pairs
from frequencyct.experiments.datasets.series_sources import SeriesSource
from frequencyct.experiments.datasets.slice_list import Listed
from frequencyct.experiments.datasets.survey import Survey
from frequencyct.experiments.store.acquisitions import Acquisition
from frequencyct.experiments.store.picks import Pick, evenly
from frequencyct.experiments.store.plan import About, Dose
from frequencyct.io import Catalog, Series
from frequencyct.io.hounsfield import Rescale

PATIENT_OPTIONS: dict[Split, str] = {
    "test": "patients",
    "train": "training_patients",
    "tune": "tuning_patients",
}
GENERATED = ("demo", "task-phantom", "lung")
"""The datasets that need no files."""

_SHOWN = 10  # Patients that a message names.


class SelectedDataset:
    """A dataset under the user's options. A split's headers are read when it is first needed.

    Attributes:
        name: What results call it.
        names: What users may call it, which includes a folder's own name. They must not be stored.
        source: Where its series come from.
        named: The public dataset that it is, if any.
        split: The split that is scored.
        chosen: The options that the user set.
        listed: The lines of the slice list that apply to it. Without any, it picks slices itself.
    """

    def __init__(
        self,
        name: str,
        source: SeriesSource,
        split: Split,
        chosen: Mapping[str, Any],
        listed: Sequence[Listed] = (),
        given_name: str | None = None,
    ) -> None:
        self.name, self.source, self.split, self.chosen = name, source, split, chosen
        self.names = {name, given_name or name}
        self.named = source.named
        defaults = self.named.defaults if self.named else {}
        self.selection = options.build(Selection, {**defaults, **chosen}, f"datasets.{name}")
        self.listed = [line for line in listed if line.dataset in ("", *self.names)]
        self._rescale = Rescale(self.selection.hu_scale, self.selection.hu_offset)
        self._survey = Survey()
        self._catalogs: dict[Split, Catalog] = {}
        self._distinct: dict[Split, copies.Distinct] = {}
        self._paired: dict[Split, list[Pick]] = {}
        self._empty: dict[Split, set[tuple[Series, int]]] = {"test": set(), "train": set()}
        if self.named and self.named.prefers:
            free = [{k: v for k, v in p.items() if k not in chosen} for p in self.named.prefers]
            preferred = [replace(self.selection, **preference) for preference in free]
            tries = product((self.patients(split), self.patients("train")), preferred)
            held = (tried for whose, tried in tries if source.read(split, whose, tried).series)
            self.selection = next(held, self.selection)

    @property
    def failed(self) -> bool:
        """Whether its class raised when it was asked for its patients."""
        return self.source.failed

    @property
    def has_pairs(self) -> bool:
        """Whether it has real low-dose images."""
        return self.source.has_pairs

    @property
    def as_preferred(self) -> bool:
        """Whether its series have the thickness and kernel that a named dataset prefers most."""
        usual = Selection(**self.named.prefers[0]) if self.named and self.named.prefers else None
        return not usual or all(map(usual.admits, self.catalog(self.split).series))

    @property
    def has_splits(self) -> bool:
        """Whether any patient is set apart for training or tuning."""
        return self.source.has_fixed_splits or bool(self.source.splits or self._others())

    def acquisition(self, dose: Dose) -> type[Acquisition]:
        """The kind of scan that it has at this dose. Raises `InputError` if it has none."""
        return self.source.acquisition(self.name, dose, bool(self.selection.lesion_hu))

    def patients(self, split: Split) -> list[str]:
        """The labels of the split's patients.

        No test patient is in another split. When the tuning split is scored, its patients are not
        trained on.
        """
        given = self._given(split)
        if self.source.splits:
            return self.source.patients(split) if given is None else given
        if split == "test":
            if given is None and self.listed and self.split == "test":
                given = self.source.labels_of(
                    split, list(dict.fromkeys(x.patient for x in self.listed))
                )
            shared = set(given or (self.source.patients(split) if self.named else ()))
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
        wanted = self.source.patients(split) if given is None else given
        return [patient for patient in wanted if patient not in taken]

    def label_of(self, name: str) -> str | None:
        """The label of the scored patient whom the user calls ``name``, or None if absent."""
        self.catalog(self.split)
        return self._distinct[self.split].labels.get(self.source.labels_of(self.split, [name])[0])

    def held(self, split: Split) -> Catalog:
        """The split's series as `source` has them, with any copies."""
        return self.source.read(split, self.patients(split), self.selection)

    def catalog(self, split: Split) -> Catalog:
        """The split's series, with each copy once, under the labels that results show."""
        if split not in self._catalogs:
            held = self.held(split)
            self._require_references(held.series)
            found = copies.distinct(held.series, self._survey)
            if self.selection.labels == "original":
                found = found.under_original_ids()
            self._distinct[split] = found
            left_out = held.left_out + Counter({"copy of another slice": found.copied})
            self._catalogs[split] = Catalog(list(found.indices), left_out)
            if held.series and self.name not in GENERATED:
                self._announce(split)
        return self._catalogs[split]

    def whole(self, split: Split, real: bool) -> list[Pick]:
        """Every slice of the split; with ``real``, every one that has a low-dose image."""
        by_patient = groupby(self.catalog(split).series, lambda series: series.patient)
        picks = [
            Pick(series, number, self._distinct[split].indices[series])
            for _, of_patient in by_patient
            for number, series in enumerate(of_patient)
        ]
        if real and split not in self._paired:
            self._paired[split] = self._pair(split, picks)
        return self._paired[split] if real else picks

    def scored(self, real: bool) -> list[Pick]:
        """The slices to score; with ``real``, among those that have a low-dose image."""
        picks = self.whole(self.split, real)
        self._require_apart(self.split)
        if self.selection.lesion_hu:
            lesion = self.selection.lesion_mm, self.selection.lesion_hu
            picks = [replace(pick, lesion=lesion, rods=self.source.rods) for pick in picks]
        if not self.listed:
            return self._spread(picks, self.selection.slices_per_patient, self._empty["test"])
        picks = [replace(pick, indices=sorted({*self.lines_in(pick).values()})) for pick in picks]
        return self._spread(picks, None, self._empty["test"])

    def training(self, real: bool) -> list[Pick]:
        """The slices that trained methods are fitted on."""
        picks, count = self.whole("train", real), self.selection.training_slices_per_patient
        self._require_apart("train")
        return self._spread(picks, count, self._empty["train"])

    def outside_test(self, real: bool) -> list[Pick]:
        """The slices of the training and tuning patients, or all of a folder without splits."""
        splits: list[Split] = ["train", "tune"] if self.has_splits else ["test"]
        picks = (self._with_object(pick, 1) for split in splits for pick in self.whole(split, real))
        return [pick for pick in picks if pick.indices]

    def lines_in(self, pick: Pick) -> dict[Listed, int]:
        """The slice list's lines that name a slice of ``pick``, and that slice's index."""
        names = {line.patient for line in self.listed}
        names = {name for name in names if self.label_of(name) == pick.series.patient}
        lines = (line for line in self.listed if line.patient in names)
        found = {line: line.index_in(pick.series, pick.number) for line in lines}
        held = set(pick.indices)
        return {line: index for line, index in found.items() if index is not None and index in held}

    def absent(self, real: bool) -> str:
        """Why there is nothing to score, with the remedy. It is empty if there are slices."""
        if self.scored(real):
            return ""
        if self.failed:
            return "its class failed to list its patients."
        remedy = f" {self.named.how_to_get}" if self.named else ""
        if self._empty["test"]:
            return (
                "its slices hold no object, only air or the couch. Check that they are in HU, or "
                "give dataset.keep_empty=true."
            )
        if self.catalog(self.split).series and real and not self.whole(self.split, True):
            return f"no slice has a low-dose image of the same anatomy, position and grid.{remedy}"
        if self.named and not self.source.known_patients(self.split):
            return f"it is not under --data.{remedy}"
        if self.catalog(self.split).series:
            return "it holds none of the listed slices."
        if dropped := self._filtered_out(self.split):
            return f"no series has {self._filter}. It has {_reconstructions(dropped)}."
        # A name that a folder does not hold may be an ID of another folder, so it is not shown.
        wanted = f" ({_some(self.patients(self.split))})" if self.named else ""
        return (
            f"none of its {self.split} patients{wanted} is under --data.{remedy} "
            f"Or name others with datasets.{self.name}.{PATIENT_OPTIONS[self.split]}=[A,B]."
        )

    def about(self) -> About:
        """What tables say of it. Ask for it after the slices have been chosen."""
        if not self.named:
            return About(self.name, self.name, notes=self._notes(self.name))
        departures = []
        for split in self._catalogs:
            fixed = self.source.patients(split)
            found = {series.patient for series in self._catalogs[split].series}
            if found - set(fixed):
                departures.append(f"other {split} patients than the fixed ones")
            elif len(found) < len(fixed):
                departures.append(f"{len(found)} of its {len(fixed)} fixed {split} patients")
        if self.named.name != self.named.published:
            departures.insert(0, "another dataset than the paper's")
        changed = {
            name: value
            for name, value in self.chosen.items()
            if name not in (*PATIENT_OPTIONS.values(), "size", "labels")
            and value != self.named.defaults.get(name)
        }
        departures += filter(None, [spell_all(changed), "a slice list" * bool(self.listed)])
        departures += ["another thickness or kernel"] * (not self.as_preferred)
        departures += [f"split={self.split}"] * (self.split != "test")
        title = self.named.title
        return About(self.name, title, self.named.published, departures, self._notes(title))

    def _notes(self, title: str) -> list[str]:
        notes = []
        for split, use in ((self.split, ""), ("train", "training "))[: 1 + (self.split != "train")]:
            empty = len(self._empty["train" if use else "test"])
            copied = self._distinct[split].copied if split in self._distinct else 0
            for count, why in ((empty, "with no object"), (copied, "copied from another series")):
                if count:
                    slices, verb = counted(count, f"{use}slice"), "was" if count == 1 else "were"
                    notes.append(f"{title}: {slices} {why} {verb} left out.")
        return notes

    def _given(self, split: Split) -> list[str] | None:
        names = getattr(self.selection, PATIENT_OPTIONS[split])
        return None if names is None else self.source.labels_of(split, names)

    def _others(self) -> set[str]:
        return {*(self._given("train") or ()), *(self._given("tune") or ())}

    def _require_apart(self, split: Split) -> None:
        """Refuse a copy of one of its slices in a later split.

        Tuning patients may be training patients too, unless they are scored or have a folder.
        """
        tunes_apart = self.split == "tune" or self.source.splits
        others: list[Split] = ["tune", "test"] if split == "train" and tunes_apart else ["test"]
        if split != "test" and (series := self.held(split).series):
            for other in others:
                copies.require_apart((split, other), series, self.held(other).series, self._survey)

    def _require_references(self, every: Sequence[Series]) -> None:
        for series in every:
            if series.window_hu and not self._rescale.vouches:
                raise InputError(
                    "{} was clipped to a display window of {:.0f} to {:.0f} HU, so it cannot be a "
                    "reference. Export it again with all its values, or if these are all of them, "
                    "give dataset.hu_offset=0.".format(
                        series.files[len(series) // 2], *series.window_hu
                    )
                )

    def _with_object(self, pick: Pick, count: int | None) -> Pick:
        if self.selection.keep_empty:
            return pick
        return replace(pick, indices=self._survey.with_object(pick.series, pick.indices, count))

    def _spread(
        self, picks: list[Pick], count: int | None, empty: set[tuple[Series, int]]
    ) -> list[Pick]:
        """``count`` slices of each patient's longest series, or every slice of all.

        Slices with no object are left out first, and added to ``empty``.
        """
        chosen: list[Pick] = []
        for pick in picks:
            if count and chosen and chosen[-1].series.patient == pick.series.patient:
                continue
            kept = self._with_object(pick, count).indices
            empty |= {(pick.series, index) for index in set(pick.indices) - set(kept)}
            chosen += [replace(pick, indices=evenly(kept, count))] if kept else []
        return chosen

    def _pair(self, split: Split, picks: list[Pick]) -> list[Pick]:
        paired = []
        for pick in picks:
            if twin := pairs.twin_of(pick.series, self.source.low_dose(split, pick.series)):
                if not self.named:
                    pairs.require_noisier(pick.series, twin)
                indices = [index for index in pick.indices if index in twin.indices]
                paired.append(replace(pick, indices=indices, twin=twin))
        lone = {pick.series.patient for pick in picks} - {pick.series.patient for pick in paired}
        if lone and paired:
            message = f"{self.name}: no low-dose images match {_some(sorted(lone))}: left out"
            warnings.warn(message, stacklevel=2)
        return paired

    @property
    def _filter(self) -> str:
        asked = {name: getattr(self.selection, name) for name in ("thickness_mm", "kernel")}
        return spell_all({name: value for name, value in asked.items() if value})

    def _filtered_out(self, split: Split) -> list[Series]:
        """The series of the patients who have none of the thickness and kernel asked for."""
        lacking = set(self.patients(split)) - self._distinct[split].labels.keys()
        return self.source.read(split, sorted(lacking), Selection()).series

    def _announce(self, split: Split) -> None:
        catalog, found = self._catalogs[split], self._distinct[split]
        line = f"{self.name}: found {counted(sum(map(len, found.indices.values())), 'slice')} of "
        line += counted(len({series.patient for series in catalog.series}), "patient")
        splits = self.source.splits
        place = splits.places[split] if splits else f"the {split} split"
        line += f" in {place}." if self.has_splits else "."
        if left_out := catalog.left_out_summary():
            line += f" Left out {catalog.left_out.total()} ({left_out})."
        dropped = self._filtered_out(split)
        if names := sorted({series.patient for series in dropped}):
            line += f" Left out for having no series with {self._filter}: {_some(names)}"
            line += f" (only {_reconstructions(dropped)})."
        if self.named and (fixed := self.source.patients(split)) == self.patients(split):
            missing = [patient for patient in fixed if patient not in (*found.labels, *names)]
            line += f" Absent: {_some(missing)}." * bool(missing)
        console.err.print(console.one_line(line))


def _reconstructions(every: Sequence[Series]) -> str:
    kinds = {f"{series.thickness_mm or 0:g} mm {series.kernel}".strip() for series in every}
    return _some(sorted(kinds))


def _some(names: Sequence[str]) -> str:
    more = f" and {len(names) - _SHOWN} more" if len(names) > _SHOWN else ""
    return ", ".join(names[:_SHOWN]) + more
