"""The scans that one call of a method's ``fit`` is given."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, Literal

from frequencyct.scan import Scan

FitScope = Literal["scan", "volume", "training-set"]


class ScanSet(Sequence[Scan]):
    """A sequence of scans, each of which is made when it is asked for.

    Attributes:
        scope: What the scans are. ``scan`` is the one scan that will be denoised, ``volume`` the
            slices of its series, and ``training-set`` the scans of other patients.
        seen: The ``indices`` of the scans that have been asked for.
    """

    def __init__(
        self, make: Callable[[int], Scan], indices: Sequence[int], scope: FitScope = "volume"
    ) -> None:
        self._make, self._indices, self.scope = make, indices, scope
        self.seen: set[int] = set()

    def __len__(self) -> int:
        return len(self._indices)

    def __getitem__(self, position: Any) -> Any:
        chosen = self._indices[position]
        if isinstance(position, slice):
            return ScanSet(self._scan, chosen, self.scope)
        return self._scan(chosen)

    def _scan(self, index: int) -> Scan:
        self.seen.add(index)
        return self._make(index)


def scope_of(scans: Sequence[Scan]) -> FitScope:
    """Whether ``scans`` are one scan, a volume or a training set. A plain list is the last."""
    return scans.scope if isinstance(scans, ScanSet) else "training-set"


def scan_alone(scan: Scan) -> ScanSet:
    """The set for a fit on the very scan that is to be denoised."""
    return ScanSet(lambda _: scan, [0], "scan")
