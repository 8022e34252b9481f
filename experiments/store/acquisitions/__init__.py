"""The kinds of scan. Each is one `Acquisition` in one file, and no other code asks which it is."""

from frequencyct.experiments.store.acquisitions.acquisition import Acquisition, SliceData
from frequencyct.experiments.store.acquisitions.images import ImagesWithoutReference, RealPairs
from frequencyct.experiments.store.acquisitions.lesions import WithLesions
from frequencyct.experiments.store.acquisitions.lung import PhaseContrastLung
from frequencyct.experiments.store.acquisitions.projections import MeasuredProjections
from frequencyct.experiments.store.acquisitions.simulated import Simulated
from frequencyct.experiments.store.plan import Plan, PlannedScan

__all__ = ["KINDS", "Acquisition", "SliceData", "of"]

_CLASSES: tuple[type[Acquisition], ...] = (
    Simulated,
    WithLesions,
    PhaseContrastLung,
    RealPairs,
    ImagesWithoutReference,
    MeasuredProjections,
)
KINDS = {kind.name: kind for kind in _CLASSES}


def of(plan: Plan, scan: PlannedScan) -> Acquisition:
    """How that scan of the plan is acquired."""
    return KINDS[plan.conditions[scan.condition].kind](plan, scan)
