"""Executing fits and cells, on this machine or on a cluster."""
