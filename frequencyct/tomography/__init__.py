"""Geometry, projectors, filtered back-projection and the noise model."""

from frequencyct.tomography.filters import WINDOWS, Window
from frequencyct.tomography.geometry import Geometry
from frequencyct.tomography.projector import adjoint, fbp, project

__all__ = ["WINDOWS", "Geometry", "Window", "adjoint", "fbp", "project"]
