"""A sweep's scores without a reference. They are worked out from the stored images."""

from typing import NamedTuple

from frequencyct import options
from frequencyct.errors import InputError, require
from frequencyct.experiments.plan import Plan, Slice
from frequencyct.experiments.store import Array
from frequencyct.metrics import regions
from frequencyct.metrics.regions import Quality, Regions
from frequencyct.scan import Scan
from frequencyct.units import AIR_HU


class Measure(NamedTuple):
    """How every method's image of one scan is measured. ``air`` is air's value in it."""

    regions: Regions
    pixel_mm: tuple[float, float]
    air: float

    @classmethod
    def of(cls, plan: Plan, where: Slice, scan: Scan) -> "Measure":
        air, geometry = AIR_HU if scan.mu_water else 0.0, scan.geometry
        found = regions.find(
            scan.image.numpy(),
            geometry.pixel_mm,
            air,
            _given(plan, where),
            geometry.field_of_view(),
        )
        return cls(found, geometry.pixel_mm, air)

    def __call__(self, image: Array) -> Quality:
        return regions.quality(image, *self)


def check(plan: Plan) -> None:
    """Refuse regions for a patient whom the plan lacks, or that do not fit a slice."""
    if not plan.regions:
        return
    require(
        plan.measures_regions, "--regions needs experiment=real, or a table with `layout: regions`"
    )
    scored = [plan.slices[k] for k in {plan.scans[cell.scan].slice for cell in plan.cells}]
    for name in filter(None, plan.regions):
        options.require_known("patient in --regions", name, {one.patient for one in scored})
    for one in scored:
        try:
            _given(plan, one).require_inside(one.shape)
        except InputError as error:
            raise InputError(f"--regions, for {one.patient}: {error}") from None


def _given(plan: Plan, where: Slice) -> Regions:
    return options.build(Regions, plan.regions.get(where.patient) or plan.regions.get("", {}), "")
