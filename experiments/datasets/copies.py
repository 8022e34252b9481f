"""Copies of a scan: they count once within a split, and are refused between two splits."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import product
from typing import NamedTuple

from frequencyct.errors import require
from frequencyct.experiments.config.selection import Split
from frequencyct.experiments.datasets.survey import Survey
from frequencyct.io import Series
from frequencyct.io.series import in_order


class Distinct(NamedTuple):
    """Series without their copies. Patients who share a slice have become one patient.

    Attributes:
        indices: For each series that is kept, the slices that are not also in a longer series.
        labels: From each patient's label to the one that they have now.
        copied: The number of slices that were left out.
    """

    indices: dict[Series, list[int]]
    labels: dict[str, str]
    copied: int

    def under_original_ids(self) -> "Distinct":
        """The same, with the user's own IDs in place of the pseudonyms."""
        ids = {series.patient: series.patient_id or series.patient for series in self.indices}
        renamed = {replace(s, patient=ids[s.patient]): rest for s, rest in self.indices.items()}
        labels = {first: ids[now] for first, now in self.labels.items()}
        return Distinct(
            {series: renamed[series] for series in in_order(renamed)}, labels, self.copied
        )


def distinct(every: Sequence[Series], survey: Survey) -> Distinct:
    """Remove the copies. Each slice is kept in the longest series that holds it."""
    kept: dict[Series, list[int]] = {}
    labels = {series.patient: series.patient for series in every}
    for series in sorted(every, key=lambda s: (-len(s), s.patient, len(s.patient_id), s.uid)):
        copied: set[int] = set()
        for original in kept:
            if shared := survey.copied(series, original):
                copied |= shared
                old, new = labels[series.patient], labels[original.patient]
                labels = {first: new if now == old else now for first, now in labels.items()}
        rest = [index for index in range(len(series)) if index not in copied]
        if not copied or survey.with_object(series, rest, None):
            kept[series] = rest
    ids = {series.patient: series.patient_id for series in (*every, *reversed(kept))}
    merged = {
        replace(series, patient=(label := labels[series.patient]), patient_id=ids[label]): indices
        for series, indices in kept.items()
    }
    count = sum(map(len, every)) - sum(map(len, kept.values()))
    return Distinct({series: merged[series] for series in in_order(merged)}, labels, count)


def require_apart(
    splits: tuple[Split, Split], first: Sequence[Series], second: Sequence[Series], survey: Survey
) -> None:
    """Refuse two splits that hold the same slice, under whatever names and in whatever formats."""
    for series, other in product(first, second):
        require(
            not survey.copied(series, other),
            f"{series.patient} of the {splits[0]} split and {other.patient} of the {splits[1]} "
            "split hold the same slice. Keep each patient in one split. "
            "`frequencyct patients --data DIR` shows each patient's files.",
        )
