"""What the reader of a format gives."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Protocol, Self

from frequencyct.errors import InputError
from frequencyct.io import hdf5
from frequencyct.io.angles import Angles
from frequencyct.io.arrays import Stored
from frequencyct.io.scanner import Axis, Scanner


class NoProjections(InputError):
    """The file belongs to a known format, and holds something else than projections."""


class Frames(NamedTuple):
    """An array of detector frames, and the order of its axes if the format fixes that."""

    array: Stored
    axes: list[Axis] | None = None


@dataclass(frozen=True)
class Recording:
    """What a file says about its scan. The user's geometry file goes on top of it.

    Attributes:
        views: The frames that show the object.
        flat, dark: The frames with the beam and no object, and those with no beam.
        angles: Reads each view's angle in radians. It is called only if the user gives none.
        defaults: Values for fields of `Scanner`.
        scale: The factor from the stored values to line integrals.
        first_angle: Where ``arc_degrees`` and ``step_degrees`` start, in steps.
        rotation: Radians that are added to every angle, to turn the format's axes into ours.
        note: A sentence for the user about what was assumed or left out. It names no file.
        frame_names: What to call each view in a message, if not by its number.
        angles_advice: What to tell a user who gives no angles, if the file has none either.
    """

    views: Frames
    flat: Frames | None = None
    dark: Frames | None = None
    angles: Callable[[], Angles] | None = None
    defaults: dict[str, Any] = field(default_factory=dict)
    scale: float = 1.0
    first_angle: float = 0.0
    rotation: float = 0.0
    note: str = ""
    frame_names: Sequence[str] = ()
    angles_advice: str = (
        "In the geometry, give arc_degrees (such as 180 or 360), step_degrees, angles_degrees or "
        "angles_radians. If a NeXus file links to this one, give that file instead."
    )


class Format(Protocol):
    """One file in a format that says by itself that it holds projections."""

    @classmethod
    def recognise(cls, contents: hdf5.Contents) -> Self | None:
        """A reader for the file if it is in this format, or else None."""

    def read(self, scanner: Scanner) -> Recording:
        """Read the headers. ``scanner`` holds what the user has said."""
