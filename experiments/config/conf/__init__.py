"""Hydra's configuration. Hydra finds it only as a package."""
