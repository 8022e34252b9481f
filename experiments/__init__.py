"""Sweeps: the command line, datasets, planning, the store and the tables."""

from __future__ import annotations

import os
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from frequencyct.experiments.report.results import Results

__all__ = ["load"]


def load(
    out: str | os.PathLike[str], protocol: str | None = None, study: str | None = None
) -> Results:
    """A study's rows, with their exact scans, references and images. By default: the latest."""
    from frequencyct.experiments.report.results import Results
    from frequencyct.experiments.store.store import Store

    store = Store.open(Path(out).expanduser())
    return Results(store, store.studies.plan(store.studies.find(study)), protocol)
