"""Your own patients and splits: frequencyct sweep --plugin dataset.py dataset=study --data DIR

DIR/patients.csv has the columns id, split, images and, for real pairs, low_dose.
"""

import csv
from dataclasses import dataclass

from frequencyct import Dataset, Patient


@dataclass(frozen=True)
class Study(Dataset):
    name = "study"
    table: str = "patients.csv"  # Set it with datasets.study.table=NAME.

    def patients(self, folders):
        for folder in folders:
            with (folder / self.table).open(encoding="utf-8-sig") as file:
                for row in csv.DictReader(file):
                    low_dose = folder / row["low_dose"] if row.get("low_dose") else None
                    yield Patient(row["id"], folder / row["images"], row["split"], low_dose)
