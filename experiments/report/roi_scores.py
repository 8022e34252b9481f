"""A sweep's scores without a reference. They are worked out from the stored images."""

from dataclasses import replace
from typing import NamedTuple

from frequencyct import options
from frequencyct.errors import InputError, require
from frequencyct.experiments.store.plan import Plan, Slice
from frequencyct.experiments.store.scans import Scans
from frequencyct.experiments.store.store import Array
from frequencyct.metrics import regions
from frequencyct.metrics.regions import Quality, Regions
from frequencyct.units import AIR_HU


class Measure(NamedTuple):
    """How every method's image of one scan is measured. ``air`` is air's value in it."""

    regions: Regions
    pixel_mm: tuple[float, float]
    air: float

    @classmethod
    def of(cls, plan: Plan, scans: Scans, index: int) -> "Measure":
        """Beside PSNR there is a noiseless scan, which shows flat places and edges better."""
        planned, scan, guide = plan.scans[index], scans.noisy(index), None
        where, geometry = plan.slices[planned.slice], scan.geometry
        air, given, valid = (
            AIR_HU * bool(scan.mu_water),
            _given(plan, where),
            geometry.field_of_view(),
        )
        combined = any(table.layout == "combined" for table in plan.tables)
        if combined and plan.conditions[planned.condition].dose != "measured":
            guide = scans.noiseless(planned).image.numpy()
        if where.specimen is not None:
            tissue = scans.original(planned) > AIR_HU / 2
            signal, background = (regions.deepest(one & valid) for one in (tissue, ~tissue))
            given = replace(
                given, signal=given.signal or signal, background=given.background or background
            )
        found = regions.find(scan.image.numpy(), geometry.pixel_mm, air, given, valid, guide)
        return cls(found, geometry.pixel_mm, air)

    def __call__(self, image: Array) -> Quality:
        return regions.quality(image, *self)


def check(plan: Plan) -> None:
    """Refuse regions for a patient whom the plan lacks, or that do not fit a slice."""
    if not plan.regions:
        return
    require(
        plan.measures_regions,
        "--regions needs experiment=real, or a table with the layout regions or combined",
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
