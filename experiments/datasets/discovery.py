"""Finding the named datasets' patients under some folders."""

from __future__ import annotations

import os
from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from frequencyct.errors import require

if TYPE_CHECKING:
    from frequencyct.experiments.datasets.named import NamedDataset

Places = dict[str, list[Path]]
"""Each patient's folders and files."""


def find_patients(roots: Sequence[Path], datasets: Mapping[str, NamedDataset]) -> dict[str, Places]:
    """Where each dataset's patients may be, judged only by the names of folders and files."""
    found: dict[str, Places] = {name: defaultdict(list) for name in datasets}
    seen: set[Path] = set()

    def claim(path: Path, root: Path, is_folder: bool) -> bool:
        patients = {
            name: dataset.patient_of_folder(path.name)
            if is_folder
            else dataset.patient_of_file(path, root)
            for name, dataset in datasets.items()
        }
        for name, patient in patients.items():
            if patient:
                found[name][patient].append(path)
        return any(patients.values())

    def visit(folder: Path, root: Path) -> None:
        if (real := folder.resolve()) in seen:
            return
        seen.add(real)
        with os.scandir(folder) as listing:
            entries = sorted((entry.name, entry.is_dir()) for entry in listing)
        for name, is_folder in entries:
            path = folder / name
            if name.startswith(".") or claim(path, root, is_folder):
                continue
            # A data disk holds folders that are not the user's, such as lost+found.
            if is_folder and os.access(path, os.R_OK | os.X_OK):
                visit(path, root)

    for given in roots:
        require(
            given.is_dir(), f"--data {given} is no folder. Give the one that holds the datasets."
        )
        root = Path(os.path.normpath(given.absolute()))
        if not claim(root, root, True):
            visit(root, root)
    return found
