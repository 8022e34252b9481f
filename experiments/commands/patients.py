"""``frequencyct patients``: whose label is whose, for someone who holds the data."""

import csv
import os
import sys
from collections.abc import Sequence

from frequencyct.experiments.commands.session import Session
from frequencyct.experiments.config.paths import Paths
from frequencyct.experiments.datasets.splits import SPLITS


def show(arguments: Sequence[str], paths: Paths) -> None:
    """Print a CSV line for each series that a sweep with these overrides could use."""
    rows = [("dataset", "split", "label", "id", "slices", "path")]
    for dataset in (d for named in Session(arguments, paths).datasets().values() for d in named):
        for split in reversed(SPLITS):
            # Copies are listed too, and splits that share one are not refused: this finds them.
            for series in dataset.held(split).series:
                name, place = series.patient_id or series.patient, os.path.commonpath(series.files)
                label = name if dataset.selection.labels == "original" else series.patient
                rows.append((dataset.name, split, label, name, str(len(series)), place))
    csv.writer(sys.stdout, lineterminator="\n").writerows(rows)
