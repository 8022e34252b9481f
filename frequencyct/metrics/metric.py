"""The contract that every metric meets, built in or not."""

from abc import ABC, abstractmethod
from typing import ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from frequencyct.metrics.protocols import Protocol

Image = NDArray[np.float64]


class Metric(ABC):
    """A score of an image against its reference: a frozen dataclass with a `name` and `compute`.

    Its fields are its options.

    Attributes:
        name: What users type after ``metrics=``, and the column in metrics.csv.
        unit: The unit in the tables' headers. With ``%``, `compute` returns a fraction of 1.
        higher_is_better: Which way the best row lies.
        log_scale: Whether methods are compared by their ratio, and not by their difference. That
            suits a positive error which grows with a patient's noise, as RMSE does.
    """

    name: ClassVar[str]
    unit: ClassVar[str] = ""
    higher_is_better: ClassVar[bool]
    log_scale: ClassVar[bool] = False

    @abstractmethod
    def compute(self, image: Image, reference: Image) -> float:
        """The score of one slice. Both images are in HU, clipped to the protocol's window."""

    def for_protocol(self, protocol: Protocol) -> Self:
        """The metric as it is used under ``protocol``. Override it to learn the window or peak."""
        return self
