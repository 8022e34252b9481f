"""Geometry, projectors, filtered back-projection and the noise model."""

from frequencyct.tomography.filters import WINDOWS, Window
from frequencyct.tomography.geometry import Geometry
from frequencyct.tomography.phase import Optics
from frequencyct.tomography.projector import adjoint, fbp, project

__all__ = ["WINDOWS", "Geometry", "Optics", "Window", "adjoint", "fbp", "project"]
