"""The sizes past which input is refused."""

MAX_SIDE = 8192
"""Pixels along one side of an image."""

MAX_RAYS = 2**26
"""Views times bins."""
