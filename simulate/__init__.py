"""Low-dose scans from full-dose slices, and phantoms."""

from frequencyct.simulate.lowdose import Simulation, simulate_scan, slice_key

__all__ = ["Simulation", "simulate_scan", "slice_key"]
