"""A sweep's scores without a reference. They are worked out from the stored images."""

from dataclasses import replace
from typing import NamedTuple

from frequencyct import options
from frequencyct.errors import InputError, require
from frequencyct.experiments.store.plan import Plan, Slice
from frequencyct.experiments.store.scans import Scans
from frequencyct.experiments.store.store import Array, Store
from frequencyct.metrics import regions
from frequencyct.metrics.regions import Quality, Regions
from frequencyct.units import AIR_HU


class RoiScorer(NamedTuple):
    """Measures every method's image of one scan in the same ROIs. ``air`` is the value of air."""

    regions: Regions
    pixel_mm: tuple[float, float]
    air: float

    @classmethod
    def of(cls, store: Store, plan: Plan, scans: Scans, index: int) -> "RoiScorer":
        """Find the ROIs of the scan with that index, where the user has given none.

        If the table also has PSNR, they are sought on the noiseless scan, which shows flat areas
        and edges better.
        """
        acquisition, guide = scans.acquisition(index), None
        scan, usual = scans.noisy(index), acquisition.usual_rois(store)
        air, given = AIR_HU * acquisition.has_hu_scale, _given(plan, acquisition.slice)
        if acquisition.has_reference and guided(plan):
            guide = scans.noiseless(index).image.numpy()
        given = replace(
            given,
            signal=given.signal or usual.signal,
            background=given.background or usual.background,
        )
        pixel_mm, seen = scan.geometry.pixel_mm, scan.geometry.field_of_view()
        return cls(
            regions.find(scan.image.numpy(), pixel_mm, air, given, seen, guide), pixel_mm, air
        )

    def __call__(self, image: Array) -> Quality:
        return regions.quality(image, *self)


def guided(plan: Plan) -> bool:
    """Whether ROIs are sought on the noiseless scans, where there are any."""
    return any(table.traits.rois and table.traits.scores for table in plan.tables)


def check(plan: Plan) -> None:
    """Refuse ROIs for a patient who is not in the plan, and ROIs that do not fit a slice."""
    for name in {metric.name for metric in plan.metrics} & set(Quality._fields):
        require(not plan.measures_rois, f"ROIs give a column {name}. Give the metric another name.")
    if not plan.regions:
        return
    require(
        plan.measures_rois,
        "--regions needs experiment=real, or a table with the layout regions or combined",
    )
    scored = [plan.slices[k] for k in {plan.scans[cell.scan].slice for cell in plan.cells}]
    labels = {where.patient for where in scored}
    for name in filter(None, plan.regions):
        unknown = options.unknown("patient in --regions", name, labels)
        require(name in labels, f"{unknown} `frequencyct patients` tells each patient's label.")
    for where in scored:
        try:
            _given(plan, where).require_inside(where.shape)
        except InputError as error:
            raise InputError(f"--regions, for {where.patient}: {error}") from None


def _given(plan: Plan, where: Slice) -> Regions:
    return options.build(Regions, plan.regions.get(where.patient) or plan.regions.get("", {}), "")
