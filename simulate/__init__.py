"""Low-dose scans from full-dose slices, phase contrast, and phantoms."""

from frequencyct.simulate.lowdose import Simulation, simulate_scan, slice_key
from frequencyct.simulate.phase_contrast import simulate_lung

__all__ = ["Simulation", "simulate_lung", "simulate_scan", "slice_key"]
