"""The files and folders of a run. They are options, since an override cannot hold every path."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, fields
from pathlib import Path


@dataclass(frozen=True)
class Paths:
    """The path options of ``sweep``, under the same names."""

    data: Sequence[Path] = ()
    low_dose: Sequence[Path] = ()
    plugins: Sequence[Path] = ()
    slices: Path | None = None
    settings: Path | None = None
    experiment: Path | None = None
    out: Path | None = None
    geometry: Path | None = None
    regions: Path | None = None

    def over(self, other: Paths) -> Paths:
        """These, and the other's where these have none."""
        names = (field.name for field in fields(self))
        return Paths(**{name: getattr(self, name) or getattr(other, name) for name in names})
