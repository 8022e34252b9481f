"""The options that change only how results are shown. `sweep` and `report` both take them."""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from typing import Any

from frequencyct import options
from frequencyct.errors import require
from frequencyct.experiments.store.plan import Dose

WINDOWS = {
    "soft-tissue": (-160.0, 240.0),
    "lung": (-1350.0, 150.0),
    "bone": (-500.0, 1300.0),
    "brain": (0.0, 80.0),
    "wide": (-1000.0, 1000.0),
}


@dataclass(frozen=True)
class Figure:
    """The ``figure.*`` options: the scan that figures show, which also opens the viewer.

    Attributes:
        zoom: The centre's row and column, and the side, in pixels.
        window: A preset, or its two ends in HU.
        methods: Rows' or methods' names, in order.
    """

    dataset: str | None = None
    patient: str | None = None
    slice: int | None = None
    dose: Dose | None = None
    zoom: tuple[int, int, int] | None = None
    window: tuple[float, float] | str = "soft-tissue"
    methods: list[str] | None = None

    def __post_init__(self) -> None:
        if isinstance(self.window, str):
            options.require_known("window", self.window, WINDOWS)
        require(self.limits[0] < self.limits[1], "window must be [low,high] in HU, with low < high")
        require(not self.zoom or self.zoom[2] >= 4, "zoom is [row,column,side], with a side from 4")

    @property
    def limits(self) -> tuple[float, float]:
        """The window's two ends in HU."""
        return WINDOWS[self.window] if isinstance(self.window, str) else self.window


@dataclass(frozen=True)
class View:
    """``against`` names the row that others are tested against, in place of the best."""

    against: str | None = None
    figures: bool = False
    figure: Figure = field(default_factory=Figure)


NAMES = ["against", "figures", *(f"figure.{option.name}" for option in fields(Figure))]


def build(chosen: Mapping[str, Any]) -> View:
    """The view from options by their dotted names. Any ``figure.*`` asks for the figures."""
    figure = {name.removeprefix("figure."): v for name, v in chosen.items() if "." in name}
    rest = {"figures": bool(figure)} | {name: v for name, v in chosen.items() if "." not in name}
    return options.build(View, rest | {"figure": options.build(Figure, figure, "figure")}, "")
