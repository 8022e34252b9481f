"""A simulated scan of a slice into which small lesions were inserted first."""

from collections.abc import Iterator, Sequence

from frequencyct.experiments.store.acquisitions.acquisition import SliceData, pixels
from frequencyct.experiments.store.acquisitions.simulated import Simulated
from frequencyct.experiments.store.picks import Pick
from frequencyct.experiments.store.plan import Slice
from frequencyct.simulate import lesions, slice_key
from frequencyct.simulate.lesions import Mark


class WithLesions(Simulated):
    """Only the scored slices get lesions. Their ground truth has them too."""

    name = "lesions"

    @classmethod
    def read(cls, pick: Pick, indices: Sequence[int]) -> Iterator[SliceData]:
        pixel_mm = pick.series.pixel_mm
        for index, hu in pixels(pick.series, indices):
            sites = lesions.sites(hu, pixel_mm, *pick.lesion, pick.rods) if pick.lesion else []
            hu += lesions.drawn(sites, hu.shape, pixel_mm)
            key = slice_key(hu, pixel_mm)
            yield SliceData(index, key, {key: hu.copy}, {"marks": [*pick.rods, *sites]})


def marks_of(where: Slice) -> list[Mark]:
    """The rods and the lesion sites of a slice."""
    return [Mark(*fields) for fields in where.details.get("marks", ())]
